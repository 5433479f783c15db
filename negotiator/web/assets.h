// The files of negotiator/web/assets and negotiator/web/uplot, which the build puts inside the program.
#pragma once

#include <optional>
#include <string_view>

namespace allot::web {

std::optional<std::string_view> find_asset(std::string_view name);

}  // namespace allot::web
