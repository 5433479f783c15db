#include "schema/classad/value.h"

#include <cmath>
#include <limits>

#include "schema/classad/ad.h"
#include "schema/classad/node.h"
#include "schema/classad/time_text.h"

namespace allot::classad {
namespace {

std::string real_literal(double number) {
  if (std::isnan(number)) return R"(real("NaN"))";
  if (std::isinf(number)) return number > 0 ? R"(real("INF"))" : R"(real("-INF"))";
  std::string text = fmt::format("{}", number);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return text;
}

std::string list_literal(const std::vector<Value>& items) {
  std::string text = "{";
  for (const Value& item : items) text += (text.size() > 1 ? "," : " ") + item.unparse();
  return text + " }";
}

}  // namespace

Value::Value(std::vector<Value> items) : data_(std::make_shared<const std::vector<Value>>(std::move(items))) {}

Value Value::error() {
  Value value;
  value.data_ = ErrorTag{};
  return value;
}

std::optional<bool> Value::as_boolean() const {
  if (const auto* truth = std::get_if<bool>(&data_)) return *truth;
  if (const std::optional<double> number = as_real()) return *number != 0;
  return std::nullopt;
}

std::optional<int64_t> Value::as_integer() const {
  if (const auto* number = std::get_if<int64_t>(&data_)) return *number;
  const std::optional<double> number = as_real();
  if (!number || std::isnan(*number)) return std::nullopt;
  if (*number >= 0x1p63) return std::numeric_limits<int64_t>::max();
  if (*number <= -0x1p63) return std::numeric_limits<int64_t>::min();
  return static_cast<int64_t>(*number);
}

std::optional<double> Value::as_real() const {
  if (const auto* number = std::get_if<double>(&data_)) return *number;
  if (const auto* number = std::get_if<int64_t>(&data_)) return static_cast<double>(*number);
  if (const auto* truth = std::get_if<bool>(&data_)) return *truth ? 1.0 : 0.0;
  return std::nullopt;
}

const std::vector<Value>* Value::as_list() const {
  const auto* list = std::get_if<List>(&data_);
  return list ? list->get() : nullptr;
}

const Ad* Value::as_ad() const {
  const auto* ad = std::get_if<std::shared_ptr<const Ad>>(&data_);
  return ad ? ad->get() : nullptr;
}

std::string Value::unparse() const {
  switch (kind()) {
    case Kind::undefined:
      return "undefined";
    case Kind::error:
      return "error";
    case Kind::boolean:
      return std::get<bool>(data_) ? "true" : "false";
    case Kind::integer:
      return std::to_string(std::get<int64_t>(data_));
    case Kind::real:
      return real_literal(std::get<double>(data_));
    case Kind::string:
      return quote(*as_string());
    case Kind::list:
      return list_literal(*as_list());
    case Kind::ad:
      return as_ad()->unparse();
    case Kind::absolute_time:
      return fmt::format("absTime(\"{}\")", absolute_time_text(*as_absolute_time()));
    case Kind::relative_time:
      return fmt::format("relTime(\"{}\")", relative_time_text(*as_relative_time()));
  }
  return {};
}

std::string Value::display() const {
  return as_string() ? *as_string() : unparse();
}

bool Value::operator==(const Value& other) const {
  if (kind() != other.kind()) return false;
  switch (kind()) {
    case Kind::undefined:
    case Kind::error:
      return true;
    case Kind::boolean:
    case Kind::integer:
      return as_integer() == other.as_integer();
    case Kind::real:
      return as_real() == other.as_real();
    case Kind::string:
      return *as_string() == *other.as_string();
    case Kind::list:
      return *as_list() == *other.as_list();
    default:
      return unparse() == other.unparse();
  }
}

void append_quoted(std::string& out, std::string_view text, char mark) {
  out += mark;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == mark || c == '\\') {
      out += '\\';
      out += c;
    } else if (byte >= 0x20 && byte != 0x7f) {
      out += c;
    } else if (const size_t known = std::string_view("\n\t\r").find(c); known != std::string_view::npos) {
      out += '\\';
      out += "ntr"[known];
    } else {
      out += fmt::format("\\{:03o}", byte);
    }
  }
  out += mark;
}

std::string quote(std::string_view text) {
  std::string out;
  out.reserve(text.size() + 2);
  append_quoted(out, text, '"');
  return out;
}

}  // namespace allot::classad
