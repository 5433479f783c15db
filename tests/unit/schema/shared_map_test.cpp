#include "schema/base/shared_map.h"

#include <random>
#include <set>

#include <doctest/doctest.h>

namespace allot {
namespace {

TEST_CASE("a shared map acts as a map, its copies keep their entries, and it lists how they differ") {
  using Plain = std::map<std::string, int>;
  std::mt19937 random(1);
  SharedMap<int> shared;
  Plain plain;
  for (int round = 0; round < 200; ++round) {
    const SharedMap<int> shared_before = shared;
    const Plain plain_before = plain;
    std::set<std::string> touched;
    for (auto edits = random() % 40; edits > 0; --edits) {
      const std::string name = *touched.insert(std::to_string(random() % 600)).first;
      if (round / 50 % 2 == 1 && random() % 8 > 0) {
        shared.erase(name);
        plain.erase(name);
      } else {
        shared[name] = plain[name] = static_cast<int>(random() % 3);
      }
    }
    REQUIRE(std::ranges::equal(std::as_const(shared), plain));
    REQUIRE(std::ranges::equal(shared_before, plain_before));
    Plain rebuilt = plain_before;
    shared_before.for_each_change(shared, [&](const std::string& name, const int*, const int* after) {
      CHECK(touched.contains(name));
      rebuilt.erase(name);
      if (after != nullptr) rebuilt[name] = *after;
    });
    CHECK(rebuilt == plain);
    CHECK((shared == shared_before) == (plain == plain_before));
  }
}

}  // namespace
}  // namespace allot
