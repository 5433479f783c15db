// One SQLite database, in WAL mode with every commit synced.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "schema/base/result.h"

struct sqlite3_stmt;

namespace allot::store {

struct Blob {
  std::string_view bytes;
};

// The value of a '?'. It only refers to text and bytes.
struct Parameter {
  Parameter(std::nullptr_t) {}
  template <class Number>
  requires std::is_integral_v<Number> || std::is_enum_v<Number> Parameter(Number number)
      : value(static_cast<int64_t>(number)) {}
  Parameter(double real) : value(real) {}
  Parameter(const char* text) : value(std::string_view(text)) {}
  Parameter(std::string_view text) : value(text) {}
  Parameter(const std::string& text) : value(std::string_view(text)) {}
  Parameter(Blob blob) : value(blob) {}

  std::variant<std::monostate, int64_t, double, std::string_view, Blob> value;
};
using Parameters = std::initializer_list<Parameter>;

// Columns count from 0. Valid only inside the callback.
class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
  bool is_null(int column) const;
  int64_t integer(int column) const;
  double real(int column) const;
  // Of a text or a blob.
  std::string_view bytes(int column) const;

 private:
  sqlite3_stmt* statement_;
};

// Step N is the SQL that takes format N to N + 1, and an empty database has format 0. A released step never changes.
using Migrations = std::vector<std::string_view>;

class Database;

// Takes each commit of a database before the database itself does, so the file never holds more than the log.
class CommitLog {
 public:
  // The table in which a log keeps its place. A database that is opened with no log loses it.
  static constexpr std::string_view kTable = "log_position";

  virtual ~CommitLog() = default;
  // Runs inside the transaction, which an error rolls back. What it writes to the database is not logged.
  virtual Status append(Database& database, std::string_view commit) = 0;
  // How the database's own commit went, after an append that succeeded.
  virtual void on_committed(const Status& outcome) = 0;
};

// One thread uses it at a time. Statements are prepared once and kept. A full disk is an error that a retry may help.
class Database {
 public:
  // Creates or upgrades it in one transaction; the path may be ":memory:". One that is damaged, lost or of a newer
  // format is left untouched, and the error says what to do. `signs` are as for a StateFile.
  // With a `log`, every statement must do the same when it is run again on a copy.
  static Result<Database> open(const std::string& path, const Migrations& migrations,
                               std::vector<std::string> signs = {}, CommitLog* log = nullptr);
  // Opens or creates a file of any format as it is, to replay() another's commits on it.
  static Result<Database> open_copy(const std::string& path);
  // A second, read-only connection to a file that is open. It sees what is committed and never waits for the writer.
  static Result<Database> open_reader(const std::string& path);

  Database(Database&&) noexcept;
  Database& operator=(Database&&) noexcept;
  ~Database();

  // One statement.
  Status run(std::string_view sql, Parameters parameters = {});
  // Calls `on_row` for each row until it returns an error.
  Status query(std::string_view sql, Parameters parameters, const std::function<Status(const Row&)>& on_row);
  // The same, until it returns false.
  Status query_while(std::string_view sql, Parameters parameters, const std::function<bool(const Row&)>& on_row);
  // The first column of the first row. Absent if there is none, or it is NULL.
  Result<std::optional<int64_t>> query_integer(std::string_view sql, Parameters parameters = {});
  Result<std::optional<std::string>> query_bytes(std::string_view sql, Parameters parameters = {});

  // Commits all that `work` does, or none of it. Inside another transaction it is a part of that one.
  Status transaction(const std::function<Status()>& work);
  // Does again, inside a transaction, what a CommitLog was given.
  Status replay(std::string_view commit);
  // Fills the write-ahead log out to its working size, if there is room. A commit that need not grow the file syncs
  // only its own pages, and not the file system's journal too.
  void pad_log();
  // Copies one committed state to a new file, while other connections go on writing.
  Status back_up(const std::string& path);

  // The error for a row that cannot be decoded: it names the file and says what to do.
  Error damaged(std::string_view what) const;
  const std::string& path() const;

 private:
  struct State;
  explicit Database(std::unique_ptr<State> state);
  Status execute(std::string_view sql, std::span<const Parameter> parameters,
                 const std::function<bool(const Row&)>& on_row);
  Status run_and_log(const std::function<Status()>& work, bool& logged);

  std::unique_ptr<State> state_;
};

}  // namespace allot::store
