#include "tools/client/ad_json.h"

#include <nlohmann/json.hpp>

namespace allot::tools {
namespace {

nlohmann::json json_of_ad(const classad::Ad& ad);

nlohmann::json json_of_value(const classad::Value& value) {
  using Kind = classad::Value::Kind;
  switch (value.kind()) {
    case Kind::undefined:
      return nullptr;
    case Kind::boolean:
      return value.is_true();
    case Kind::integer:
      return value.as_integer().value_or(0);
    case Kind::real:
      return value.as_real().value_or(0);
    case Kind::string:
      return *value.as_string();
    case Kind::ad:
      return json_of_ad(*value.as_ad());
    case Kind::list:
      break;
    default:
      return "/Expr(" + value.unparse() + ")/";
  }
  nlohmann::json items = nlohmann::json::array();
  for (const classad::Value& item : *value.as_list()) items.push_back(json_of_value(item));
  return items;
}

nlohmann::json json_of_ad(const classad::Ad& ad) {
  nlohmann::json object = nlohmann::json::object();
  for (const auto& [name, expr] : ad.flattened()) {
    object[name] = expr.literal() ? json_of_value(*expr.literal()) : nlohmann::json("/Expr(" + expr.unparse() + ")/");
  }
  return object;
}

}  // namespace

std::string json_form(const classad::Ad& ad) {
  return json_of_ad(ad).dump(2, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace);
}

}  // namespace allot::tools
