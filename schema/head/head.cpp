#include "schema/head/head.h"

#include <csignal>
#include <mutex>
#include <thread>

#include "schema/base/text.h"
#include "schema/daemon/log.h"
#include "schema/daemon/placement.h"
#include "schema/head/election.h"
#include "schema/head/enrolment.h"
#include "schema/head/kept_files.h"
#include "schema/head/log_appender.h"
#include "schema/head/log_follower.h"
#include "schema/head/restart.h"
#include "schema/head/standby_tools.h"
#include "schema/posix/files.h"
#include "schema/posix/frames.h"

namespace allot::head {
namespace {

constexpr Millis kFollowPause{200};

std::vector<std::string> restart_words(Role role, const PoolFolder& folder, const DaemonOptions& options) {
  std::vector<std::string> words{posix::program_folder() + "/" + daemon_program(role), "--dir", folder.path};
  if (const auto config = options.find("config"); config != options.end())
    words.insert(words.end(), {"--config", config->second});
  return words;
}

}  // namespace

class Head::State {
  friend Head;

 public:
  State(Role role, ReadSettings read_settings) : role_(role), read_settings_(std::move(read_settings)) {}

 private:
  // Whether the daemon has been elected, and has all that the last head committed.
  Result<bool> follow(const std::string& name) {
    const bool was_elected = election_->number() != 0;
    ALLOT_ASSIGN(const bool is_founder,
                 is_founder_ ? *is_founder_ : check_enrolment(*etcd_, folder_, *head_, role_, name));
    is_founder_ = is_founder;
    tips_.clear();
    for (LogFollower& follower : followers_) {
      ALLOT_ASSIGN(LogPosition tip, follower.catch_up(is_founder));
      tips_.push_back(std::move(tip));
    }
    if (role_ == Role::negotiator) tell_own_agents();
    return was_elected;
  }

  // A failure that may pass is only noted.
  Result<bool> follow_and_note(const std::string& name) {
    Result<bool> elected = follow(name);
    if (!elected && election_->number() != 0) election_->abandon(elected.error().message);
    election_->set_ready(elected.has_value());
    if (elected) failure_.clear();
    if (elected || !elected.error().retry_may_help) return elected;
    is_founder_.reset();
    if (std::exchange(failure_, elected.error().message) != elected.error().message)
      log::warning("cannot follow the active head, and will keep trying: {}", failure_);
    return false;
  }

  void tell_own_agents() const {
    std::vector<std::string> addresses;
    for (const HeadStatus& each : election_->roster().heads) addresses.push_back(each.address);
    if (!addresses.empty()) (void)note_heads(folder_, addresses);
  }

  Result<std::string> active_head() const {
    if (const auto active = election_->roster().active; active && active->value != head_->address) return active->value;
    const std::string problem = election_->problem();
    return fail("no head is active: {}", problem.empty() ? "one is being elected" : problem);
  }

  // Whether it was elected before it was stopped. The copies follow on another thread, so that tools are answered.
  Result<bool> wait_for_election(const Identity& identity, const std::function<void()>& on_waiting) {
    Result<bool> elected = follow_and_note(identity.self.name);
    if (!elected) return elected;
    net::EventLoop loop;
    std::optional<StandbyTools> tools;
    if (role_ == Role::submit) {
      ALLOT_ASSIGN(posix::Descriptor socket, posix::listen_unix(folder_.socket()));
      tools.emplace(loop, std::move(socket), identity.tls, [this] { return active_head(); });
    }
    std::atomic<bool> stopped = false;
    for (const int number : {SIGTERM, SIGINT}) loop.on_signal(number, [&] { stopped = true; });
    loop.on_signal(SIGHUP, [this] { log::open(folder_.log_file(daemon_label(role_, ""))); });
    note_requests_to_stop();
    log::info("stands by as the head {}", head_->address);
    on_waiting();
    std::thread following([&] {
      while (elected && !*elected && !stopped) {
        if (election_->number() == 0) std::this_thread::sleep_for(kFollowPause);
        elected = follow_and_note(identity.self.name);
      }
      loop.post([&] { loop.stop(); });
    });
    loop.run();
    following.join();
    return stopped ? false : elected;
  }

  Status take_over() {
    followers_.clear();
    const std::vector<Replicated> databases = replicated_by(folder_, role_);
    for (size_t index = 0; index < databases.size(); ++index) {
      logs_.push_back(std::make_unique<LogAppender>(
          *election_, connect_etcd(head_->settings, Millis(head_->settings.timeout) / 4), patient_etcd(head_->settings),
          databases[index].name, databases[index].path, tips_[index]));
    }
    log::info("is the active head, in term {}", election_->number());
    if (role_ != Role::negotiator) return {};
    ALLOT_ASSIGN(KeptFiles files, KeptFiles::open(databases.back().path, logs_.back().get()));
    return files_.emplace(std::move(files)).put_into(folder_.state("negotiator"));
  }

