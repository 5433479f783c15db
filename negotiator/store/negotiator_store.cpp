#include "negotiator/store/negotiator_store.h"

#include <algorithm>

#include "negotiator/store/limit_tables.h"
#include "schema/base/clock.h"
#include "schema/proto/negotiator_store.h"

namespace allot::negotiator {
namespace {

// Incarnations count seconds from here, which keeps them within 31 bits until 2093.
constexpr int64_t kFirstSecond = 1'767'225'600;
constexpr int64_t kLastSecond = kFirstSecond + 2'000'000'000;

}  // namespace

Result<store::Database> open_store(const std::string& path, std::vector<std::string> signs, store::CommitLog* log) {
  const store::Migrations steps{
      "CREATE TABLE rows (kind INTEGER NOT NULL, key BLOB NOT NULL, value BLOB NOT NULL,"
      " PRIMARY KEY (kind, key)) WITHOUT ROWID",
      "CREATE TABLE limit_changes (bytes_so_far INTEGER PRIMARY KEY, batch BLOB NOT NULL);"
      "CREATE TABLE limit_series (id INTEGER PRIMARY KEY, levels BLOB NOT NULL);"
      "CREATE TABLE limit_entries (series INTEGER NOT NULL, until INTEGER NOT NULL, entry BLOB NOT NULL,"
      " PRIMARY KEY (series, until)) WITHOUT ROWID"};
  return store::Database::open(path, steps, std::move(signs), log);
}

Result<uint64_t> begin_incarnation(store::Database& database, WallTime now) {
  ALLOT_ASSIGN(const auto bytes, database.query_bytes("SELECT value FROM rows WHERE kind = ?", {Table::incarnation}));
  const auto last = wire::decode<StoredIncarnation>(bytes.value_or(""));
  if (!last) return database.damaged("its count of starts cannot be read");
  // A clock that is wildly ahead would use up the numbers for good.
  const int64_t second = unix_seconds(now);
  const int64_t by_clock = second > kFirstSecond && second < kLastSecond ? second - kFirstSecond : 0;
  const StoredIncarnation next{std::max<uint64_t>(last->number + 1, by_clock)};
  ALLOT_TRY(write_rows(database, {{Table::incarnation, "", wire::encode(next)}}));
  return next.number;
}

Result<std::vector<StoredRow>> load_rows(store::Database& database) {
  std::vector<StoredRow> rows;
  ALLOT_TRY(
      database.query("SELECT kind, key, value FROM rows WHERE kind != ?", {Table::changes}, [&](const store::Row& row) {
        rows.push_back({static_cast<Table>(row.integer(0)), std::string(row.bytes(1)), std::string(row.bytes(2))});
        return Status{};
      }));
  return rows;
}

Status write_rows(store::Database& database, const std::vector<StoredRow>& rows) {
  return database.transaction([&]() -> Status {
    for (const StoredRow& row : rows) {
      if (row.table == Table::limit_changes) {
        ALLOT_TRY(append_limit_changes(database, row.value.value_or("")));
        continue;
      }
      const store::Blob key{row.key};
      ALLOT_TRY(row.value
                    ? database.run("REPLACE INTO rows VALUES (?, ?, ?)", {row.table, key, store::Blob{*row.value}})
                    : database.run("DELETE FROM rows WHERE kind = ? AND key = ?", {row.table, key}));
    }
    return {};
  });
}

Result<ChangeList> read_changes(store::Database& database, const ListChanges& query) {
  ChangeList list;
  ALLOT_TRY(database.query("SELECT value FROM rows WHERE kind = ? ORDER BY key DESC LIMIT ?",
                           {Table::changes, query.limit.value_or(-1)}, [&](const store::Row& row) -> Status {
                             auto change = wire::decode<Change>(row.bytes(0));
                             if (!change) return database.damaged("a recorded change cannot be read");
                             list.changes.push_back(*std::move(change));
                             return {};
                           }));
  std::reverse(list.changes.begin(), list.changes.end());
  return list;
}

}  // namespace allot::negotiator
