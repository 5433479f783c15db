#include <unistd.h>

#include "schema/posix/frames.h"
#include "schema/posix/process.h"
#include "tests/unit/platform/fixtures.h"

namespace allot {

TEST_CASE("removing a tree follows no link out of it") {
  const TemporaryFolder folder;
  REQUIRE(posix::make_folders(folder.path + "/doomed/inner"));
  REQUIRE(posix::make_folders(folder.path + "/kept/inner"));
  REQUIRE(::symlink("../kept", (folder.path + "/doomed/link").c_str()) == 0);
  CHECK(posix::remove_tree(folder.path + "/doomed"));
  CHECK(posix::list_folder(folder.path).value() == std::vector<std::string>{"kept"});
  CHECK(posix::is_folder(folder.path + "/kept/inner"));
}

TEST_CASE("a socket's path may be longer than an address holds") {
  const TemporaryFolder folder;
  const std::string deep = folder.path + "/" + std::string(200, 'd');
  REQUIRE(posix::make_folders(deep));
  const auto listener = posix::listen_unix(deep + "/a.sock");
  CHECK(listener);
  CHECK(posix::connect_unix(deep + "/a.sock"));
  CHECK(fails_with(posix::connect_unix(deep + "/b.sock"), "b.sock: No such file"));
}

TEST_CASE("a program's input, output, failure and time-out are reported") {
  const Millis ample = std::chrono::minutes(1);
  const auto failed = posix::run_program({{"sh", "-c", "cat; echo why >&2; exit 3"}}, ample, "given").value();
  CHECK(failed.output == "given");
  CHECK(failed.failure() == "exited with 3: why");
  CHECK(posix::run_program({{"sleep", "1000"}}, Millis{1}).value().timed_out);
  CHECK(fails_with(posix::run_program({{"/no/such/program"}}, ample), "cannot start /no/such/program"));
}

TEST_CASE("a shell reads a quoted word back unchanged") {
  for (const std::string word : {"plain", "", "it's", "$HOME `id` \"x\" \\", "two\nlines", "~", "*"}) {
    const posix::Program echo{{"sh", "-c", "printf '<%s>' " + posix::shell_quoted(word)}};
    CHECK(posix::run_program(echo, std::chrono::minutes(1)).value().output == "<" + word + ">");
  }
}

}  // namespace allot
