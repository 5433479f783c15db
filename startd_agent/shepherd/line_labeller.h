// Cuts one task's output at line ends, so that several tasks can share a stream.
#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace allot::agent {

class LineLabeller {
 public:
  explicit LineLabeller(std::string label = {}) : label_(std::move(label)) {}

  // The lines that are now whole, each after the label. A very long line comes in parts.
  std::string feed(std::string_view bytes) {
    constexpr size_t kLongestHeldLine = 65536;
    std::string whole;
    while (!bytes.empty()) {
      const size_t length = std::min(bytes.find('\n'), bytes.size() - 1) + 1;
      if (!std::exchange(within_line_, bytes[length - 1] != '\n')) held_ += label_;
      held_ += bytes.substr(0, length);
      bytes.remove_prefix(length);
      if (!within_line_ || held_.size() > kLongestHeldLine) whole += std::exchange(held_, {});
    }
    return whole;
  }

  // What is left when the stream ends. A labelled line is given its line end.
  std::string finish() { return within_line_ && !label_.empty() ? feed("\n") : std::exchange(held_, {}); }

 private:
  std::string label_;
  std::string held_;
  bool within_line_ = false;
};

}  // namespace allot::agent
