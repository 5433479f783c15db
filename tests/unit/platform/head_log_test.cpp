// The log of a database, between heads, on an etcd in memory that loses requests and answers.
#include <map>
#include <mutex>
#include <random>

#include "schema/head/kept_files.h"
#include "schema/head/log_appender.h"
#include "schema/head/log_follower.h"
#include "tests/unit/platform/fixtures.h"

namespace allot::head {
namespace {

struct StoredKeys {
  std::mutex mutex;
  std::map<std::string, KeyValue> keys;
  int64_t revision = 0;
  std::minstd_rand chance;
  bool flaky = false;
  bool full = false;
  std::vector<Transaction> delayed;

  bool apply(const Transaction& step) {
    for (const auto& [key, created] : step.if_created) {
      if ((keys.contains(key) ? keys[key].created : 0) != created) return false;
    }
    for (const auto& [key, value] : step.if_value) {
      if (!keys.contains(key) || keys[key].value != value) return false;
    }
    ++revision;
    for (const KeyRange& range : step.erase) keys.erase(keys.lower_bound(range.first), keys.lower_bound(range.end));
    for (const KeyValue& put : step.put) {
      ALLOT_INVARIANT(put.value.size() < 1'500'000);
      keys.try_emplace(put.key, KeyValue{put.key, "", revision}).first->second.value = put.value;
    }
    return true;
  }
};

class EtcdInMemory final : public Etcd {
 public:
  explicit EtcdInMemory(StoredKeys& stored, bool may_fail = false) : stored_(stored), may_fail_(may_fail) {}

  Result<std::vector<KeyValue>> read(const KeyRange& range, int64_t limit) override {
    const std::lock_guard lock(stored_.mutex);
    std::vector<KeyValue> found;
    for (auto at = stored_.keys.lower_bound(range.first); at != stored_.keys.lower_bound(range.end); ++at) {
      if (limit == 0 || std::ssize(found) < limit) found.push_back(at->second);
    }
    return found;
  }

  Result<bool> commit(const Transaction& step) override {
    const std::lock_guard lock(stored_.mutex);
    if (stored_.full) return Error{"mvcc: database space exceeded", true};
    const auto luck = may_fail_ && stored_.flaky ? stored_.chance() % 30 : 30;
    if (luck == 0) stored_.delayed.push_back(step);
    if (luck == 1) stored_.apply(step);
    if (luck <= 1) return Error{"it does not answer", true};
    if (luck == 2) std::erase_if(stored_.delayed, [this](const Transaction& late) { return stored_.apply(late); });
    return stored_.apply(step);
  }

  Status compact() override { return {}; }
  Result<int64_t> grant_lease(Seconds) override { return fail("it has no leases"); }
  Result<bool> renew_lease(int64_t) override { return false; }
  Status revoke_lease(int64_t) override { return {}; }

 private:
  StoredKeys& stored_;
  bool may_fail_;
};

// It believes in itself until it is told otherwise, as a head does that was frozen.
struct TrustingTerm final : Term {
  int64_t number() const override { return won; }
  bool holds() const override { return abandoned.empty(); }
  void abandon(std::string_view why) override { abandoned = why; }
  void set_writing(bool) override {}

