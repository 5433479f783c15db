// Who may read the web server.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "negotiator/web/http.h"

namespace allot::web {

// The token in a file, which is made if it is missing.
Result<std::string> load_token(const std::string& path);

// In an `Authorization: Bearer` header, or as the parameter `token`.
bool bears_token(const HttpRequest& request, std::string_view token);

// Whether a Host header gives localhost, a numeric address or one of `names`. Another site's name means that a browser
// has been led here by that site's DNS.
bool is_own_host(std::string_view header, const std::vector<std::string>& names);

}  // namespace allot::web
