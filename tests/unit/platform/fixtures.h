#pragma once

#include <csignal>
#include <cstdlib>
#include <functional>
#include <string>

#include <doctest/doctest.h>

#include "schema/net/event_loop.h"
#include "schema/posix/files.h"

template <class T>
struct doctest::StringMaker<allot::Result<T>> {
  static String convert(const allot::Result<T>& result) { return result ? "a value" : result.error().message.c_str(); }
};

namespace allot {

struct TemporaryFolder {
  TemporaryFolder() {
    ::signal(SIGPIPE, SIG_IGN);
    REQUIRE(::mkdtemp(path.data()) != nullptr);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { (void)posix::remove_tree(path); }

  std::string path = "/tmp/allot-test-XXXXXX";
};

// Runs the loop until the condition holds. A minute without that fails the test.
inline void run_until(net::EventLoop& loop, const std::function<bool()>& condition) {
  net::Timer tick(loop);
  for (int round = 0; round < 60'000 && !condition(); ++round) {
    tick.start(Millis{1}, [&] { loop.stop(); });
    loop.run();
  }
  REQUIRE(condition());
}

inline void run_a_while(net::EventLoop& loop) {
  int rounds = 0;
  run_until(loop, [&] { return ++rounds > 10; });
}

template <class Outcome>
bool fails_with(const Outcome& outcome, std::string_view words) {
  const std::string message = outcome ? "(no error)" : outcome.error().message;
  INFO(message);
  CHECK(message.find(words) != std::string::npos);
  return !outcome;
}

}  // namespace allot
