#include "negotiator/core/policy/policy_changes.h"

#include "config/accounts/changes.h"
#include "config/accounts/edit.h"
#include "config/privacy/viewer.h"
#include "schema/base/text.h"
#include "schema/posix/frames.h"
#include "schema/wire/answer.h"

namespace allot::negotiator {
namespace {

// How long an admin waits for a submit daemon that is connected but stuck.
constexpr Seconds kPublishWait{10};
// Each answers new settings with its description, and thousands at once would hold up every start.
constexpr int kAgentsInAMillisecond = 8;

// Each session of a submit daemon opens with the whole policy, in one message.
Status check_policy_size(const Settings& settings, size_t bytes_of_accounts) {
  constexpr size_t kMostBytes = posix::kMaxFrameBytes - (size_t{4} << 20);
  if (wire::encode(settings).size() + bytes_of_accounts <= kMostBytes) return {};
  return fail(
      "nothing was changed: the configuration and the accounts would be over {} MiB, and could not be sent to "
      "the submit daemons",
      kMostBytes >> 20);
}

config::InUse in_use_in(const PoolState& pool) {
  const auto jobs = [&pool] {
    std::vector<JobFacts> all;
    for (const auto& [facts, count] : pool.counts.queued_by_template()) all.push_back(facts);
    for (const Claim& claim : pool.claims.running()) all.push_back(claim.facts);
    return all;
  };
  const auto free_times = [&pool] {
    std::map<std::string, WallTime> times;
    for (const std::string& name : pool.fleet.connected()) {
      if (pool.fleet.is_open(name)) times[name] = {};
    }
    for (const Claim& claim : pool.claims.running()) {
      const WallTime end = claim.facts.time_limit ? claim.started + *claim.facts.time_limit : WallTime::max();
      for (const ClaimPart& part : claim.parts) {
        if (const auto found = times.find(part.machine); found != times.end())
          found->second = std::max(found->second, end);
      }
    }
    return std::vector<std::pair<std::string, WallTime>>(times.begin(), times.end());
  };
  return {config::Gathered<JobFacts>(jobs), config::Gathered<Machine>([&pool] { return pool.fleet.machines(); }),
          config::Gathered<std::pair<std::string, WallTime>>(free_times)};
}

}  // namespace

void PolicyChanges::edit(ReplyTo reply_to, Caller caller, EditAccounts request) {
  enqueue([this, to = std::move(reply_to), who = std::move(caller), edits = std::move(request)] {
    apply_edit(to, who, edits);
  });
}

void PolicyChanges::edit(ReplyTo reply_to, EditPartition request) {
  enqueue([this, to = std::move(reply_to), change = std::move(request)] { apply_edit(to, change); });
}

void PolicyChanges::reload(ReplyTo reply_to, config::LoadedSettings loaded, bool dry_run) {
  enqueue([this, to = std::move(reply_to), read = std::move(loaded), dry_run] { apply_reload(to, read, dry_run); });
}

void PolicyChanges::enqueue(std::function<void()> change) {
  queued_.push_back(std::move(change));
  run_queued();
}

void PolicyChanges::run_queued() {
  while (!writing_ && !queued_.empty()) {
    const std::function<void()> change = std::move(queued_.front());
    queued_.pop_front();
    change();
  }
}

void PolicyChanges::apply_edit(const ReplyTo& reply_to, const Caller& caller, const EditAccounts& request) {
  Result<config::Edited> edited =
      config::apply_edits(pool_.policy(), caller, request, pool_.now.wall, in_use_in(pool_));
  if (!edited) return pool_.reply(reply_to, refuse(edited.error()));
  AccountsChange difference = config::change_between(pool_.policy().accounts, edited->accounts);
  StoredAccounts::Write write = stored_.write_of(edited->accounts, difference, false);
  if (!check_policy_size(pool_.policy().settings, write.bytes)) {
    write = stored_.write_of(edited->accounts, difference, true);
    if (const Status fits = check_policy_size(pool_.policy().settings, write.bytes); !fits)
      return pool_.reply(reply_to, refuse(fits.error()));
  }

  Answer answer = make_answer(edited->reply);
  answer.warnings = std::move(edited->warnings);
  if (request.dry_run && request.with_effects && config::Viewer(pool_.rules.get(), caller).sees_all()) {
    return pool_.forecaster.try_policy(
        reply_to, {.settings = pool_.policy().settings, .accounts = std::move(edited->accounts)},
        [names = edited->reply.names, warnings = answer.warnings](Forecaster::Lines effects) {
          return Answer{.warnings = warnings, .body = wire::encode(AccountsEdited{names, std::move(effects)})};
        });
  }
  if (request.dry_run) return pool_.reply(reply_to, std::move(answer));

  std::vector<StoredRow> rows = std::exchange(write.rows, {});
  for (const Change& change : edited->changes) {
    rows.push_back({Table::changes, fmt::format("{:020}", pool_.first_id + ++changes_), wire::encode(change)});
  }
  writing_ = true;
  pool_.outbox.write(std::move(rows), [this, reply_to, answer, write, difference = std::move(difference),
                                       accounts = std::move(edited->accounts),
                                       resets = std::move(edited->resets)](const Status& status) {
    writing_ = false;
    if (status) {
      stored_.on_written(write.is_whole, write.bytes);
      // The submit daemons keep changes as this does, and so are sent the whole when it is written here.
      publish({.settings = pool_.policy().settings, .accounts = accounts}, reply_to, answer,
              write.is_whole ? nullptr : &difference);
      if (!resets.empty()) pool_.scheduler.reset_usage(resets, pool_.now.wall);
    } else {
      pool_.reply(reply_to, refuse(located("nothing was changed", status.error())));
    }
    run_queued();
  });
}

void PolicyChanges::apply_edit(const ReplyTo& reply_to, const EditPartition& request) {
  Policy policy = pool_.policy();
  std::vector<std::string> names;
  for (PartitionSpec& partition : policy.settings.partitions) {
    names.push_back(partition.name);
    if (partition.name != request.name) continue;
    const auto limit = [](Seconds time) { return time > Seconds{0} ? std::optional(time) : std::nullopt; };
    const std::string qos_before = partition.qos;
    if (request.state) partition.state = *request.state;
    if (request.max_time) partition.max_time = limit(*request.max_time);
    if (request.default_time) partition.default_time = limit(*request.default_time);
    if (const Status changed = config::change_partition(partition, request.fields, policy.settings.jobs); !changed)
      return pool_.reply(reply_to, refuse(changed.error()));
    if (!partition.qos.empty() && partition.qos != qos_before && !policy.accounts.qos.contains(partition.qos))
      return pool_.reply(reply_to, refuse(fail("there is no QoS '{}'", printable(partition.qos))));
    if (constexpr std::string_view kSince = ", or by scontrol since"; !partition.origin.ends_with(kSince))
      partition.origin += kSince;
    pool_.outbox.log(fmt::format("partition {} was changed, until the configuration is next loaded", request.name));
    return publish(std::move(policy), reply_to, make_answer(Done{}));
  }
  pool_.reply(reply_to, refuse(fail("there is no partition {}{}", request.name, suggestion(request.name, names))));
}

void PolicyChanges::apply_reload(const ReplyTo& reply_to, const config::LoadedSettings& loaded, bool dry_run) {
  const Result<std::vector<std::string>> checked = config::check_settings(loaded.settings, pool_.policy().accounts);
  if (!checked) return pool_.reply(reply_to, refuse(checked.error()));
  if (const Status fits = check_policy_size(loaded.settings, wire::encode(pool_.policy().accounts).size()); !fits) {
    return pool_.reply(reply_to, refuse(fits.error()));
  }
  Policy policy{.settings = loaded.settings, .accounts = pool_.policy().accounts};
  Answer answer = make_answer(Done{});
  answer.warnings = loaded.warnings;
  answer.warnings.insert(answer.warnings.end(), checked->begin(), checked->end());
  if (dry_run) {
    return pool_.forecaster.try_policy(
        reply_to, std::move(policy), [warnings = answer.warnings](Forecaster::Lines effects) {
          return Answer{.warnings = warnings, .body = wire::encode(ReloadEffects{std::move(effects)})};
        });
  }
  pool_.outbox.log("the configuration was reloaded");
  publish(std::move(policy), reply_to, std::move(answer));
  pool_.probes.ask_again();
  untold_agents_ = pool_.fleet.connected();
  tell_some_agents();
}

void PolicyChanges::publish(Policy policy, const ReplyTo& reply_to, Answer answer, const AccountsChange* change) {
  policy.version = pool_.policy().version + 1;
  pool_.set_policy(std::move(policy));
  for (const std::string& name : pool_.submitters.connected()) {
    if (change != nullptr && takes_changes_[name]) {
      pool_.outbox.to_submitter(name, {PolicyChange{pool_.policy().version, *change}});
    } else {
      pool_.outbox.to_submitter(name, {pool_.policy()});
    }
  }
  waiting_.push_back({reply_to, std::move(answer), pool_.policy().version, pool_.now.boot + kPublishWait});
}

void PolicyChanges::tell_some_agents() {
  for (int told = 0; told < kAgentsInAMillisecond && !untold_agents_.empty(); ++told, untold_agents_.pop_back()) {
    if (pool_.fleet.is_connected(untold_agents_.back())) pool_.send_settings(untold_agents_.back());
  }
  tell_more_at_ = pool_.now.boot + Millis{1};
}

void PolicyChanges::take_turn() {
  if (pool_.now.boot >= tell_more_at_) tell_some_agents();
  if (untold_agents_.empty()) answer_ready();
}

void PolicyChanges::answer_ready() {
  for (; !waiting_.empty(); waiting_.pop_front()) {
    Waiting& first = waiting_.front();
    const std::vector<std::string> lacking = pool_.submitters.lacking_policy(first.version);
    const bool unstored = pool_.submitters.has_unstored_resets();
    if ((unstored || !lacking.empty()) && pool_.now.boot < first.give_up) return;
    if (unstored)
      first.answer.warnings.emplace_back("past use has been reset, but the negotiator has not yet stored that");
    if (!lacking.empty()) {
      first.answer.warnings.push_back(
          fmt::format("the change is in force, but submit daemon {} has not yet stored it", join(lacking, ", ")));
    }
    pool_.reply(first.reply_to, std::move(first.answer));
  }
}

std::optional<BootTime> PolicyChanges::next_deadline() const {
  if (!untold_agents_.empty()) return tell_more_at_;
  return waiting_.empty() ? std::nullopt : std::optional(waiting_.front().give_up);
}

}  // namespace allot::negotiator
