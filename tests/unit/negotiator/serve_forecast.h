// Does for a core what its service and its submit daemons would do for a forecast.
#pragma once

#include "negotiator/core/negotiator_core.h"
#include "schema/proto/forecast.h"
#include "schema/wire/answer.h"

namespace allot::negotiator {

// The submit daemons refuse to list their jobs, as those of release 0.1.0 do. True if the core has more to do.
inline bool serve_forecast(NegotiatorCore& core, const Effects& effects, Now now) {
  bool served = false;
  for (const auto& [peer, message] : effects.to_submitters) {
    const auto* asked = std::get_if<ForwardedCall>(&message.body);
    if (asked == nullptr || asked->call.method != ListWaiting::kMessageName) continue;
    core.on_submitter_message(peer, {ForwardedAnswer{asked->id, refuse(fail("it does not know that call"))}}, now);
    served = true;
  }
  if (!effects.forecast_work) return served;
  effects.forecast_work({});
  core.on_forecast_done(now);
  return true;
}

}  // namespace allot::negotiator
