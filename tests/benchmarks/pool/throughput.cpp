// Starts a second, over a million jobs, against what SQLite alone does with the same writes.
#include "schema/store/database.h"
#include "submit/store/queue_store.h"
#include "tests/benchmarks/pool/cases.h"
#include "tests/benchmarks/pool/rig.h"
#include "tools/client/job_submission.h"

namespace allot::bench {
namespace {

constexpr double kMebibyte = 1 << 20;
constexpr int64_t kHistoryMebibytes = 32;

// Each job's row is written at its start, and at its end moved to the history with a usage record.
double bare_sqlite_rate(const std::string& path, int64_t jobs, const std::string& record) {
  constexpr int64_t kBatch = 1000;
  submit::QueueStore store = submit::QueueStore::open(path).value();
  const UsageRecord used{.facts = {"root", "root", "normal", "main"},
                         .charged = {{"cpu", {}}, {"mem", {}}, {"node", {}}, {"billing", {}}}};
  const auto size = static_cast<int64_t>(record.size());
  const auto start = Stopwatch::now();
  for (int64_t first = 0; first < jobs; first += kBatch) {
    submit::Changes started{.counters = QueueCounters{}};
    submit::Changes ended{.counters = QueueCounters{}, .forget_usage_to = first};
    ended.history_limits = {jobs, kHistoryMebibytes << 20};
    for (int64_t proc = first; proc < first + kBatch; ++proc) {
      started.blocks.push_back({{1, proc}, record});
      ended.blocks.push_back({{1, proc}});
      ended.history.push_back({(proc + 1) * size, proc + 1, {1, proc}, proc, "root", {}, false, record});
      ended.usage.push_back(used);
      ended.usage.back().serial = proc + 1;
    }
    store.commit(started).value();
    store.commit(ended).value();
  }
  return static_cast<double>(jobs) / seconds_since(start);
}

}  // namespace

void jobs_through_the_queue(double scale) {
  const auto tenth = static_cast<int64_t>(100'000 * scale);
  Rig rig(
      fmt::format("NodeName=n[1-1000] CPUs=4 RealMemory=4G\nPartitionName=main Nodes=n[1-1000] Default=YES\n"
                  "MAX_HISTORY_SIZE = {}M\n",
                  kHistoryMebibytes));
  tools::Client client = rig.connect();
  const auto start = Stopwatch::now();
  tools::submit_jobs(client, {0, job_ad(kEndsAtOnce), {{{0, 10 * tenth, 1}}}}).value();
  std::vector<double> times;
  std::vector<double> memory;
  for (int64_t part = 1; part <= 10; ++part) {
    wait_until([&] { return rig.agents().starts >= part * tenth; });
    times.push_back(seconds_since(start));
    memory.push_back(rig.resident_bytes());
  }
  const double rate = static_cast<double>(10 * tenth) / times.back();
  const double file_bytes = rig.queue_file_bytes();
  rig.kill(Role::submit);
  store::Database queue = store::Database::open_reader(rig.folder().state("submitd") + "/queue.db").value();
  const std::string record = queue.query_bytes("SELECT record FROM history ORDER BY position DESC").value().value();
  const int64_t history_bytes =
      queue.query_integer("SELECT sum(pgsize) FROM dbstat WHERE name LIKE 'history%'").value().value();
  const double bare = bare_sqlite_rate(rig.folder().path + "/bare.db", 3 * tenth, record);

  print_row(fmt::format("starts a second, {} jobs on 1,000 agents", 10 * tenth), rate);
  print_row("  bare SQLite with the same writes, jobs a second", bare);
  print_row("  share of bare SQLite", rate / bare, "target 0.2 or more");
  print_row("  rate of the last tenth over the first", times[0] / (times[9] - times[8]), "target about 1");
  print_row("  memory after the last tenth over after the second", memory[9] / memory[1], "target about 1");
  print_row("  the history's pages, MiB", static_cast<double>(history_bytes) / kMebibyte,
            fmt::format("target {}, which is MAX_HISTORY_SIZE", kHistoryMebibytes));
  print_row("  with the queue and the write-ahead log, MiB", file_bytes / kMebibyte);
}

}  // namespace allot::bench
