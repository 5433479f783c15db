#include "schema/net/user_work.h"

#include <atomic>
#include <future>

#include "schema/daemon/caller_lookup.h"
#include "schema/net/thread_pool.h"
#include "tests/unit/platform/fixtures.h"

namespace allot {
namespace {

// A call that hangs until it is let go.
struct Hang {
  void wait() const { ended.wait(); }

  std::promise<void> end;
  std::shared_future<void> ended = end.get_future();
};

}  // namespace

TEST_CASE("users whose calls hang take only their shares, and never the thread of another") {
  constexpr int kUsers = 40;
  Hang hang;
  std::atomic<int> begun = 0;
  int done = 0;
  net::EventLoop loop;
  net::UserWork work(loop, 2);
  for (uint32_t uid = 1; uid <= kUsers; ++uid) {
    for (int i = 0; i < 5; ++i) {
      work.add(
          uid,
          [&] {
            ++begun;
            hang.wait();
          },
          [&] { ++done; });
    }
  }
  CHECK(work.waiting(1) == 3);
  CHECK(work.waiting(kUsers) == 4);
  std::string order;
  for (const char name : {'a', 'b', 'c'})
    work.add(
        0, [] {}, [&, name] { order += name; });
  run_until(loop, [&] { return order == "abc" && begun == kUsers + 16; });
  hang.end.set_value();
  run_until(loop, [&] { return done == 5 * kUsers; });
}

TEST_CASE("work that is given up before it begins never runs, and is let go of at once") {
  Hang hang;
  net::EventLoop loop;
  net::UserWork work(loop, 1);
  const auto held = std::make_shared<int>();
  bool last_done = false;
  const auto first = work.add(1, [&] { hang.wait(); });
  const auto second = work.add(1, [held] { ++*held; });
  work.add(
      1, [] {}, [&] { last_done = true; });
  CHECK_FALSE(work.give_up(first));
  CHECK(work.give_up(second));
  CHECK(held.use_count() == 1);
  hang.end.set_value();
  run_until(loop, [&] { return last_done; });
  CHECK(*held == 0);
}

TEST_CASE("a pool stops although a thread hangs, and leaves that thread what it holds") {
  const auto hang = std::make_shared<Hang>();
  std::promise<void> begun;
  {
    net::ThreadPool pool([](const std::function<void()>&) { FAIL("it reported"); });
    pool.run(
        [hang, &begun] {
          begun.set_value();
          hang->wait();
        },
        {});
    begun.get_future().wait();
    CHECK(pool.stop(Millis{1}) == 1);
  }
  hang->end.set_value();
  CHECK(hang.use_count() == 2);
}

TEST_CASE("a hung look-up is shared, given up on, and stood in for by the last answer") {
  Hang hang;
  std::atomic<bool> hangs = false;
  std::atomic<int> asked = 0;
  net::EventLoop loop;
  CallerLookup callers(loop, {.fresh = Millis{0}, .slow = Millis{1}, .patience = Millis{200}},
                       [&](uint32_t uid, uint32_t) {
                         ++asked;
                         if (hangs) hang.wait();
                         return Caller{.user = fmt::format("u{}", uid)};
                       });
  const auto find = [&](uint32_t uid) {
    std::string said;
    callers.find(uid, 0, [&](const Result<Caller>& found) {
      said = found ? found->user : found.error().retry_may_help ? "not now" : "never";
    });
    run_until(loop, [&] { return !said.empty(); });
    return said;
  };
  run_until(loop, [&] { return find(1) == "u1"; });
  hangs = true;
  const int before = asked;
  for (int i = 0; i < 3; ++i) {
    CHECK(find(1) == "u1");
    CHECK(find(2) == "not now");
  }
  run_until(loop, [&] { return asked == before + 2; });
  hang.end.set_value();
  run_until(loop, [&] { return find(2) == "u2"; });
}

}  // namespace allot
