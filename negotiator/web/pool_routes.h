// The routes that show the pool as a whole: its health, its limits, their past, and how it is shared.
#pragma once

#include "negotiator/web/exchange.h"

namespace allot::web {

Status send_health(const ExchangePtr& exchange);
Status send_metrics(const ExchangePtr& exchange);
Status send_summary(const ExchangePtr& exchange);
Status send_limits(const ExchangePtr& exchange);
Status send_history(const ExchangePtr& exchange);
Status send_shares(const ExchangePtr& exchange);
Status send_resource_pools(const ExchangePtr& exchange);

}  // namespace allot::web