  int64_t won = 0;
  std::string abandoned;
};

const store::Migrations kOneTable{"CREATE TABLE items (id INTEGER PRIMARY KEY, size REAL, name TEXT, bytes BLOB)"};

struct ActiveHead {
  ActiveHead(StoredKeys& stored, const std::string& path, const store::Migrations& steps = kOneTable) {
    EtcdInMemory etcd(stored);
    etcd.commit({.put = {{kActiveKey}}, .erase = {keys_beneath("heads")}}).value();
    term.won = etcd.read(keys_beneath("heads"), 0).value().at(0).created;
    const LogPosition tip = LogFollower(etcd, "queue", path).catch_up(true).value();
    log.emplace(term, std::make_unique<EtcdInMemory>(stored, true), std::make_unique<EtcdInMemory>(stored), "queue",
                path, tip, 20'000);
    database.emplace(store::Database::open(path, steps, {}, &*log).value());
  }

  Status put(int64_t id, std::string_view bytes) {
    return database->run("REPLACE INTO items (id, size, name, bytes) VALUES (?, ?, ?, ?)",
                         {id, 0.5, nullptr, store::Blob{bytes}});
  }

  std::map<int64_t, std::string> items() {
    std::map<int64_t, std::string> all;
    database
        ->query_while("SELECT id, bytes FROM items WHERE size = 0.5 AND name IS NULL", {},
                      [&](const store::Row& row) { return all.emplace(row.integer(0), row.bytes(1)).second; })
        .value();
    return all;
  }

  TrustingTerm term;
  std::optional<LogAppender> log;
  std::optional<store::Database> database;
};

Result<LogPosition> follow_once(StoredKeys& stored, const std::string& path, bool may_begin = false) {
  EtcdInMemory etcd(stored);
  return LogFollower(etcd, "queue", path).catch_up(may_begin);
}

TEST_CASE("each head has just what was acknowledged, through lost requests, lost disks and snapshots") {
  for (unsigned seed = 1; seed <= 3; ++seed) {
    CAPTURE(seed);
    const TemporaryFolder folder;
    StoredKeys stored;
    stored.chance.seed(seed);
    stored.flaky = true;
    std::minstd_rand chance(seed);
    std::map<int64_t, std::string> acknowledged;
    std::unique_ptr<ActiveHead> last;
    for (int round = 0; round < 9; ++round) {
      const std::string path = fmt::format("{}/{}.db", folder.path, round % 3);
      if (round > 0 && chance() % 3 == 0) remove_database(path);
      auto head = std::make_unique<ActiveHead>(stored, path);
      if (last) {
        CHECK(fails_with(last->put(99, "stale"), "another head has taken over"));
        CHECK_FALSE(last->items().contains(99));
      }
      REQUIRE((head->items() == acknowledged));
      for (int count = 0; count < 10; ++count) {
        std::string bytes(chance() % 25 == 0 ? 3 * kPartBytes / 2 : chance() % 6000, 'x');
        for (size_t at = 0; at < std::min<size_t>(bytes.size(), 6000); ++at) bytes[at] = static_cast<char>(chance());
        const auto id = static_cast<int64_t>(chance() % 8);
        REQUIRE(head->put(id, bytes));
        acknowledged[id] = bytes;
      }
      last = std::move(head);
    }
    // Snapshots are taken on another thread.
    const auto is_whole = [&] { return EtcdInMemory(stored).get(LogKeys{"queue"}.entry(2)).value().has_value(); };
    for (int count = 0; count < 20'000 && is_whole(); ++count)
      last->put(0, acknowledged[0] = std::string(6000, 'x')).value();
    CHECK_FALSE(is_whole());
    CHECK((ActiveHead(stored, folder.path + "/new.db").items() == acknowledged));
  }
}

TEST_CASE("a commit that fails, or that a full etcd refuses, is in no copy and ends no term") {
  const TemporaryFolder folder;
  StoredKeys stored;
  ActiveHead first(stored, folder.path + "/first.db");
  CHECK_FALSE(first.database->transaction([&]() -> Status {
    ALLOT_TRY(first.put(1, "undone"));
    return fail("no");
  }));
  stored.full = true;
  CHECK(fails_with(first.put(2, "refused"), "space exceeded"));
  stored.full = false;
  REQUIRE(first.put(3, ""));
  CHECK(first.term.abandoned.empty());
  CHECK(first.items().size() == 1);
  CHECK((ActiveHead(stored, folder.path + "/second.db").items() == first.items()));
}

TEST_CASE("a migration reaches every copy, and a release that lacks it refuses the copy") {
  const TemporaryFolder folder;
  StoredKeys stored;
  const std::string old_path = folder.path + "/old.db";
  REQUIRE(ActiveHead(stored, old_path).put(1, "one"));
  const store::Migrations newer{kOneTable[0], "ALTER TABLE items ADD COLUMN more TEXT"};
  REQUIRE(ActiveHead(stored, folder.path + "/new.db", newer).database->run("UPDATE items SET more = 'x'"));
  REQUIRE(follow_once(stored, old_path));
  CHECK(fails_with(store::Database::open(old_path, kOneTable), "has format 2"));
  CHECK(ActiveHead(stored, old_path, newer).database->query_bytes("SELECT more FROM items").value() == "x");
}

TEST_CASE("a file that holds what etcd does not is left as it is") {
  const TemporaryFolder folder;
  StoredKeys stored;
  const std::string path = folder.path + "/head.db";
  REQUIRE(ActiveHead(stored, path).put(1, "one"));
  const auto backup = stored.keys;
  REQUIRE(ActiveHead(stored, path).put(2, "two"));
  SUBCASE("etcd was restored") {
    stored.keys = backup;
    CHECK(fails_with(follow_once(stored, path), "1 more commits than etcd"));
  }
  SUBCASE("etcd was lost") {
    stored.keys.clear();
    CHECK(fails_with(follow_once(stored, path, true), "has lost the log"));
  }
  SUBCASE("it has been a single head's since") {
    REQUIRE(store::Database::open(path, kOneTable));
    CHECK(fails_with(follow_once(stored, path), "written by a single head"));
  }
  CHECK(store::Database::open(path, kOneTable).value().query_integer("SELECT count(*) FROM items").value() == 2);
}

TEST_CASE("a copy whose commits etcd has since replaced with others is made afresh") {
  const TemporaryFolder folder;
  StoredKeys stored;
  REQUIRE(ActiveHead(stored, folder.path + "/first.db").put(1, "one"));
  const auto backup = stored.keys;
  REQUIRE(ActiveHead(stored, folder.path + "/first.db").put(2, "two"));
  stored.keys = backup;
  ActiveHead second(stored, folder.path + "/second.db");
  REQUIRE(second.put(3, "three"));
  CHECK((ActiveHead(stored, folder.path + "/first.db").items() == second.items()));
}

TEST_CASE("a kept file may grow and shrink") {
  KeptFiles files = KeptFiles::open(":memory:", nullptr).value();
  CHECK_FALSE(files.read("members").value());
  for (const size_t size : {20'000, 30'000, 8192, 5}) {
    const std::string contents = std::string(size - 1, 'a') + 'b';
    REQUIRE(files.keep("members", contents));
    CHECK((files.read("members").value() == contents));
  }
}

}  // namespace
}  // namespace allot::head
