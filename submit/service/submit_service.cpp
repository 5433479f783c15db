#include "submit/service/submit_service.h"

#include <utility>

#include <malloc.h>

#include "schema/base/clock.h"
#include "schema/daemon/log.h"
#include "submit/core/base/link_room.h"

namespace allot::submit {
namespace {

constexpr Seconds kProbeInterval{1};
constexpr Seconds kFirstContactWait{1};
// With no policy it could only refuse.
constexpr Seconds kFirstPolicyWait{10};
constexpr size_t kLargeCommitBlocks = 20'000;
// The wall clock may be stepped, so a long wait is taken in parts.
constexpr Millis kLongestSleep{10'000};

std::optional<LiveAttempt> as_live(std::optional<RunningAttempt> attempt) {
  if (!attempt) return std::nullopt;
  return LiveAttempt{std::move(attempt->claim), std::move(attempt->launch)};
}

}  // namespace

struct SubmitService::Batch {
  Effects effects;
  net::ConnectionPtr session;  // whose messages these are: if it has closed since, they go nowhere
  Status committed;
  std::vector<HistoryPage> pages;
};

SubmitService::SubmitService(Daemon& daemon, QueueStore store)
    : daemon_(daemon),
      router_(daemon, {.directory = [this]() -> const QueueDirectory& { return core_->directory(); },
                       .serve = [this](const net::ConnectionPtr& tool,
                                       Caller caller) { tools_.serve(tool, std::move(caller)); },
                       .reply = [this](CallId id, const Answer& answer) { tools_.reply(id, answer); }}),
      channel_(
          daemon.loop(), router_,
          {.find_claim = [this](ClaimId claim) { return as_live(core_->find_attempt(claim)); },
           .find_job = [this](JobId job) { return as_live(core_->find_attempt(job)); },
           .on_tool = [this](const net::ConnectionPtr& tool, Caller caller) { on_tool(tool, std::move(caller)); }}),
      tools_(channel_,
             {.on_call = [this](CallId id, const Caller& caller, const Call& call) { on_call(id, caller, call); },
              .on_reply_taken =
                  [this](CallId id) {
                    router_.on_reply_taken(id);
                    core_->on_reply_taken(id, read_clocks());
                    schedule();
                  },
              .on_caller_gone =
                  [this](CallId id) {
                    router_.on_caller_gone(id);
                    core_->on_caller_gone(id);
                    schedule();
                  }}),
      logs_(daemon.loop(),
            [this](const std::vector<int64_t>& serials) {
              core_->on_events_written(serials);
              schedule();
            }),
      mailer_(daemon.loop()),
      filter_(daemon.loop()),
      first_contact_(daemon.loop()),
      deadline_(daemon.loop()),
      probe_timer_(daemon.loop()),
      store_(daemon.loop(), std::move(store)) {}

Status SubmitService::start(QueueImage image) {
  identity_ = {.name = daemon_.name(), .spans_machines = daemon_.spans_machines(), .at_head = !daemon_.self().joined};
  ALLOT_ASSIGN(identity_.address,
               daemon_.listen_for_peers([this](const net::ConnectionPtr& agent) { channel_.on_agent(agent); }));
  logs_.write(std::move(image.unwritten_events), true);
  first_contact_.start(image.policy ? kFirstContactWait : kFirstPolicyWait, [this] { serve_early_tools(); });
  core_ = std::make_unique<SubmitCore>(identity_, std::move(image), read_clocks());
  ALLOT_TRY(daemon_.listen_for_tools(
      [this](const net::ConnectionPtr& tool, Caller caller) { on_tool(tool, std::move(caller)); }));
  daemon_.dial_negotiator([this](const net::ConnectionPtr& connection) { on_negotiator(connection); },
                          [this] { serve_early_tools(); });
  schedule();
  return {};
}

void SubmitService::stop() {
  stopping_ = true;
  schedule();
}

void SubmitService::on_tool(const net::ConnectionPtr& tool, Caller caller) {
  if (!first_contact_.running()) return tools_.serve(tool, std::move(caller));
  tool->pause();
  early_tools_.emplace_back(tool, std::move(caller));
}

void SubmitService::serve_early_tools() {
  first_contact_.cancel();
  for (auto& [tool, caller] : std::exchange(early_tools_, {})) {
    if (!tool->is_open()) continue;
    tools_.serve(tool, std::move(caller));
    tool->resume();
  }
}

void SubmitService::on_call(CallId id, const Caller& caller, const Call& call) {
  if (const auto answer = daemon_.answer(call)) return tools_.reply(id, *answer);
  if (router_.is_for_others(call)) return router_.begin(id, caller, call);
  core_->on_call(id, caller, call, read_clocks());
  schedule();
}

void SubmitService::on_negotiator(const net::ConnectionPtr& connection) {
  log::info("connected to the negotiator");
  negotiator_ = connection;
  connection->start({.on_frame =
                         [this](std::string_view frame) {
                           const auto message = wire::decode<ToSubmitter>(frame);
                           if (!message) return negotiator_->sever(fail("it sent a malformed message"));
                           core_->on_message(*message, read_clocks());
                           if (std::holds_alternative<QueueDirectory>(message->body)) router_.on_directory();
                           if (std::holds_alternative<MachineKinds>(message->body)) serve_early_tools();
                           schedule();
                         },
                     .on_closed =
                         [this](const Error& why) {
                           log::warning("lost the negotiator: {}", why.message);
                           negotiator_.reset();
                           core_->on_disconnected(read_clocks());
                           schedule();
                         },
                     .on_drained =
                         [this] {
                           if (link_backlog_ >= LinkRoom::kBytes) schedule();
                         }});
  core_->on_connected(read_clocks());
  schedule();
}

// Events that are ready together thus share one commit.
void SubmitService::schedule() {
  if (std::exchange(scheduled_, true)) return;
  daemon_.loop().post([this] {
    scheduled_ = false;
    turn();
  });
}

void SubmitService::turn() {
  const Now now = read_clocks();
  link_backlog_ = negotiator_ ? negotiator_->queued_bytes() : 0;
  core_->on_link_backlog(link_backlog_);
  core_->on_time(now);

  if (!store_.busy()) {
    const auto batch = std::make_shared<Batch>(Batch{core_->take_effects(), negotiator_});
    if (!batch->effects.changes.empty() || !batch->effects.queries.empty()) {
      store_.run(
          // The connection must be let go of on the loop, so this thread does not share the batch.
          [batch = batch.get()](QueueStore& store) {
            batch->committed = store.commit(batch->effects.changes);
            if (!batch->committed) return;
            for (const HistoryQuery& query : batch->effects.queries) batch->pages.push_back(store.read(query));
          },
          [this, batch] {
            batch->committed ? deliver(*batch) : on_commit_failed(batch->committed.error());
            stopping_ ? daemon_.loop().post([this] { daemon_.loop().stop(); }) : schedule();
          });
    } else {
      deliver(*batch);
      if (stopping_) return daemon_.loop().stop();
      if (std::exchange(probe_due_, false)) probe_disk();
    }
  }

  const auto due = core_->next_deadline();
  if (!due) return deadline_.cancel();
  if (*due <= now.wall) return schedule();
  deadline_.start(std::min(*due - now.wall, kLongestSleep), [this] { turn(); });
}

void SubmitService::deliver(Batch& batch) {
  Effects& effects = batch.effects;
  if (batch.session) {
    for (const FromSubmitter& message : effects.to_negotiator) batch.session->send_message(message);
  }
  logs_.write(std::move(effects.changes.events));
  for (Reply& each : effects.replies) reply(std::move(each));
  for (Mail& mail : effects.mail) mailer_.send(std::move(mail));
  for (auto& [id, call] : effects.filter_calls) {
    filter_.run(std::move(call), [this, id = id](const FilterVerdict& verdict) {
      core_->on_filtered(id, verdict, read_clocks());
      schedule();
    });
  }
  for (const HistoryPage& page : batch.pages) core_->on_history(page, read_clocks());
  // A large submission needs more memory on its way in than in the queue, and the allocator would keep it.
  if (effects.changes.blocks.size() >= kLargeCommitBlocks) {
    effects = {};
    daemon_.loop().in_background([] { malloc_trim(0); });
  }
}

void SubmitService::reply(Reply reply) {
  if (reply.read)
    return outputs_.read(reply.read, [this, id = reply.call](const Answer& read) { tools_.reply(id, read); });
  const auto uid = reply.after_logs_of;
  if (!uid || !logs_.is_writing(*uid)) return tools_.reply(reply.call, reply.answer);
  logs_.after_writing(*uid, [this, reply = std::move(reply)](const std::vector<std::string>& problems) mutable {
    reply.answer.warnings.insert(reply.answer.warnings.end(), problems.begin(), problems.end());
    tools_.reply(reply.call, reply.answer);
  });
}

void SubmitService::on_commit_failed(const Error& why) {
  log::error("cannot write the queue: {}", why.message);
  replace_core(Error{fmt::format("the submit daemon cannot write its queue ({}); it takes no change and starts no job "
                                 "until there is room",
                                 why.message),
                     true});
}

void SubmitService::probe_disk() {
  const auto probed = std::make_shared<Status>();
  store_.run([probed](QueueStore& store) { *probed = store.probe(); },
             [this, probed] {
               if (*probed) {
                 log::info("the queue can be written again");
                 replace_core(std::nullopt);
               } else {
                 probe_later();
               }
               schedule();
             });
}

void SubmitService::probe_later() {
  probe_timer_.start(kProbeInterval, [this] {
    probe_due_ = true;
    schedule();
  });
}

// The old core is ahead of the disk, so all that it has not yet sent is dropped with it.
void SubmitService::replace_core(std::optional<Error> disk_problem) {
  const auto image = std::make_shared<Result<QueueImage>>();
  store_.run(
      [image](QueueStore& store) { *image = store.load(); },
      [this, image, problem = std::move(disk_problem)] {
        if (!*image) {
          failure_ = image->error();
          return daemon_.loop().stop();
        }
        if (negotiator_) std::exchange(negotiator_, nullptr)->close();
        core_.reset();
        core_ = std::make_unique<SubmitCore>(identity_, std::move(**image), read_clocks());
        tools_.abandon_calls(problem.value_or(Error{"the submit daemon has just reloaded its queue; try again", true}));
        if (problem) {
          core_->on_disk_unwritable(problem->message);
          probe_later();
        }
        schedule();
      });
}

}  // namespace allot::submit
