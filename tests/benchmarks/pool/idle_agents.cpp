#include "tests/benchmarks/pool/idle_agents.h"

#include "schema/base/clock.h"
#include "schema/daemon/identity.h"
#include "schema/daemon/redialler.h"
#include "schema/net/certificates.h"
#include "schema/posix/files.h"
#include "startd_agent/core/agent_core.h"

namespace allot::bench {

class IdleAgents::Agent {
 public:
  Agent(IdleAgents& all, const PoolFolder& folder, const std::string& name, net::Tls tls)
      : all_(all),
        is_probe_(name == kProbeMachine),
        core_({name}, {}, read_clocks()),
        timer_(all.loop_),
        redialler_(all.loop_, std::move(tls), folder, LinkPurpose::session,
                   [this](net::LinkPtr link) { on_link(std::move(link)); }) {}

  ~Agent() {
    if (link_) link_->close();
  }

 private:
  void on_link(net::LinkPtr link) {
    link_ = std::move(link);
    link_->start({[this](std::string_view frame) {
                    core_.on_message(wire::decode<ToAgent>(frame).value(), read_clocks());
                    drain();
                  },
                  [this](const Error&) { core_.on_disconnected(read_clocks()); }});
    core_.on_connected(read_clocks());
    drain();
  }

  void end(ClaimId claim, EndCause cause) {
    const Now now = read_clocks();
    core_.on_ended({claim, {.cause = cause, .ended = now.wall}}, now);
  }

  void drain() {
    for (auto effects = core_.take_effects(); !effects.empty(); effects = core_.take_effects()) {
      for (const agent::Effect& effect : effects) {
        if (const auto* message = std::get_if<FromAgent>(&effect)) link_->send_message(*message);
        if (const auto* stop = std::get_if<StopClaim>(&effect)) end(stop->claim, stop->cause);
        const auto* start = std::get_if<StartClaim>(&effect);
        if (start == nullptr) continue;
        if (is_probe_) all_.last_probe_start = Stopwatch::now();
        ++(is_probe_ ? all_.probe_starts : all_.starts);
        if (start->launch.program == kEndsAtOnce) end(start->claim.id, EndCause::exited);
      }
    }
    const std::optional<BootTime> due = core_.next_deadline();
    if (std::exchange(due_, due) == due || !due) return;
    timer_.start_at(*due, [this] {
      due_.reset();
      core_.on_time(read_clocks());
      drain();
    });
  }

  IdleAgents& all_;
  bool is_probe_;
  agent::AgentCore core_;
  net::LinkPtr link_;
  net::Timer timer_;
  std::optional<BootTime> due_;
  Redialler redialler_;
};

IdleAgents::IdleAgents(const PoolFolder& folder, const std::vector<std::string>& names) {
  const std::string authority = posix::read_file(authority_file(folder)).value();
  const std::string key = net::make_private_key().value();
  const std::string public_key = net::public_key_of(key).value();
  for (const std::string& name : names) {
    const std::string identity = key + net::certify(authority, public_key, Role::agent, name).value().certificates;
    agents_.push_back(std::make_unique<Agent>(*this, folder, name, net::Tls::for_member(identity).value()));
  }
  thread_ = std::thread([this] { loop_.run(); });
}

IdleAgents::~IdleAgents() {
  loop_.post([this] { loop_.stop(); });
  thread_.join();
}

}  // namespace allot::bench
