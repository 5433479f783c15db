// The pool in Prometheus's text format.
#pragma once

#include <string>

#include "negotiator/web/pool_totals.h"
#include "schema/proto/report.h"

namespace allot::web {

std::string metrics_text(const PoolHealth& health, const PoolTotals& totals, const LimitList& limits,
                         const ShareList& shares, const ResourcePoolList& pools);

}  // namespace allot::web
