// Seeded policies and jobs, written in the words that admins use.
#pragma once

#include <random>

#include "tests/unit/policy/site.h"

namespace allot::testing {

class RandomPolicy {
 public:
  explicit RandomPolicy(uint32_t seed) : random_(seed) {}

  // A small tree of accounts with no limits yet.
  Site site();
  std::string configuration();
  // It may well be refused.
  std::string command();
  Job job();

  int between(int least, int most) {
    return least + static_cast<int>(random_() % static_cast<unsigned>(most - least + 1));
  }
  // One of the words, which are split by spaces.
  std::string one_of(std::string_view words);

 private:
  std::string resource_limit();
  std::string limit_word(std::string_view counts, std::string_view resources, std::string_view times);

  std::mt19937 random_;
};

}  // namespace allot::testing
