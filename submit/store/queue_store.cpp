#include "submit/store/queue_store.h"

#include <map>

#include "schema/jobs/job_id.h"
#include "schema/store/database.h"
#include "submit/store/history_table.h"

namespace allot::submit {
namespace {

using store::Blob;
using store::Database;
using store::Row;

// Every `record` is a message of queue_records.proto. A block's id is cluster * kProcLimit + its last proc.
constexpr std::string_view kFormat1 = R"(
  CREATE TABLE singletons (name TEXT PRIMARY KEY, record BLOB NOT NULL) WITHOUT ROWID;
  CREATE TABLE policies (kind INTEGER PRIMARY KEY, record BLOB NOT NULL);
  CREATE TABLE receipts (cluster INTEGER PRIMARY KEY, record BLOB NOT NULL);
  CREATE TABLE clusters (number INTEGER PRIMARY KEY, record BLOB NOT NULL);
  CREATE TABLE closed_clusters (position INTEGER PRIMARY KEY, number INTEGER NOT NULL);
  CREATE INDEX closed_by_number ON closed_clusters (number);
  CREATE TABLE blocks (id INTEGER PRIMARY KEY, record BLOB NOT NULL);
  CREATE TABLE failures (id INTEGER PRIMARY KEY, record BLOB NOT NULL);
  CREATE TABLE history (
    position INTEGER PRIMARY KEY, ordinal INTEGER NOT NULL, cluster INTEGER NOT NULL, first_proc INTEGER NOT NULL,
    last_proc INTEGER NOT NULL, owner TEXT NOT NULL, recorded INTEGER NOT NULL, earlier_attempt INTEGER NOT NULL,
    record BLOB NOT NULL);
  CREATE INDEX history_by_cluster ON history (cluster);
  CREATE TABLE usage (serial INTEGER PRIMARY KEY, record BLOB NOT NULL);
  CREATE TABLE events (serial INTEGER PRIMARY KEY, record BLOB NOT NULL);
)";

constexpr std::string_view kFormat2 = R"(
  CREATE TABLE task_ids (cluster INTEGER PRIMARY KEY, record BLOB NOT NULL);
  CREATE TABLE policy_changes (version INTEGER PRIMARY KEY, record BLOB NOT NULL);
  CREATE TABLE settled_terms (block INTEGER, place INTEGER, record BLOB NOT NULL, PRIMARY KEY (block, place)) WITHOUT ROWID;
)";

enum PolicyKind { kPolicyRow, kMachinesRow, kDirectoryRow };

template <class Message>
Status put_record(Database& database, std::string_view sql, int64_t key, const Message& message) {
  return database.run(sql, {key, Blob{wire::encode(message)}});
}

template <class Message>
Status load_records(Database& database, std::string_view sql, store::Parameters parameters,
                    std::vector<Message>& into) {
  return database.query(sql, parameters, [&](const Row& row) -> Status {
    auto message = wire::decode<Message>(row.bytes(0));
    if (!message) return database.damaged(Message::kMessageName);
    into.push_back(*std::move(message));
    return {};
  });
}

using SettledTerms = std::map<int64_t, std::map<size_t, DependencyTerm>>;  // by block and place

Result<SettledTerms> load_settled_terms(Database& database) {
  SettledTerms settled;
  ALLOT_TRY(database.query("SELECT block, place, record FROM settled_terms", {}, [&](const Row& row) -> Status {
    auto term = wire::decode<DependencyTerm>(row.bytes(2));
    if (!term) return database.damaged(DependencyTerm::kMessageName);
    settled[row.integer(0)].emplace(row.integer(1), *std::move(term));
    return {};
  }));
  return settled;
}

Status load_blocks(Database& database, QueueImage& image) {
  ALLOT_ASSIGN(const SettledTerms settled, load_settled_terms(database));
  std::vector<int64_t> numbers;
  ALLOT_TRY(database.query("SELECT record FROM blocks ORDER BY id", {}, [&](const Row& row) -> Status {
    auto block = wire::decode<BlockRecord>(row.bytes(0));
    if (!block || block->procs.count < 1 || block->procs.step < 1) return database.damaged("a block of jobs");
    if (numbers.empty() || numbers.back() != block->cluster) numbers.push_back(block->cluster);
    image.blocks.emplace_back(row.bytes(0));
    const auto terms = settled.find(row_id({block->cluster, last_proc(block->procs)}));
    if (terms == settled.end()) return {};
    for (const auto& [place, term] : terms->second) {
      if (!block->dependencies || place >= block->dependencies->terms.size())
        return database.damaged(DependencyTerm::kMessageName);
      block->dependencies->terms[place] = term;
    }
    image.blocks.back() = wire::encode(*block);
    return {};
  }));
  for (const int64_t number : numbers) ALLOT_TRY(read_cluster(database, number, image.clusters, &image.failures));
  if (image.clusters.size() != numbers.size()) return database.damaged("the cluster of a job in the queue");
  return {};
}

