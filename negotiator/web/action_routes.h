// The routes that change jobs and machines. Each makes the call that the command makes, and so has its rights.
#pragma once

#include "negotiator/web/exchange.h"
#include "schema/proto/pool_calls.h"
#include "schema/proto/queue_calls.h"

namespace allot::web {

Status submit_jobs(const ExchangePtr& exchange);
Status act_on_jobs(const ExchangePtr& exchange, JobAction action);
Status act_on_machines(const ExchangePtr& exchange, MachineAction action);

}  // namespace allot::web
