#include <atomic>
#include <optional>
#include <thread>

#include <fcntl.h>

#include "schema/posix/descriptor.h"
#include "tests/unit/platform/fixtures.h"

namespace allot {

TEST_CASE("a timer that is due does not call back once it is cancelled, restarted or destroyed") {
  net::EventLoop loop;
  net::Timer first(loop);
  net::Timer cancelled(loop);
  net::Timer restarted(loop);
  std::optional<net::Timer> destroyed(loop);
  std::string calls;
  first.start(Millis{0}, [&] {
    cancelled.cancel();
    destroyed.reset();
    restarted.start(Millis{1}, [&] { calls += "new"; });
  });
  for (net::Timer* timer : {&cancelled, &restarted, &*destroyed}) timer->start(Millis{1}, [&] { calls += "old"; });
  std::this_thread::sleep_for(Millis{3});
  run_until(loop, [&] { return !calls.empty(); });
  CHECK(calls == "new");
  CHECK_FALSE(restarted.running());
}

TEST_CASE("a deadline at the end of time never comes") {
  net::EventLoop loop;
  net::Timer timer(loop);
  timer.start_at(BootTime::max(), [] { FAIL("it came"); });
  run_a_while(loop);
  CHECK(timer.running());
}

TEST_CASE("a watch reports a pipe again while it has unread bytes, and a file at once") {
  net::EventLoop loop;
  const posix::Pipe pipe = posix::make_pipe().value();
  net::Watch watch(loop, pipe.read.get());
  int calls = 0;
  watch.when_readable([&] { ++calls; });
  run_a_while(loop);
  CHECK(calls == 0);
  CHECK((::fcntl(pipe.read.get(), F_GETFL) & O_NONBLOCK) != 0);
  REQUIRE(posix::write_all(pipe.write.get(), "x"));
  run_until(loop, [&] { return calls == 1; });
  watch.when_readable([&] { ++calls; });
  run_until(loop, [&] { return calls == 2; });

  const posix::Descriptor file = posix::open_file("/proc/self/exe", O_RDONLY).value();
  net::Watch on_file(loop, file.get());
  on_file.when_readable([&] { ++calls; });
  run_until(loop, [&] { return calls == 3; });
}

TEST_CASE("background work that blocks holds up no other") {
  net::EventLoop loop;
  std::atomic<int> begun = 0;
  int done = 0;
  for (int i = 0; i < 4; ++i) {
    loop.in_background(
        [&] {
          ++begun;
          while (begun < 4) std::this_thread::sleep_for(Millis{1});
        },
        [&] { ++done; });
  }
  run_until(loop, [&] { return done == 4; });
}

}  // namespace allot