Status write_state(Database& database, const Changes& changes) {
  constexpr std::string_view kPutPolicy = "INSERT OR REPLACE INTO policies VALUES (?, ?)";
  if (changes.counters) {
    ALLOT_TRY(database.run("INSERT OR REPLACE INTO singletons VALUES ('counters', ?)",
                           {Blob{wire::encode(*changes.counters)}}));
  }
  if (changes.policy) {
    ALLOT_TRY(put_record(database, kPutPolicy, kPolicyRow, *changes.policy));
    ALLOT_TRY(database.run("DELETE FROM policy_changes"));
  }
  for (const PolicyChange& change : changes.policy_changes)
    ALLOT_TRY(put_record(database, "INSERT INTO policy_changes VALUES (?, ?)", change.version, change));
  if (changes.machines) ALLOT_TRY(put_record(database, kPutPolicy, kMachinesRow, *changes.machines));
  if (changes.directory) ALLOT_TRY(put_record(database, kPutPolicy, kDirectoryRow, *changes.directory));
  for (const TaskIds& tasks : changes.task_ids)
    ALLOT_TRY(put_record(database, "INSERT OR REPLACE INTO task_ids VALUES (?, ?)", tasks.cluster, tasks));
  for (const Receipt& receipt : changes.receipts) {
    ALLOT_TRY(put_record(database, "INSERT OR REPLACE INTO receipts VALUES (?, ?)", receipt.cluster, receipt));
  }
  if (!changes.receipts.empty()) {
    ALLOT_TRY(database.run("DELETE FROM receipts WHERE cluster < ?", {changes.forget_receipts_below}));
  }
  return {};
}

Status write_queue(Database& database, const Changes& changes) {
  for (const ClusterRecord& cluster : changes.opened) {
    ALLOT_TRY(put_record(database, "INSERT OR REPLACE INTO clusters VALUES (?, ?)", cluster.number, cluster));
  }
  for (const RequeuedJobs& requeued : changes.requeued) ALLOT_TRY(take_from_history(database, requeued));
  for (const BlockChange& block : changes.blocks) {
    ALLOT_TRY(block.record.empty() ? database.run("DELETE FROM blocks WHERE id = ?", {row_id(block.last)})
                                   : database.run("INSERT OR REPLACE INTO blocks VALUES (?, ?)",
                                                  {row_id(block.last), Blob{block.record}}));
  }
  for (const auto& [block, place, term] : changes.terms) {
    ALLOT_TRY(term ? database.run("INSERT OR REPLACE INTO settled_terms VALUES (?, ?, ?)",
                                  {row_id(block), place, Blob{wire::encode(*term)}})
                   : database.run("DELETE FROM settled_terms WHERE block = ?", {row_id(block)}));
  }
  for (const FailedJobs& failed : changes.failures) {
    ALLOT_TRY(put_record(database, "INSERT INTO failures VALUES (?, ?)",
                         row_id({failed.cluster, last_proc(failed.procs)}), failed));
  }
  return {};
}

Status write_outboxes(Database& database, const Changes& changes) {
  for (const UsageRecord& record : changes.usage) {
    ALLOT_TRY(put_record(database, "INSERT INTO usage VALUES (?, ?)", record.serial, record));
  }
  if (changes.forget_usage_to > 0)
    ALLOT_TRY(database.run("DELETE FROM usage WHERE serial <= ?", {changes.forget_usage_to}));
  for (const LogEvent& event : changes.events) {
    ALLOT_TRY(put_record(database, "INSERT INTO events VALUES (?, ?)", event.serial, event));
  }
  for (const int64_t serial : changes.written_events) {
    ALLOT_TRY(database.run("DELETE FROM events WHERE serial = ?", {serial}));
  }
  return {};
}

}  // namespace