  [[noreturn]] void step_down(std::string_view why, int lock) {
    stepping_down_.lock();  // for good: any other thread that finds the term over waits here for the restart
    log::warning("is no longer the active head: {}", why);
    restart_process(words_, lock);
  }

  Role role_;
  ReadSettings read_settings_;
  PoolFolder folder_;
  std::vector<std::string> words_;
  std::optional<HeadFile> head_;
  std::mutex stepping_down_;
  std::optional<Election> election_;

  std::unique_ptr<Etcd> etcd_;
  std::optional<bool> is_founder_;
  std::vector<LogFollower> followers_;
  std::vector<LogPosition> tips_;
  std::string failure_;

  std::vector<std::unique_ptr<LogAppender>> logs_;
  std::optional<KeptFiles> files_;
};

Head::Head(Role role, ReadSettings read_settings) : state_(std::make_unique<State>(role, std::move(read_settings))) {}
Head::~Head() = default;

Status Head::prepare(const PoolFolder& folder, const DaemonOptions& options, std::string& name) {
  State& state = *state_;
  state.folder_ = folder;
  if (state.role_ == Role::negotiator) {
    ALLOT_ASSIGN(const HeadSettings settings, state.read_settings_(options));
    ALLOT_ASSIGN(state.head_, enrol_negotiator(folder, settings));
  } else {
    ALLOT_ASSIGN(state.head_, read_head_file(folder));
  }
  if (!state.head_) return {};
  state.words_ = restart_words(state.role_, folder, options);
  state.etcd_ = patient_etcd(state.head_->settings);
  if (state.role_ == Role::negotiator || posix::exists(identity_file(folder, "submitd"))) return {};
  ALLOT_ASSIGN(const auto agreed, fetch_queue_name(*state.etcd_, *state.head_));
  name = agreed.value_or(name);
  return {};
}

Result<std::optional<int64_t>> Head::stand_by(const Identity& identity, int lock,
                                              const std::function<void()>& on_waiting) {
  State& state = *state_;
  if (!state.head_) return std::optional<int64_t>(0);
  for (const Replicated& each : replicated_by(state.folder_, state.role_))
    state.followers_.emplace_back(*state.etcd_, each.name, each.path);
  state.election_.emplace(*state.head_, state.role_,
                          [&state, lock](std::string_view why) { state.step_down(why, lock); });
  ALLOT_ASSIGN(const bool elected, state.wait_for_election(identity, on_waiting));
  if (!elected) return std::optional<int64_t>();
  ALLOT_TRY(state.take_over());
  return std::optional(term());
}

void Head::on_running() {
  if (state_->head_) note_requests_to_stop();
}

void Head::resign() {
  state_->files_.reset();
  state_->logs_.clear();
  state_->election_.reset();
}

int64_t Head::term() const {
  return state_->election_ ? state_->election_->number() : 0;
}

std::string Head::address() const {
  return state_->head_ ? state_->head_->address : "";
}

store::CommitLog* Head::log() {
  return state_->logs_.empty() ? nullptr : state_->logs_.front().get();
}

void Head::confirm() {
  if (state_->election_ && !state_->election_->holds())
    state_->election_->abandon("its lease in etcd was not renewed in time");
}

Status Head::keep(std::string_view name, std::string_view contents) {
  return state_->files_ ? state_->files_->keep(name, contents) : Status();
}

Status Head::keep_own_files() {
  return state_->files_ ? state_->files_->take_from(state_->folder_.state("negotiator")) : Status();
}

Result<std::optional<std::string>> Head::kept(std::string_view name) {
  return state_->files_ ? state_->files_->read(name) : std::optional<std::string>();
}

std::vector<HeadStatus> Head::heads() const {
  if (!state_->election_) return {};
  std::vector<HeadStatus> heads = state_->election_->roster().heads;
  for (HeadStatus& each : heads) each.active = each.address == address();
  return heads;
}

Status Head::forget(const std::string& address) {
  std::vector<std::string> known;
  for (const HeadStatus& each : heads()) {
    known.push_back(each.address);
    if (each.address != address) continue;
    if (each.active || each.negotiator_ready || each.queue_ready)
      return fail("the head {} runs: stop it first", address);
    return forget_head(*state_->etcd_, address);
  }
  return fail("the pool has no head at {}{}", printable(address), suggestion(address, known));
}

}  // namespace allot::head
