#include "schema/store/database.h"

#include <cerrno>
#include <filesystem>
#include <map>
#include <system_error>
#include <utility>
#include <vector>

#include <sqlite3.h>

#include "schema/posix/files.h"
#include "schema/proto/logged_commit.h"
#include "schema/store/state_file.h"

namespace allot::store {
namespace {

constexpr int64_t kApplicationId = 0x416c6c74;  // "Allt"
constexpr int kBusyTimeoutMillis = 10'000;

using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

// An empty view may have no address, which SQLite would take for NULL.
const char* address_of(std::string_view bytes) {
  return bytes.empty() ? "" : bytes.data();
}

struct Binder {
  sqlite3_stmt* statement;
  int index;

  int operator()(std::monostate) const { return sqlite3_bind_null(statement, index); }
  int operator()(int64_t number) const { return sqlite3_bind_int64(statement, index, number); }
  int operator()(double real) const { return sqlite3_bind_double(statement, index, real); }
  int operator()(std::string_view text) const {
    return sqlite3_bind_text64(statement, index, address_of(text), text.size(), SQLITE_STATIC, SQLITE_UTF8);
  }
  int operator()(Blob blob) const {
    return sqlite3_bind_blob64(statement, index, address_of(blob.bytes), blob.bytes.size(), SQLITE_STATIC);
  }
};

struct ValueLogger {
  LoggedValue operator()(std::monostate) const { return {}; }
  LoggedValue operator()(int64_t number) const { return {.integer = number}; }
  LoggedValue operator()(double real) const { return {.real = real}; }
  LoggedValue operator()(std::string_view text) const { return {.text = std::string(text)}; }
  LoggedValue operator()(Blob blob) const { return {.blob = std::string(blob.bytes)}; }
};

Parameter as_parameter(const LoggedValue& value) {
  if (value.integer) return *value.integer;
  if (value.real) return *value.real;
  if (value.text) return *value.text;
  if (value.blob) return Blob{*value.blob};
  return nullptr;
}

constexpr std::string_view kWriterPragmas =
    "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA temp_store=MEMORY; PRAGMA journal_size_limit=67108864";

uintmax_t size_of_file(const std::string& path) {
  std::error_code failed;
  const uintmax_t size = std::filesystem::file_size(path, failed);
  return failed ? 0 : size;
}

// What SQLite would not notice. It takes an empty file for a new database, and deletes the log that it finds beside
// one.
Status check_database_size(const StateFile& file) {
  constexpr uintmax_t kPageBytes = 4096;
  const uintmax_t size = size_of_file(file.path());
  const bool has_log = size_of_file(file.path() + "-wal") > 0;
  if (size < kPageBytes && (has_log || file.is_expected())) {
    return file.damaged(posix::exists(file.path()) ? fmt::format("it has been cut to {} bytes", size)
                                                   : "it is missing");
  }
  if (size > kPageBytes && size % kPageBytes != 0 && !has_log) return file.damaged("it ends in the middle of a page");
  return {};
}

}  // namespace

bool Row::is_null(int column) const {
  return sqlite3_column_type(statement_, column) == SQLITE_NULL;
}

int64_t Row::integer(int column) const {
  return sqlite3_column_int64(statement_, column);
}

double Row::real(int column) const {
  return sqlite3_column_double(statement_, column);
}

std::string_view Row::bytes(int column) const {
  const auto* start = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  if (start == nullptr) return {};
  return {start, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

struct Database::State {
  std::string path;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection{nullptr, sqlite3_close};
  // A statement leaves while it runs, so that a callback may run the same one.
  std::multimap<std::string, Statement, std::less<>> idle_statements;
  CommitLog* log = nullptr;
  std::optional<LoggedCommit> recording;  // while a transaction's work runs, if there is a log

  static Result<std::unique_ptr<State>> connect(const std::string& path, int flags) {
    auto state = std::make_unique<State>();
    state->path = path;
    sqlite3* opened = nullptr;
    const int code = sqlite3_open_v2(path.c_str(), &opened, flags | SQLITE_OPEN_NOMUTEX, nullptr);
    state->connection.reset(opened);
    if (code != SQLITE_OK) return state->last_error();
    sqlite3_busy_timeout(opened, kBusyTimeoutMillis);
    return state;
  }

  Error last_error() const {
    const int code = sqlite3_errcode(connection.get());
    const int cause = code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? sqlite3_system_errno(connection.get()) : 0;
    const std::string_view words = sqlite3_errmsg(connection.get());
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) return StateFile(path).damaged(words);
    if (code == SQLITE_FULL || cause == ENOSPC || cause == EDQUOT) {
      return {fmt::format("the disk that holds {} is full", path), true};
    }
    const bool may_pass = code == SQLITE_BUSY || code == SQLITE_IOERR;
    if (cause == 0) return {fmt::format("{}: {}", path, words), may_pass};
    return {fmt::format("{}: {}: {}", path, words, std::generic_category().message(cause)), may_pass};
  }

  Status run_script(std::string_view sql) {
    if (sqlite3_exec(connection.get(), std::string(sql).c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) {
      return last_error();
    }
    if (recording) recording->statements.push_back({.sql = std::string(sql), .is_script = true});
    return {};
  }

  void record(std::string_view sql, std::span<const Parameter> parameters) {
    LoggedStatement& logged = recording->statements.emplace_back(LoggedStatement{std::string(sql)});
    for (const Parameter& parameter : parameters) logged.values.push_back(std::visit(ValueLogger{}, parameter.value));
  }

  Status step_through(sqlite3_stmt* statement, std::span<const Parameter> parameters,
                      const std::function<bool(const Row&)>& on_row) const {
    ALLOT_INVARIANT(sqlite3_bind_parameter_count(statement) == static_cast<int>(parameters.size()));
    int index = 0;
    for (const Parameter& parameter : parameters) {
      if (std::visit(Binder{statement, ++index}, parameter.value) != SQLITE_OK) return last_error();
    }
    int code = sqlite3_step(statement);
    while (code == SQLITE_ROW && on_row(Row(statement))) code = sqlite3_step(statement);
    if (code != SQLITE_ROW && code != SQLITE_DONE) return last_error();
    return {};
  }

  void checkpoint_on_close(bool wanted) const {
    sqlite3_db_config(connection.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, wanted ? 0 : 1, nullptr);
  }
};

namespace {

// Only reads.
Result<int64_t> checked_format(Database& database, int64_t newest) {
  ALLOT_ASSIGN(const auto application, database.query_integer("PRAGMA application_id"));
  ALLOT_ASSIGN(const auto format, database.query_integer("PRAGMA user_version"));
  if (application == kApplicationId && format > newest) {
    return fail(
        "{} has format {}, and this release of Allot ({}) reads formats up to {}. It has been left as it is. Install "
        "the newer release again, or restore a backup made before the upgrade",
        database.path(), *format, ALLOT_VERSION, newest);
  }
  ALLOT_ASSIGN(const auto tables,
               database.query_integer("SELECT count(*) FROM sqlite_schema WHERE name != ?", {CommitLog::kTable}));
  const bool is_new = tables == 0 && format == 0;
  if (!is_new && (application != kApplicationId || format < 1)) return database.damaged("it is not Allot's database");
  ALLOT_ASSIGN(const auto verdict, database.query_bytes("PRAGMA quick_check(1)"));
  if (verdict != "ok") {
    const std::string words = verdict.value_or("it cannot be checked");
    return database.damaged(words.substr(words.rfind('\n') + 1));
  }
  return format.value_or(0);
}

}  // namespace

Database::Database(std::unique_ptr<State> state) : state_(std::move(state)) {}
Database::Database(Database&&) noexcept = default;
Database& Database::operator=(Database&&) noexcept = default;
Database::~Database() = default;

Result<Database> Database::open(const std::string& path, const Migrations& migrations, std::vector<std::string> signs,
                                CommitLog* log) {
  const StateFile file(path, std::move(signs));
  const bool on_disk = path != ":memory:";
  if (on_disk) ALLOT_TRY(check_database_size(file));
  ALLOT_ASSIGN(auto connected, State::connect(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE));
  State& state = *connected;
  Database database(std::move(connected));
  const auto newest = static_cast<int64_t>(migrations.size());

  state.checkpoint_on_close(false);
  ALLOT_ASSIGN(const int64_t format, checked_format(database, newest));
  if (format == 0 && on_disk && log == nullptr && file.is_expected()) return file.damaged("it holds no tables");
  state.checkpoint_on_close(true);

  ALLOT_TRY(state.run_script(kWriterPragmas));
  if (log == nullptr) ALLOT_TRY(state.run_script(fmt::format("DROP TABLE IF EXISTS {}", CommitLog::kTable)));
  state.log = log;
  const auto migrate = [&]() -> Status {
    for (int64_t step = format; step < newest; ++step) ALLOT_TRY(state.run_script(migrations[step]));
    return state.run_script(fmt::format("PRAGMA application_id={}; PRAGMA user_version={}", kApplicationId, newest));
  };
  if (format != newest) ALLOT_TRY(database.transaction(migrate));
  if (on_disk) file.accept();
  return database;
}

Result<Database> Database::open_copy(const std::string& path) {
  ALLOT_ASSIGN(auto connected, State::connect(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE));
  ALLOT_TRY(connected->run_script(kWriterPragmas));
  return Database(std::move(connected));
}

Status Database::replay(std::string_view commit) {
  const auto logged = wire::decode<LoggedCommit>(commit);
  if (!logged) return fail("a commit in the log of {} cannot be read", path());
  for (const LoggedStatement& statement : logged->statements) {
    std::vector<Parameter> parameters;
    parameters.reserve(statement.values.size());
    for (const LoggedValue& value : statement.values) parameters.push_back(as_parameter(value));
    ALLOT_TRY(statement.is_script ? state_->run_script(statement.sql)
                                  : execute(statement.sql, parameters, [](const Row&) { return true; }));
  }
  return {};
}

void Database::pad_log() {
  // A little over the thousand pages at which SQLite starts the log again. It takes zeros for the log's end.
  constexpr sqlite3_int64 kWorkingBytes = 4'300'000;
  const std::vector<char> zeros(size_t{64} << 10);
  sqlite3_file* log = nullptr;
  sqlite3_int64 size = 0;
  if (!query_integer("PRAGMA user_version")) return;
  sqlite3_file_control(state_->connection.get(), "main", SQLITE_FCNTL_JOURNAL_POINTER, static_cast<void*>(&log));
  if (log == nullptr || log->pMethods == nullptr || log->pMethods->xFileSize(log, &size) != SQLITE_OK) return;
  for (sqlite3_int64 end = size; end < kWorkingBytes; end += std::ssize(zeros)) {
    if (log->pMethods->xWrite(log, zeros.data(), static_cast<int>(zeros.size()), end) == SQLITE_OK) continue;
    log->pMethods->xTruncate(log, size);
    return;
  }
  log->pMethods->xSync(log, SQLITE_SYNC_NORMAL);
}

Result<Database> Database::open_reader(const std::string& path) {
  ALLOT_ASSIGN(auto connected, State::connect(path, SQLITE_OPEN_READONLY));
  return Database(std::move(connected));
}

Status Database::query_while(std::string_view sql, Parameters parameters,
                             const std::function<bool(const Row&)>& on_row) {
  return execute(sql, {parameters.begin(), parameters.size()}, on_row);
}

Status Database::execute(std::string_view sql, std::span<const Parameter> parameters,
                         const std::function<bool(const Row&)>& on_row) {
  auto kept = state_->idle_statements.find(sql);
  if (kept == state_->idle_statements.end()) {
    sqlite3_stmt* prepared = nullptr;
    if (sqlite3_prepare_v3(state_->connection.get(), sql.data(), static_cast<int>(sql.size()),
                           SQLITE_PREPARE_PERSISTENT, &prepared, nullptr) != SQLITE_OK) {
      return state_->last_error();
    }
    kept = state_->idle_statements.emplace(sql, Statement(prepared, sqlite3_finalize));
  }
  const bool is_logged = state_->log != nullptr && sqlite3_stmt_readonly(kept->second.get()) == 0;
  if (is_logged && sqlite3_get_autocommit(state_->connection.get()) != 0 && !sql.starts_with("BEGIN"))
    return transaction([&] { return execute(sql, parameters, on_row); });
  auto running = state_->idle_statements.extract(kept);
  Status outcome = state_->step_through(running.mapped().get(), parameters, on_row);
  sqlite3_reset(running.mapped().get());
  sqlite3_clear_bindings(running.mapped().get());
  state_->idle_statements.insert(std::move(running));
  if (is_logged && outcome && state_->recording) state_->record(sql, parameters);
  return outcome;
}

Status Database::run(std::string_view sql, Parameters parameters) {
  return query_while(sql, parameters, [](const Row&) { return true; });
}

Status Database::query(std::string_view sql, Parameters parameters, const std::function<Status(const Row&)>& on_row) {
  Status last;
  ALLOT_TRY(query_while(sql, parameters, [&](const Row& row) {
    last = on_row(row);
    return last.has_value();
  }));
  return last;
}

Result<std::optional<int64_t>> Database::query_integer(std::string_view sql, Parameters parameters) {
  std::optional<int64_t> value;
  ALLOT_TRY(query_while(sql, parameters, [&](const Row& row) {
    if (!row.is_null(0)) value = row.integer(0);
    return false;
  }));
  return value;
}

Result<std::optional<std::string>> Database::query_bytes(std::string_view sql, Parameters parameters) {
  std::optional<std::string> value;
  ALLOT_TRY(query_while(sql, parameters, [&](const Row& row) {
    if (!row.is_null(0)) value = row.bytes(0);
    return false;
  }));
  return value;
}

Status Database::transaction(const std::function<Status()>& work) {
  const auto in_transaction = [this] { return sqlite3_get_autocommit(state_->connection.get()) == 0; };
  if (in_transaction()) return work();
  const bool only_reads = sqlite3_db_readonly(state_->connection.get(), "main") == 1;
  ALLOT_TRY(run(only_reads ? "BEGIN" : "BEGIN IMMEDIATE"));
  bool logged = false;
  Status outcome = state_->log == nullptr ? work() : run_and_log(work, logged);
  if (outcome) outcome = run("COMMIT");
  if (logged) state_->log->on_committed(outcome);
  // Some errors roll back by themselves.
  if (!outcome && in_transaction()) ALLOT_TRY(run("ROLLBACK"));
  return outcome;
}

Status Database::run_and_log(const std::function<Status()>& work, bool& logged) {
  state_->recording.emplace();
  Status worked = work();
  const LoggedCommit commit = *std::exchange(state_->recording, std::nullopt);
  if (!worked || commit.statements.empty()) return worked;
  ALLOT_TRY(state_->log->append(*this, wire::encode(commit)));
  logged = true;
  return {};
}

Status Database::back_up(const std::string& path) {
  ALLOT_ASSIGN(const auto application, query_integer("PRAGMA application_id"));
  ALLOT_ASSIGN(const auto is_copy, query_integer("SELECT 1 FROM sqlite_schema WHERE name = ?", {CommitLog::kTable}));
  if (application != kApplicationId && !is_copy) return damaged("it is empty, or not Allot's database");
  ALLOT_ASSIGN(const auto copy, State::connect(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE));
  sqlite3_backup* backup = sqlite3_backup_init(copy->connection.get(), "main", state_->connection.get(), "main");
  if (backup == nullptr) return copy->last_error();
  // One step holds one read transaction, which in WAL mode stops no writer.
  const int code = sqlite3_backup_step(backup, -1);
  sqlite3_backup_finish(backup);
  if (code != SQLITE_DONE) return fail("cannot copy {} to {}: {}", state_->path, path, sqlite3_errstr(code));
  return {};
}

Error Database::damaged(std::string_view what) const {
  return StateFile(state_->path).damaged(what);
}

const std::string& Database::path() const {
  return state_->path;
}

}  // namespace allot::store
