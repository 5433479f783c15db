// Random jobs under random faults. ALLOT_FAULT_SEEDS=FIRST-LAST chooses the seeds, and ALLOT_FAULT_TRACE=1 prints all
// that happens.
#include <array>
#include <cstdlib>

#include <doctest/doctest.h>

#include "schema/base/text.h"
#include "schema/jobs/queue_directory.h"
#include "schema/proto/pool_calls.h"
#include "schema/wire/answer.h"
#include "tests/simulation/users.h"

namespace allot::faults {
namespace {

class Storm {
 public:
  explicit Storm(uint64_t seed)
      : gentle_(seed % 4 == 0), has_standby_(seed % 13 < 4), site_(first_site(seed)), world_(seed, site_) {
    world_.checker.gentle = gentle_;
    for (Host* host : world_.hosts()) host->slowest_link = time_.millis(1, time_.one_in(3) ? 300 : 10);
    for (const auto& queue : world_.submitters) queue->slowest_commit = time_.millis(1, time_.one_in(3) ? 300 : 10);
    world_.negotiator.slowest_commit = time_.millis(1, time_.one_in(3) ? 300 : 10);
  }

  World& run() {
    for (int64_t steps = time_.between(20, 70); steps > 0; --steps) {
      const int64_t kind = time_.between(1, 13);
      if (kind <= 4) {
        users_.submit();
      } else if (kind <= 8) {
        strike();
      } else if (kind == 9) {
        users_.meddle();
      } else if (kind <= 11) {
        users_.edit();
      } else {
        administer();
      }
      if (time_.one_in(3)) users_.use_tokens();
      time_.run_for(time_.millis(0, time_.one_in(3) ? 20 : 1500));
      SubmitHost& queue = *time_.pick(world_.submitters);
      if (time_.one_in(8)) world_.check_reasons(queue);
      if (time_.one_in(8) && queue.is_up()) queue.check_invariants();
      if (time_.one_in(4) && world_.negotiator.is_up()) world_.negotiator.check_invariants();
      if (time_.one_in(30)) world_.check_quiet_moment();
    }
    world_.check_quiet_moment();
    world_.finish();
    return world_;
  }

 private:
  Site first_site(uint64_t seed) const {
    constexpr std::array kOrders{
        "", "PriorityType=priority/basic\nSchedulerType=sched/backfill\n",
        "PriorityType=priority/multifactor\nPriorityWeightFairshare=100\nPriorityDecayHalfLife=0\n"
        "EARMARK_AFTER = 3\n"};
    Site site{Seconds{gentle_ ? 600 : 4 + seed % 7}, 2 + seed % 2, 4, !gentle_ && seed % 8 < 4,
              kOrders.at(seed % kOrders.size())};
    if (seed % 11 == 0) site.lease.reset();
    if (seed % 5 < 2) site.more += "FS_LIMIT_SHARES = science:3, arts:1\n";
    if (seed % 5 == 0 && !gentle_) site.more += "FS_LIMIT_PREEMPTS = true\n";
    if (seed % 13 < 2 && !gentle_) {
      site.more += "POWER_OFF_COMMAND = off\nPOWER_OFF_AFTER = 2\n";
      // A short lease would mostly run out first.
      if (site.lease) site.lease = Seconds{30};
    }
    return site;
  }

