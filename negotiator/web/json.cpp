#include "negotiator/web/json.h"

#include <algorithm>

#include "schema/base/clock.h"
#include "schema/base/text.h"

namespace allot::web {
namespace {

constexpr int kDeepestBody = 4;

bool is_plain_text(const Json& value) {
  return value.is_string() && value.get_ref<const std::string&>().find('\0') == std::string::npos;
}

}  // namespace

std::string as_text(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json date_json(std::optional<WallTime> time) {
  return time ? Json(unix_seconds(*time)) : Json();
}

Json amounts_json(const Tres& tres) {
  Json amounts = Json::object();
  for (const auto& [name, amount] : tres) amounts[name] = amount.real();
  return amounts;
}

Result<Json> parse_body(std::string_view text, const std::vector<std::string>& known) {
  bool too_deep = false;
  const auto keep = [&](int depth, Json::parse_event_t, Json&) {
    return !(too_deep = too_deep || depth > kDeepestBody);
  };
  Json body = Json::parse(text, keep, /*allow_exceptions=*/false);
  if (too_deep || !body.is_object()) return fail("the request's body must be a JSON object, in UTF-8");
  for (const auto& field : body.items()) {
    if (!contains(known, field.key()))
      return fail("the request has no field '{}'{}", printable(field.key()), suggestion(field.key(), known));
  }
  return body;
}

Result<std::string> text_field(const Json& body, const std::string& name) {
  const auto field = body.find(name);
  if (field == body.end() || field->is_null()) return std::string();
  if (field->is_number()) return field->dump();
  if (!is_plain_text(*field)) return fail("{}: give a number, or a string with no NUL in it", printable(name));
  return field->get<std::string>();
}

Result<std::vector<std::string>> list_field(const Json& body, const std::string& name) {
  const auto field = body.find(name);
  if (field == body.end() || field->is_null()) return std::vector<std::string>();
  if (!field->is_array() || !std::all_of(field->begin(), field->end(), is_plain_text))
    return fail("{}: give a list of strings with no NUL in them", name);
  return field->get<std::vector<std::string>>();
}

}  // namespace allot::web
