// JSON as the API writes and reads it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include "schema/base/result.h"
#include "schema/base/values.h"

namespace allot::web {

using Json = nlohmann::json;

// Valid UTF-8, whatever users' text was.
std::string as_text(const Json& value);
// Unix seconds, or null.
Json date_json(std::optional<WallTime> time);
Json amounts_json(const Tres& tres);

// A request's body: an object with none but the `known` fields.
Result<Json> parse_body(std::string_view text, const std::vector<std::string>& known);
// A field that is a string or a number, as text. It is empty if the field is absent.
Result<std::string> text_field(const Json& body, const std::string& name);
// A field that is a list of strings.
Result<std::vector<std::string>> list_field(const Json& body, const std::string& name);

}  // namespace allot::web