  void undo_later(std::function<void()> undo) {
    time_.after(time_.millis(1, time_.one_in(2) ? 2000 : 20'000), std::move(undo));
  }

  void change_head() {
    world_.change_head(time_.millis(1, 7000));
    // The standby has a clock of its own.
    const Millis step = time_.millis(-2000, 2000);
    world_.negotiator.step_wall_clock(step);
    world_.submitter("s1").step_wall_clock(step);
  }

  // Its link closes, so it is silent from now, and the pool may power it off.
  void silence_a_busy_machine() {
    for (const auto& machine : world_.agents) {
      if (world_.checker.live_on(machine->name()) == 0) continue;
      machine->crash();
      return time_.after(time_.millis(2000, 12'000), [host = machine.get()] { host->start(); });
    }
  }

  void strike() {
    if (has_standby_) world_.power_switch_works = !time_.one_in(4);
    if (has_standby_ && time_.one_in(5)) return change_head();
    if (site_.more.find("POWER_OFF") != std::string::npos && time_.one_in(3)) return silence_a_busy_machine();
    std::vector<Host*> hosts = world_.hosts();
    Host* host = time_.one_in(4) ? &world_.negotiator : time_.pick(hosts);
    AgentHost* machine = time_.pick(world_.agents).get();
    SubmitHost* queue = time_.pick(world_.submitters).get();
    switch (time_.between(1, gentle_ ? 12 : 17)) {
      case 1:
      case 2:
        host->crash();
        return undo_later([host] { host->start(); });
      case 3:
        host->set_frozen(true);
        return undo_later([host] { host->set_frozen(false); });
      case 4:
        host->set_cut_off(true);
        return undo_later([host] { host->set_cut_off(false); });
      case 5:
        return host->drop_links();
      case 6:
        return host->step_wall_clock(time_.millis(-20'000, 20'000));
      case 7:
        queue->set_disk_full(true);
        return undo_later([queue] { queue->set_disk_full(false); });
      case 8:
        world_.negotiator.disk_full = true;
        return undo_later([this] { world_.negotiator.disk_full = false; });
      case 9:
        world_.negotiator.stop_cleanly();
        return undo_later([this] { world_.negotiator.start(); });
      case 10:
        machine->dies = time_.one_in(2) ? AgentHost::Death::before_spawn : AgentHost::Death::after_spawn;
        return undo_later([machine] { machine->start(); });
      case 11:
      case 12:
        machine->set_defect(static_cast<AgentHost::Defect>(time_.between(1, 4)));
        if (time_.one_in(3)) return;
        return undo_later([machine] { machine->set_defect(AgentHost::Defect::none); });
      case 13:
      case 14:
        return machine->reboot();
      case 15:
        machine->shut_down();
        return undo_later([machine] { machine->start(); });
      default:
        machine->power_off();
        // With no session to ask, the admin's word is acted on at once, while it is true.
        if (time_.one_in(3) && world_.negotiator.is_healthy()) {
          world_.negotiator.drop_links();
          world_.negotiator.call(make_call(ActOnMachines{{machine->name()}, MachineAction::forget}));
        }
        return undo_later([machine] { machine->start(); });
    }
  }

  void administer() {
    switch (time_.between(1, 6)) {
      case 1:
        site_.db_limit = time_.between(2, 5);
        if (time_.one_in(5)) site_.db_limit.reset();
        site_.fs_limit = time_.between(3, 6);
        if (!gentle_ && time_.one_in(2)) site_.lease = Seconds{time_.between(4, 15)};
        // This leaves a queue with few ids or none, so that it needs a lease amid the faults.
        if (time_.one_in(2)) site_.first_job_id += time_.between(kIdsInALease / 2, 3 * kIdsInALease);
        time_.note("the admin changes the configuration");
        return world_.negotiator.reconfigure(settings_of(site_));
      case 2:
        return world_.edit(Entity::qos, "capped", fmt::format("MaxJobsPerUser={}", time_.between(1, 3)));
      case 3:
        return world_.edit(Entity::account, time_.one_in(2) ? "science" : "arts",
                           fmt::format("GrpTRES=cpu={}", time_.between(4, 10)));
      case 4:
        return world_.edit(Entity::account, "physics", time_.one_in(2) ? "Parent=science" : "Parent=arts");
      case 5:
        return users_.reserve();
      default:
        const MachineAction action = time_.one_in(2) ? MachineAction::resume
                                     : gentle_       ? MachineAction::drain
                                                     : MachineAction::down;
        return world_.negotiator.call(make_call(ActOnMachines{{time_.pick(world_.agents)->name()}, action}));
    }
  }

  bool gentle_;
  bool has_standby_;
  Site site_;
  World world_;
  Timeline& time_ = world_.timeline;
  Users users_{world_};
};

std::pair<int64_t, int64_t> chosen_seeds() {
  const char* text = std::getenv("ALLOT_FAULT_SEEDS");
  const std::vector<std::string> ends = split_list(text != nullptr ? text : "1-200", "-");
  REQUIRE_FALSE(ends.empty());
  return {parse_integer(ends.front()).value(), parse_integer(ends.back()).value()};
}

TEST_CASE("seeded runs keep every promise") {
  const auto [first, last] = chosen_seeds();
  std::map<EndCause, int64_t> endings;
  std::map<std::string, int64_t> reasons;
  int64_t edits = 0;
  int64_t heads_lost = 0;
  int64_t powered_off = 0;
  std::map<std::string, int64_t> token_uses;
  SeatTime::Range seat_time;
  for (int64_t seed = first; seed <= last; ++seed) {
    // Also shown if a core aborts.
    const std::string replay =
        fmt::format("replay with: ALLOT_FAULT_SEEDS={} ALLOT_FAULT_TRACE=1 allot-faults -tc='seeded*'", seed);
    INFO(replay);
    std::string violation;
    try {
      Storm storm(seed);
      const World& world = storm.run();
      for (const auto& [cause, count] : world.checker.endings) endings[cause] += count;
      for (const auto& [reason, count] : world.true_reasons) reasons[reason] += count;
      edits += world.edits_applied;
      heads_lost += world.heads_lost;
      powered_off += world.machines_powered_off;
      for (const TokenUsers::Use& use : world.tokens.uses()) {
        token_uses["granted"] += use.was_granted ? 1 : 0;
        for (const char* words : {"in use", "never", "circle"})
          token_uses[words] += use.refusal.find(words) != std::string::npos ? 1 : 0;
      }
      for (const auto& [key, range] : world.checker.seat_time.totals())
        seat_time = {seat_time.least + range.least, seat_time.most + range.most};
    } catch (const std::exception& error) {
      violation = error.what();
    }
    CHECK_MESSAGE(violation.empty(), violation);
  }
  if (last - first < 99) return;
  fmt::print("{} seeds. Attempts: {} exited, {} stopped, {} preempted, {} lost, {} evicted, {} never started\n",
             last - first + 1, endings[EndCause::exited], endings[EndCause::stopped], endings[EndCause::preempted],
             endings[EndCause::machine_lost], endings[EndCause::evicted], endings[EndCause::never_started]);
  for (const EndCause cause : {EndCause::exited, EndCause::stopped, EndCause::preempted, EndCause::machine_lost,
                               EndCause::evicted, EndCause::never_started, EndCause::time_limit}) {
    CHECK_MESSAGE(endings[cause] > 0, "no attempt ended with cause ", static_cast<int>(cause));
  }
  fmt::print("Tokens in mid-job: {} granted, {} given up, {} impossible, {} circles\n", token_uses["granted"],
             token_uses["in use"], token_uses["never"], token_uses["circle"]);
  for (const auto& entry : token_uses) CHECK_MESSAGE(entry.second > 0, "no request for tokens came to ", entry.first);
  fmt::print("{} changes of head, {} machines powered off\n", heads_lost, powered_off);
  CHECK(heads_lost > 0);
  CHECK(powered_off > 0);
  fmt::print("Seat-seconds: {:.0f} to {:.0f}\n", seat_time.least, seat_time.most);
  CHECK(seat_time.least > 0);
  fmt::print("{} edits. True reasons:", edits);
  CHECK(edits > 0);
  for (const std::string reason :
       {"Resources", "Licenses", "Priority", "QOSMaxJobsPerUserLimit", "AssocGrpCpuLimit", "Dependency",
        "DependencyNeverSatisfied", "Reservation", "ReqNodeNotAvail", "BadConstraints", "PartitionTimeLimit"}) {
    fmt::print(" {} {}", reasons[reason], reason);
    CHECK_MESSAGE(reasons[reason] > 0, "no job waited for ", reason);
  }
  fmt::print("\n");
}

TEST_CASE("a seed replays exactly") {
  const auto digest = [](uint64_t seed) { return Storm(seed).run().timeline.digest(); };
  CHECK(digest(3) == digest(3));
  CHECK(digest(3) != digest(5));
}

}  // namespace
}  // namespace allot::faults
