#include "submit/service/login_node.h"

#include <utility>
#include <vector>

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/daemon/log.h"
#include "schema/daemon/queue_link.h"
#include "schema/daemon/stream_exchange.h"
#include "schema/jobs/queue_directory.h"
#include "schema/net/splice.h"
#include "schema/posix/files.h"

namespace allot::submit {
namespace {

// A command outlasts a restart of the head, or a change to its standby.
constexpr Seconds kHeadPatience{10};
constexpr Millis kBetweenDiallingHead{200};
// "NAME ADDRESS" of the submit daemon, for a start while the negotiator is away.
constexpr std::string_view kHomeFile = "queue-address";

class LoginNode {
 public:
  explicit LoginNode(Daemon& daemon) : daemon_(daemon), retry_(daemon.loop()) {}

  Status start() {
    if (const Result<std::string> text = posix::read_file(daemon_.state_path(kHomeFile))) {
      const std::vector<std::string_view> words = split_exact(trim(*text), ' ');
      if (words.size() == 2)
        home_ = {.name = std::string(words[0]), .address = std::string(words[1]), .registered = true};
    }
    links_.set_address(home_.address);
    daemon_.dial_negotiator([this](const net::ConnectionPtr& link) {
      link->start({.on_frame = [this](std::string_view frame) { on_directory(frame); },
                   .on_closed = [](const Error& why) { log::warning("lost the negotiator: {}", why.message); }});
    });
    return daemon_.listen_for_tools([this](const net::ConnectionPtr& tool, Caller caller) {
      pass_on({tool, std::move(caller), read_clocks().boot + kHeadPatience});
    });
  }

 private:
  struct Visit {
    net::ConnectionPtr tool;
    Caller caller;
    BootTime give_up;
  };

  void on_directory(std::string_view frame) {
    const QueueDirectory directory = wire::decode<QueueDirectory>(frame).value_or(QueueDirectory{});
    const QueueEntry* home = home_queue(directory);
    if (home == nullptr) return;
    const QueueEntry before = std::exchange(home_, *home);
    if (before.name == home_.name && before.address == home_.address) return;
    log::info("passing commands to the submit daemon {} at {}", home_.name, home_.address);
    links_.set_address(home_.address);
    const Status stored =
        posix::write_file_atomically(daemon_.state_path(kHomeFile), fmt::format("{} {}\n", home_.name, home_.address));
    if (!stored) log::warning("{}", stored.error().message);
  }

  void pass_on(const Visit& visit) {
    if (home_.name.empty()) {
      return try_later(visit,
                       {fmt::format("login node {} has not yet heard from the negotiator of a submit daemon; see {}",
                                    daemon_.name(), daemon_.folder().log_file(daemon_.label())),
                        true, RefusalCause::queue_away});
    }
    const auto dial = [this, caller = visit.caller](const std::string& /*address*/, Daemon::OnDialled done) {
      act_for(daemon_, home_, caller, std::move(done));
    };
    links_.open(dial, [this, visit](const Result<net::ConnectionPtr>& link) {
      if (!link) return try_later(visit, link.error());
      net::splice(visit.tool, *link);
    });
  }

  void try_later(const Visit& visit, const Error& why) {
    if (read_clocks().boot >= visit.give_up) return turn_away(visit.tool, why);
    waiting_.push_back(visit);
    if (retry_.running()) return;
    retry_.start(kBetweenDiallingHead, [this] {
      for (const Visit& next : std::exchange(waiting_, {})) pass_on(next);
    });
  }

  Daemon& daemon_;
  QueueEntry home_;
  std::vector<Visit> waiting_;
  QueueLinks links_;
  net::Timer retry_;
};

}  // namespace

Status serve_login_node(Daemon& daemon) {
  LoginNode node(daemon);
  ALLOT_TRY(node.start());
  daemon.run();
  return {};
}

}  // namespace allot::submit
