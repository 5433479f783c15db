// What a request shows of who sent it, and from where.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "negotiator/web/http.h"

namespace allot::web {

// 128 bits, in hexadecimal.
Result<std::string> random_secret();

// The token in a file, which is made if it is missing.
Result<std::string> load_token(const std::string& path);

// What its `Authorization: Bearer` header holds, if it has one.
std::string secret_of(const HttpRequest& request);

// In constant time. Nothing is the same as an empty secret.
bool is_same_secret(std::string_view given, std::string_view right);

// Whether a browser says that a page of another origin made the request. Another port of this host is another origin.
bool is_from_another_site(const HttpRequest& request);

// Whether a Host header gives localhost, a numeric address or one of `names`. Another site's name means that a browser
// has been led here by that site's DNS.
bool is_own_host(std::string_view header, const std::vector<std::string>& names);

}  // namespace allot::web
