// CHECK(text == Containing{"part"}) prints both when it fails.
#pragma once

#include <ostream>
#include <string>
#include <string_view>

namespace allot {

struct Containing {
  std::string part;

  friend bool operator==(std::string_view text, const Containing& wanted) {
    return text.find(wanted.part) != std::string_view::npos;
  }
  friend std::ostream& operator<<(std::ostream& out, const Containing& wanted) {
    return out << "..." << wanted.part << "...";
  }
};

}  // namespace allot
