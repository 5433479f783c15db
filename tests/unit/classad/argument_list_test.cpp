#include "schema/jobs/argument_list.h"

#include <random>

#include <doctest/doctest.h>

namespace allot {
namespace {

using Words = std::vector<std::string>;

TEST_CASE("any words survive being joined and split") {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    Words words(random() % 4);
    for (std::string& word : words) {
      for (size_t length = random() % 5; length > 0; --length) word += "a '\"\\\t\n"[random() % 7];
    }
    REQUIRE(split_arguments(join_arguments(words)).value() == words);
  }
}

TEST_CASE("a submit file's arguments are in the new syntax only within double quotes") {
  CHECK(parse_submit_arguments(R"("a 'b c' ""d""")").value() == Words{"a", "b c", "\"d\""});
  CHECK(parse_submit_arguments(R"(a 'b c' \"d\")").value() == Words{"a", "'b", "c'", "\"d\""});
  for (const char* bad : {R"("a)", R"("a" b)", R"("a 'b")", R"(a "b")"}) CHECK(parse_submit_arguments(bad).has_error());
}

TEST_CASE("every entry of an environment is NAME=VALUE") {
  CHECK(parse_submit_environment("A=1; B=two words").value() == Words{"A=1", "B=two words"});
  CHECK(parse_submit_environment(R"("A=1 B")").error().message == "'B' is not NAME=VALUE");
}

}  // namespace
}  // namespace allot
