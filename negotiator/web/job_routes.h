// The routes that read jobs.
#pragma once

#include "negotiator/web/exchange.h"

namespace allot::web {

Status send_jobs(const ExchangePtr& exchange);
Status send_job(const ExchangePtr& exchange);
Status send_explanation(const ExchangePtr& exchange);
Status send_output(const ExchangePtr& exchange);

}  // namespace allot::web
