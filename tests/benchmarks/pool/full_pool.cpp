// Memory, restarts and interference in a pool that is full, with a long queue.
#include <algorithm>
#include <future>

#include "schema/jobs/job_attributes.h"
#include "schema/proto/account_calls.h"
#include "schema/proto/forecast.h"
#include "schema/proto/pool_calls.h"
#include "schema/proto/report.h"
#include "tests/benchmarks/pool/cases.h"
#include "tests/benchmarks/pool/rig.h"
#include "tools/client/job_listing.h"
#include "tools/client/job_submission.h"

namespace allot::bench {
namespace {

constexpr uint32_t kFirstUid = 200'000;
constexpr int64_t kKinds = 50;
constexpr std::string_view kStays = "/bin/sleep";

struct Size {
  explicit Size(double scale)
      : machines_of_a_kind(std::max<int64_t>(1, static_cast<int64_t>(60 * scale))),
        users(static_cast<int64_t>(5000 * scale)),
        limits(std::max<int64_t>(1, static_cast<int64_t>(1000 * scale))) {}

  static int64_t cpus_of(int64_t kind) { return 9 + kind; }
  int64_t slots() const { return machines_of_a_kind * (cpus_of(0) + cpus_of(kKinds - 1)) * kKinds / 2; }

  int64_t machines_of_a_kind;
  int64_t users;
  int64_t limits;  // and accounts
};

std::string full_pool_config(const Size& size) {
  std::string text = "PriorityType=priority/multifactor\nPriorityWeightFairshare=1000\nSchedulerType=sched/backfill\n";
  for (int64_t kind = 0; kind < kKinds; ++kind) {
    text += fmt::format("NodeName=k{0}-[1-{1}] CPUs={2} RealMemory={3}G Feature=kind{0}\n", kind,
                        size.machines_of_a_kind, Size::cpus_of(kind), 64 + kind);
  }
  text += fmt::format("PartitionName=main Default=YES Nodes=k[0-{}]-[1-{}]\n", kKinds - 1, size.machines_of_a_kind);
  for (int64_t limit = 0; limit < size.limits; ++limit) text += fmt::format("L{}_LIMIT = 60\n", limit);
  return text;
}

void add_accounts(Rig& rig, const Size& size) {
  EditAccounts request{{{EditVerb::add, Entity::qos, Dialect::slurm, {"batch"}, {}, {"MaxJobsPerUser=100"}}}};
  for (int64_t account = 0; account < size.limits; ++account) {
    const std::string name = fmt::format("a{}", account);
    request.edits.push_back(
        {EditVerb::add, Entity::account, Dialect::slurm, {name}, {}, {"QOS=batch", "GrpTRES=cpu=400"}});
    AccountEdit users{EditVerb::add, Entity::user, Dialect::slurm, {}, {}, {"Account=" + name}};
    for (int64_t user = account; user < size.users; user += size.limits)
      users.names.push_back(std::to_string(kFirstUid + user));
    request.edits.push_back(std::move(users));
  }
  rig.connect().call<AccountsEdited>(request).value();
}

// Four groups of 55 jobs for each user, of which a tenth run. Every other group needs a token.
void fill(Rig& rig, const Size& size) {
  for (int64_t user = 0; user < size.users; ++user) {
    tools::Client client = rig.connect(kFirstUid + user);
    for (int64_t group = 0; group < 4; ++group) {
      AdText ad = job_ad(kStays, {{"TimeLimit", std::to_string(7200 + 600 * group)},
                                  {"RequestMemory", std::to_string(256 << group % 3)}});
      if (group % 2 == 0) ad["ConcurrencyLimits"] = fmt::format("\"l{}\"", (user + group) % size.limits);
      tools::submit_jobs(client, {0, ad, {{{0, 55, 1}}}}).value();
    }
  }
  wait_until([&] { return rig.agents().starts >= size.slots(); });
}

// The median and the longest of the starts made while `busy` holds, and of at least one.
std::pair<double, double> probe_while(Rig& rig, const std::function<bool(size_t)>& busy) {
  std::vector<double> times;
  do {
    times.push_back(rig.probe_seconds() * 1000);
  } while (busy(times.size()));
  std::sort(times.begin(), times.end());
  return {times[times.size() / 2], times.back()};
}

void probe_during(Rig& rig, std::string_view what, double quiet, const std::function<void(tools::Client&)>& work) {
  tools::Client client = rig.connect();
  std::future<void> running = std::async(std::launch::async, [&] { work(client); });
  const auto [median, longest] =
      probe_while(rig, [&](size_t) { return running.wait_for(Millis{0}) != std::future_status::ready; });
  running.get();
  print_row(
      fmt::format("  a start during {}, over a quiet one", what), median / quiet,
      fmt::format("target 5 at most; the longest took {:.0f} ms, {:.0f} times a quiet one", longest, longest / quiet));
}

void probe_during_edits(Rig& rig, double quiet) {
  const auto editing = [](EditVerb verb, int64_t first_user, const std::string& field) {
    return [=](tools::Client& client) {
      for (int64_t user = first_user; user < first_user + 5; ++user) {
        const AccountEdit edit{verb, Entity::user, Dialect::slurm, {std::to_string(user)}, {}, {field}};
        client.call<AccountsEdited>(EditAccounts{{edit}}).value();
      }
    };
  };
  probe_during(rig, "edits that add users", quiet, editing(EditVerb::add, kFirstUid - 5, "Account=a0"));
  probe_during(rig, "edits of users who have jobs", quiet, editing(EditVerb::modify, kFirstUid, "MaxJobs=90"));
}

void probe_during_submissions(Rig& rig, double quiet, int64_t differing) {
  const auto submitting = [&rig](ClusterJobs jobs, Millis then_waits) {
    return [&rig, jobs = std::move(jobs), then_waits](tools::Client&) {
      tools::Client user = rig.connect(kFirstUid);
      tools::submit_jobs(user, jobs).value();
      std::this_thread::sleep_for(then_waits);
    };
  };
  const auto one_job = [](AdText ad) { return ClusterJobs{0, job_ad(kStays, std::move(ad)), {{{0, 1, 1}}}}; };
  probe_during(rig, "a job with a new list of machines", quiet,
               submitting(one_job({{std::string(attr::kExcludedNodes), "\"k0-1\""}}), Seconds{1}));
  // Long enough for the scheduler to read the clock again.
  probe_during(rig, "a job whose requirement reads the clock", quiet,
               submitting(one_job({{"Requirements", "time() < 0"}}), Seconds{25}));
  ClusterJobs many{0, job_ad(kStays)};
  for (int64_t proc = 0; proc < differing; ++proc)
    many.blocks.push_back({{proc, 1, 1}, {{"Arguments", fmt::format("\"input-{}\"", proc)}}});
  probe_during(rig, fmt::format("a submission of {} jobs that differ", differing), quiet,
               submitting(std::move(many), Millis{0}));
}

double restart_seconds(Rig& rig, Role role) {
  rig.kill(role);
  const auto start = Stopwatch::now();
  rig.start(role);
  const double seconds = rig.probe_seconds(start);
  rig.wait_for_every_machine();
  std::this_thread::sleep_for(Seconds{1});
  return seconds;
}

std::map<Role, double> measure_full_pool(std::string_view name, const Size& size, bool with_interference) {
  Rig rig(full_pool_config(size));
  add_accounts(rig, size);
  fill(rig, size);
  std::this_thread::sleep_for(Seconds{2});
  print_row(
      fmt::format("{} pool: {} running, {} waiting; memory, MiB", name, size.slots(), size.users * 220 - size.slots()),
      rig.resident_bytes() / (1 << 20), with_interference ? "target under 1024" : "");
  std::map<Role, double> restarts;
  for (const Role role : {Role::negotiator, Role::submit}) {
    print_row(fmt::format("  restart of the {}, to the first start, s", role_in_words(role)),
              restarts[role] = restart_seconds(rig, role));
  }
  if (!with_interference) return restarts;

  const double quiet = probe_while(rig, [](size_t done) { return done < 21; }).first;
  print_row("  submit to start on the quiet pool, ms", quiet);
  probe_during(rig, "a listing of every job", quiet,
               [](tools::Client& client) { tools::list_jobs(client, {.queued = true}).value(); });
  const auto reloading = [&](std::string_view key) {
    return [&rig, key](tools::Client& client) {
      for (int value = 55; value < 60; ++value) {
        rig.write_config(fmt::format("{} = {}\n", key, value));
        client.call<Done>(Reconfigure{}).value();
      }
    };
  };
  probe_during(rig, "reloads that change a limit", quiet, reloading("L0_LIMIT"));
  probe_during(rig, "reloads that change a priority weight", quiet, reloading("PriorityWeightQOS"));
  probe_during_edits(rig, quiet);
  probe_during_submissions(rig, quiet, size.users * 200);
  probe_during(rig, "the removal of every waiting job", quiet, [](tools::Client& client) {
    client
        .call<Acted>(ActOnJobs{.filter = {.constraint = "JobStatus == 1 && Partition =!= \"probe\""},
                               .action = JobAction::remove})
        .value();
  });
  return restarts;
}

double bytes_for_each_differing(int64_t jobs, bool in_memory) {
  constexpr int64_t kInACluster = 5000;
  Rig rig("NodeName=n1 CPUs=4 RealMemory=4T\nPartitionName=main Nodes=n1 Default=YES\n");
  const double before = rig.resident_bytes();
  tools::Client client = rig.connect();
  for (int64_t first = 0; first < jobs; first += kInACluster) {
    ClusterJobs cluster{0, job_ad(kStays)};
    for (int64_t proc = 0; proc < kInACluster; ++proc) {
      AdText own{{"Arguments", fmt::format("\"input-{}\"", first + proc)}};
      if (in_memory) own["RequestMemory"] = std::to_string(1 + first + proc);
      cluster.blocks.push_back({{proc, 1, 1}, std::move(own)});
    }
    tools::submit_jobs(client, std::move(cluster)).value();
  }
  rig.probe_seconds();
  std::this_thread::sleep_for(Seconds{2});
  return (rig.resident_bytes() - before) / static_cast<double>(jobs);
}

}  // namespace

void full_pools(double scale) {
  const std::map<Role, double> small = measure_full_pool("small", Size(scale / 10), false);
  for (const auto& [role, seconds] : measure_full_pool("large", Size(scale), true)) {
    print_row(fmt::format("  restart of the {}, over the small pool's", role_in_words(role)), seconds / small.at(role),
              "target 10 at most");
  }
}

void starts_during_forecasts(double scale) {
  constexpr int64_t kInACluster = 1000;
  constexpr int64_t kMachines = 50;
  const int64_t clusters = std::max<int64_t>(1, static_cast<int64_t>(100 * scale));
  Rig rig(
      fmt::format("SchedulerType=sched/backfill\nNodeName=n[1-{0}] CPUs=16 RealMemory=4T\n"
                  "PartitionName=main Nodes=n[1-{0}] Default=YES\n",
                  kMachines));
  for (int64_t number = 0; number < clusters; ++number) {
    ClusterJobs cluster{0, job_ad(kStays)};
    for (int64_t proc = 0; proc < kInACluster; ++proc) {
      cluster.blocks.push_back({{proc, 1, 1},
                                {{"RequestMemory", std::to_string(1 + number * kInACluster + proc)},
                                 {"TimeLimit", std::to_string(3600 + proc % 24 * 600)}}});
    }
    tools::Client client = rig.connect(kFirstUid + number);
    tools::submit_jobs(client, std::move(cluster)).value();
  }
  wait_until([&] { return rig.agents().starts >= kMachines * 16; });
  std::this_thread::sleep_for(Seconds{2});
  const auto [quiet, longest] = probe_while(rig, [](size_t done) { return done < 500; });
  print_row(fmt::format("submit to start behind {} differing jobs, ms", clusters * kInACluster), quiet,
            fmt::format("the longest of 500 took {:.0f} ms; a forecast may add 10 to that", longest));

  Answer answer;
  double seconds = 0;
  probe_during(rig, "a forecast", quiet, [&](tools::Client& client) {
    const auto start = Stopwatch::now();
    answer = client.exchange(make_call(GetForecast{})).value();
    seconds = seconds_since(start);
  });
  int64_t estimated = 0;
  const Forecast forecast = read_answer<Forecast>(answer).value();
  for (const JobsForecast& row : forecast.jobs) estimated += row.latest ? row.procs.count : 0;
  print_row("  the forecast took, s", seconds, fmt::format("and gave {} jobs a start", estimated));
  probe_during(rig, "why of the last job", quiet, [&](tools::Client& client) {
    const JobsForecast& last = forecast.jobs.back();
    client.call<Explanation>(ExplainJob{{last.cluster, last.procs.first}}).value();
  });
}

void jobs_that_all_differ(double scale) {
  const auto jobs = static_cast<int64_t>(1'000'000 * scale);
  for (const bool in_memory : {false, true}) {
    print_row(fmt::format("bytes for each of {} jobs that differ in arguments{}", jobs, in_memory ? " and memory" : ""),
              bytes_for_each_differing(jobs, in_memory), "target under 1024");
  }
}

}  // namespace allot::bench
