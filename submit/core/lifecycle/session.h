// What the core does when it starts from its store, and when a session with the negotiator opens.
#pragma once

#include "submit/core/lifecycle/context.h"

namespace allot::submit {

// How long an attached job waits for its tool to connect again after a restart.
inline constexpr Seconds kReattachGrace{60};

void restore(Context& context, QueueImage image);
void open_session(Context& context);

void on_policy(Context& context, const Policy& policy);
void on_policy_change(Context& context, const PolicyChange& change);
void on_machine_kinds(Context& context, const MachineKinds& machines);

}  // namespace allot::submit
