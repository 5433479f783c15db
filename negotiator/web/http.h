// A request and its response, without the library that carries them.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "schema/base/result.h"

namespace allot::web {

struct HttpRequest {
  std::string path;
  std::multimap<std::string, std::string, std::less<>> query;
  std::string host;
  std::string authorization;

  // Empty if it was not given.
  std::string parameter(std::string_view name) const;
};

struct HttpResponse {
  unsigned status = 200;
  std::string_view content_type = "application/json";
  std::string body;
};

// Only the first call counts. It may come late, or never.
using Respond = std::function<void(HttpResponse)>;

// Fills in the path and the query from "/path?a=1&b=two%20words".
Result<HttpRequest> parse_target(std::string_view target);

// {"error": MESSAGE}
HttpResponse error_response(unsigned status, std::string_view message);

}  // namespace allot::web
