// The routes that show machines, and what is planned for them.
#pragma once

#include "negotiator/web/exchange.h"

namespace allot::web {

Status send_machines(const ExchangePtr& exchange);
Status send_machine_map(const ExchangePtr& exchange);
Status send_slots(const ExchangePtr& exchange);
Status send_timeline(const ExchangePtr& exchange);

}  // namespace allot::web
