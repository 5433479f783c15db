// What a ClassAd expression evaluates to.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace allot::classad {

class Ad;

// A moment in Unix seconds, and the offset from UTC that it is shown in.
struct AbsoluteTime {
  int64_t seconds = 0;
  int64_t offset_seconds = 0;
};

struct RelativeTime {
  double seconds = 0;
};

// Immutable, and owns all that it refers to. A default Value is `undefined`.
class Value {
 public:
  enum class Kind { undefined, error, boolean, integer, real, string, list, ad, absolute_time, relative_time };

  Value() = default;
  Value(bool truth) : data_(truth) {}
  template <std::integral Integer>
  Value(Integer number) : data_(static_cast<int64_t>(number)) {}
  Value(double number) : data_(number) {}
  Value(std::string text) : data_(std::move(text)) {}
  Value(std::string_view text) : data_(std::string(text)) {}
  Value(const char* text) : data_(std::string(text)) {}
  Value(std::vector<Value> items);
  Value(std::shared_ptr<const Ad> ad) : data_(std::move(ad)) {}
  Value(AbsoluteTime time) : data_(time) {}
  Value(RelativeTime time) : data_(time) {}
  static Value error();

  Kind kind() const { return static_cast<Kind>(data_.index()); }
  bool is_undefined() const { return kind() == Kind::undefined; }
  bool is_error() const { return kind() == Kind::error; }
  // True, or a number other than zero: what satisfies Requirements or a constraint.
  bool is_true() const { return as_boolean().value_or(false); }

  // Booleans, integers and reals convert to one another, a real by dropping its fraction. Other kinds give nothing.
  std::optional<bool> as_boolean() const;
  std::optional<int64_t> as_integer() const;
  std::optional<double> as_real() const;

  // Null unless the value is of that kind.
  const std::string* as_string() const { return std::get_if<std::string>(&data_); }
  const std::vector<Value>* as_list() const;
  const Ad* as_ad() const;
  const AbsoluteTime* as_absolute_time() const { return std::get_if<AbsoluteTime>(&data_); }
  const RelativeTime* as_relative_time() const { return std::get_if<RelativeTime>(&data_); }

  // In ClassAd syntax, which parses back to the same value.
  std::string unparse() const;
  // As a listing shows it: like unparse(), but a string has no quotes.
  std::string display() const;

  // The =?= operator: the same kind and content, and for strings the same letter case.
  bool operator==(const Value& other) const;

 private:
  struct ErrorTag {};
  using List = std::shared_ptr<const std::vector<Value>>;

  // In the order of Kind.
  std::variant<std::monostate, ErrorTag, bool, int64_t, double, std::string, List, std::shared_ptr<const Ad>,
               AbsoluteTime, RelativeTime>
      data_;
};

// The string literal whose value is `text`, for an AdText or a constraint.
std::string quote(std::string_view text);

}  // namespace allot::classad
