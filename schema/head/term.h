// One head's time as the active one.
#pragma once

#include <cstdint>
#include <string_view>

namespace allot::head {

// The key that the active head's negotiator holds. The revision that created it is the term's number.
inline constexpr const char* kActiveKey = "heads/active";

// Any thread may call it.
class Term {
 public:
  virtual ~Term() = default;

  virtual int64_t number() const = 0;
  // No other head can have been elected yet.
  virtual bool holds() const = 0;
  // The daemon must do no more as the head. Outside tests, it does not return.
  virtual void abandon(std::string_view why) = 0;
  // Brackets a write to the head's own disk. One that hangs ends the term.
  virtual void set_writing(bool writing) = 0;
};

}  // namespace allot::head
