// allot-agent: offers one machine to the pool, and runs its jobs.
#include "startd_agent/service/agent_options.h"
#include "startd_agent/service/agent_service.h"

int main(int argc, char** argv) {
  return allot::daemon_main(allot::Role::agent, argc, argv, allot::agent::serve_agent,
                            allot::agent::agent_option_table());
}
