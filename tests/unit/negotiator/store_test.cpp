#include <doctest/doctest.h>

#include "negotiator/store/negotiator_store.h"
#include "schema/base/clock.h"

namespace allot::negotiator {
namespace {

TEST_CASE("rows are replaced and deleted by key, and changes are read apart from them") {
  store::Database database = open_store(":memory:").value();
  REQUIRE(
      write_rows(database, {{Table::machines, "n1", "old"}, {Table::machines, "n2", ""}, {Table::accounts, "", "all"}})
          .has_value());
  REQUIRE(write_rows(database, {{Table::machines, "n1", "new"}, {Table::accounts, "", std::nullopt}}).has_value());
  for (const char* key : {"1", "2", "3"})
    REQUIRE(write_rows(database, {{Table::changes, key, wire::encode(Change{.command = key})}}).has_value());

  const std::vector<StoredRow> rows = load_rows(database).value();
  REQUIRE(rows.size() == 2);
  CHECK(rows[0].value == "new");
  const ChangeList latest = read_changes(database, {2}).value();
  REQUIRE(latest.changes.size() == 2);
  CHECK(latest.changes[0].command == "2");
}

TEST_CASE("incarnations grow though the clock goes back, and though the database is an old copy") {
  const WallTime now = from_unix_seconds(1'800'000'000);
  store::Database database = open_store(":memory:").value();
  const uint64_t first = begin_incarnation(database, now).value();
  const uint64_t second = begin_incarnation(database, WallTime{}).value();
  CHECK(second > first);
  store::Database restored = open_store(":memory:").value();
  CHECK(begin_incarnation(restored, now + Seconds{60}).value() > second);
}

}  // namespace
}  // namespace allot::negotiator
