// A request and its response, without the library that carries them.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "schema/base/result.h"
#include "schema/base/text.h"

namespace allot::web {

struct HttpRequest {
  std::string path;
  std::multimap<std::string, std::string, std::less<>> query;
  std::string method = "GET";                         // also for HEAD
  std::map<std::string, std::string, ILess> headers;  // one that came twice has its values joined by a comma
  std::string body;

  // These are empty if it was not given.
  std::string parameter(std::string_view name) const;
  std::string header(std::string_view name) const;
};

struct HttpResponse {
  unsigned status = 200;
  std::string_view content_type = "application/json";
  std::string body;
  std::string headers;  // beside the standard ones, each with its line end
};

// Only the first call counts. It may come late, or never.
using Respond = std::function<void(HttpResponse)>;

// Fills in the path and the query from "/path?a=1&b=two%20words".
Result<HttpRequest> parse_target(std::string_view target);

// {"error": MESSAGE}
HttpResponse error_response(unsigned status, std::string_view message);

}  // namespace allot::web
