// One word of a search, which is found in any letter case of any alphabet.
#pragma once

#include <memory>
#include <string_view>

#include "schema/base/result.h"

namespace allot {

// It is found only as a whole word, and not as a folder in a path. A * at either end lets the word go on there.
class WordPattern {
 public:
  static Result<WordPattern> of(std::string_view word);

  // The text need not be UTF-8.
  bool occurs_in(std::string_view text) const;

 private:
  struct Compiled;
  std::shared_ptr<Compiled> compiled_;
};

}  // namespace allot
