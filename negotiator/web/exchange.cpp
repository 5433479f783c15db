#include "negotiator/web/exchange.h"

#include "schema/base/clock.h"
#include "schema/base/units.h"

namespace allot::web {

void Exchange::refuse(unsigned status, const Error& error) const {
  if (error.cause == RefusalCause::access_denied) status = 403;
  respond(error_response(error.retry_may_help ? 503 : status, error.message));
}

Result<int64_t> Exchange::number(std::string_view name, int64_t otherwise, int64_t least, int64_t most) const {
  const std::string given = request.parameter(name);
  if (given.empty()) return otherwise;
  const std::optional<int64_t> value = parse_integer(given);
  if (!value || *value < least || *value > most)
    return fail("{}: '{}' is not a number from {} to {}", name, given, least, most);
  return *value;
}

Result<std::optional<WallTime>> Exchange::date(std::string_view name) const {
  constexpr int64_t kLastSecond = 253'402'300'799;  // of the year 9999
  const std::string given = request.parameter(name);
  if (given.empty()) return std::optional<WallTime>();
  if (parse_integer(given)) {
    ALLOT_ASSIGN(const int64_t seconds, number(name, 0, 0, kLastSecond));
    return std::optional(from_unix_seconds(seconds));
  }
  const Result<WallTime> time = parse_timestamp(given, site->clock(), Bias::past);
  if (!time) return located(name, time.error());
  return std::optional(*time);
}

}  // namespace allot::web
