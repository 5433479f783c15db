#include "negotiator/store/committer.h"
#include "tests/unit/platform/fixtures.h"

namespace allot {
namespace {

constexpr std::string_view kFirstStep = "CREATE TABLE numbers (n INTEGER PRIMARY KEY)";
constexpr std::string_view kSecondStep = "ALTER TABLE numbers ADD COLUMN note TEXT DEFAULT 'old'";

struct StoreFixture {
  store::Database open() const { return store::Database::open(path, {kFirstStep}).value(); }
  static int64_t rows_of(store::Database& database) {
    return database.query_integer("SELECT count(*) FROM numbers").value().value_or(-1);
  }

  TemporaryFolder folder;
  std::string path = folder.path + "/test.db";
};

}  // namespace

TEST_CASE_FIXTURE(StoreFixture, "an older database is upgraded, and a newer one is refused untouched") {
  REQUIRE(open().run("INSERT INTO numbers VALUES (?)", {1}));
  CHECK_FALSE(store::Database::open(path, {kFirstStep, kSecondStep, "NONSENSE"}));
  CHECK(
      store::Database::open(path, {kFirstStep, kSecondStep}).value().query_bytes("SELECT note FROM numbers").value() ==
      "old");
  const std::string before = posix::read_file(path).value();
  CHECK(fails_with(store::Database::open(path, {kFirstStep}), "newer"));
  CHECK((posix::read_file(path).value() == before));
}

TEST_CASE_FIXTURE(StoreFixture, "a damaged database is refused untouched") {
  REQUIRE(open().run("INSERT INTO numbers VALUES (1)"));
  const std::string whole = posix::read_file(path).value();
  for (const std::string& damaged : {std::string(whole.size(), 'x'), whole.substr(0, whole.size() / 2),
                                     whole.substr(0, whole.size() / 2) + std::string(whole.size() / 2, '\xff')}) {
    REQUIRE(posix::write_file_atomically(path, damaged));
    CHECK(fails_with(store::Database::open(path, {kFirstStep}), "damaged"));
    CHECK((posix::read_file(path).value() == damaged));
  }
}

TEST_CASE_FIXTURE(StoreFixture, "a database that is cut anywhere, or missing, is refused until its loss is accepted") {
  REQUIRE(open().run("INSERT INTO numbers VALUES (1)"));
  const std::string whole = posix::read_file(path).value();
  for (const size_t size : {size_t{0}, size_t{1}, size_t{100}, size_t{4096}, whole.size() - 1}) {
    REQUIRE(posix::write_file_atomically(path, whole.substr(0, size)));
    CHECK(fails_with(store::Database::open(path, {kFirstStep}), "damaged"));
    CHECK(posix::read_file(path).value().size() == size);
  }
  REQUIRE(posix::remove_tree(path));
  CHECK(fails_with(store::Database::open(path, {kFirstStep}), "missing"));
  CHECK_FALSE(posix::exists(path));
  REQUIRE(posix::write_file_atomically(path + ".start-empty", ""));
  CHECK(open().query_integer("SELECT count(*) FROM numbers").value() == 0);
  REQUIRE(posix::remove_tree(path));
  CHECK(fails_with(store::Database::open(path, {kFirstStep}), "missing"));
}

TEST_CASE_FIXTURE(StoreFixture, "a log whose database is empty or missing is refused, and kept") {
  store::Database database = open();
  REQUIRE(database.run("INSERT INTO numbers VALUES (1)"));
  const std::string log = posix::read_file(path + "-wal").value();
  const std::string lost = folder.path + "/lost.db";
  REQUIRE(posix::write_file_atomically(lost + "-wal", log));
  CHECK(fails_with(store::Database::open(lost, {kFirstStep}), "missing"));
  REQUIRE(posix::write_file_atomically(lost, ""));
  CHECK(fails_with(store::Database::open(lost, {kFirstStep}), "0 bytes"));
  CHECK((posix::read_file(lost + "-wal").value() == log));
}

TEST_CASE_FIXTURE(StoreFixture, "a database that was begun and never finished is new, unless a later file says not") {
  const std::string header = [&] {
    const store::Database database = open();
    return posix::read_file(path).value();
  }();
  for (const std::string& begun : {std::string(), header}) {
    const std::string other = fmt::format("{}/{}.db", folder.path, begun.size());
    REQUIRE(posix::write_file_atomically(other, begun));
    CHECK(fails_with(store::Database::open(other, {kFirstStep}, {path}), "damaged"));
    CHECK(store::Database::open(other, {kFirstStep}, {folder.path + "/absent"}));
  }
}

TEST_CASE_FIXTURE(StoreFixture, "a padded log does not grow with a commit, and gives back every row after a crash") {
  store::Database database = open();
  REQUIRE(database.run("INSERT INTO numbers VALUES (1)"));
  database.pad_log();
  const size_t padded = posix::read_file(path + "-wal").value().size();
  REQUIRE(database.run("INSERT INTO numbers VALUES (2)"));
  CHECK(posix::read_file(path + "-wal").value().size() == padded);

  const std::string crashed = folder.path + "/crashed.db";
  for (const char* part : {"", "-wal"})
    REQUIRE(posix::write_file_atomically(crashed + part, posix::read_file(path + part).value()));
  store::Database recovered = store::Database::open(crashed, {kFirstStep}).value();
  recovered.pad_log();
  CHECK(rows_of(recovered) == 2);
}

TEST_CASE_FIXTURE(StoreFixture, "a backup holds what is committed, and nothing of an open transaction") {
  store::Database database = open();
  REQUIRE(database.run("INSERT INTO numbers VALUES (1)"));
  REQUIRE(database.transaction([&]() -> Status {
    ALLOT_TRY(database.run("INSERT INTO numbers VALUES (2)"));
    return store::Database::open_reader(path).value().back_up(folder.path + "/copy.db");
  }));
  store::Database copy = store::Database::open(folder.path + "/copy.db", {kFirstStep}).value();
  CHECK(rows_of(copy) == 1);
  CHECK(rows_of(database) == 2);
}

TEST_CASE_FIXTURE(StoreFixture, "a failed write takes with it those queued behind it, and later ones succeed") {
  net::EventLoop loop;
  store::Database database = open();
  std::string outcomes;
  {
    store::Committer committer(database, [&](std::function<void()> task) { loop.post(std::move(task)); });
    const auto insert = [&](int number) {
      committer.write([number](store::Database& open) { return open.run("INSERT INTO numbers VALUES (?)", {number}); },
                      [&](const Status& status) { outcomes += status ? '+' : '-'; });
    };
    for (const std::vector<int>& batch : {std::vector{1}, {1, 2}, {3}}) {
      for (const int number : batch) insert(number);
      run_until(loop, [&] { return committer.idle(); });
    }
  }
  CHECK(outcomes == "+--+");
  CHECK(rows_of(database) == 2);
}

}  // namespace allot