struct QueueStore::Tables {
  explicit Tables(Database opened) : database(std::move(opened)) {}

  // Built from the database at first, and again after a commit has failed.
  Result<HistoryIndex*> history() {
    if (!index) {
      auto built = std::make_unique<HistoryIndex>();
      ALLOT_TRY(update_history_index(database, *built));
      index = std::move(built);
    }
    return index.get();
  }

  Database database;
  std::unique_ptr<HistoryIndex> index;
};

QueueStore::QueueStore(std::unique_ptr<Tables> tables) : tables_(std::move(tables)) {}
QueueStore::QueueStore(QueueStore&& other) noexcept = default;
QueueStore& QueueStore::operator=(QueueStore&& other) noexcept = default;
QueueStore::~QueueStore() = default;

Result<QueueStore> QueueStore::open(const std::string& path, std::vector<std::string> signs, store::CommitLog* log) {
  ALLOT_ASSIGN(Database database, Database::open(path, {kFormat1, kFormat2}, std::move(signs), log));
  database.pad_log();
  return QueueStore(std::make_unique<Tables>(std::move(database)));
}

Result<QueueImage> QueueStore::load() {
  constexpr std::string_view kGetPolicy = "SELECT record FROM policies WHERE kind = ?";
  Database& database = tables_->database;
  std::vector<QueueCounters> counters;
  std::vector<Policy> policies;
  std::vector<MachineKinds> machines;
  std::vector<QueueDirectory> directories;
  QueueImage image;
  ALLOT_TRY(load_records(database, "SELECT record FROM singletons WHERE name = 'counters'", {}, counters));
  ALLOT_TRY(load_records(database, kGetPolicy, {kPolicyRow}, policies));
  ALLOT_TRY(load_records(database, "SELECT record FROM policy_changes ORDER BY version", {}, image.policy_changes));
  ALLOT_TRY(load_records(database, kGetPolicy, {kMachinesRow}, machines));
  ALLOT_TRY(load_records(database, kGetPolicy, {kDirectoryRow}, directories));
  ALLOT_TRY(load_records(database, "SELECT record FROM task_ids ORDER BY cluster", {}, image.task_ids));
  ALLOT_TRY(load_records(database, "SELECT record FROM receipts ORDER BY cluster", {}, image.receipts));
  ALLOT_TRY(load_records(database, "SELECT record FROM usage ORDER BY serial", {}, image.usage));
  ALLOT_TRY(load_records(database, "SELECT record FROM events ORDER BY serial", {}, image.unwritten_events));
  ALLOT_TRY(load_blocks(database, image));
  ALLOT_TRY(tables_->history());
  if (!counters.empty()) image.counters = counters.front();
  if (!policies.empty()) image.policy = std::move(policies.front());
  if (!machines.empty()) image.machines = std::move(machines.front());
  if (!directories.empty()) image.directory = std::move(directories.front());
  return image;
}

Status QueueStore::commit(const Changes& changes) {
  Database& database = tables_->database;
  if (changes.empty()) return {};
  ALLOT_ASSIGN(HistoryIndex* const history, tables_->history());
  Status committed = database.transaction([&]() -> Status {
    ALLOT_TRY(write_state(database, changes));
    ALLOT_TRY(write_queue(database, changes));
    ALLOT_TRY(write_history(database, *history, changes));
    return write_outboxes(database, changes);
  });
  if (!committed) tables_->index.reset();
  return committed;
}

HistoryPage QueueStore::read(const HistoryQuery& query) {
  HistoryPage page{.call = query.call};
  const Result<HistoryIndex*> history = tables_->history();
  if (const Status read = history ? read_history(tables_->database, **history, query, page) : history.error(); !read) {
    return {.call = query.call, .error = read.error().message};
  }
  return page;
}

Status QueueStore::probe() {
  constexpr int64_t kRoomBytes = 512 << 10;
  Database& database = tables_->database;
  ALLOT_TRY(database.transaction(
      [&] { return database.run("INSERT OR REPLACE INTO singletons VALUES ('probe', randomblob(?))", {kRoomBytes}); }));
  return database.transaction([&] { return database.run("DELETE FROM singletons WHERE name = 'probe'"); });
}

}  // namespace allot::submit
