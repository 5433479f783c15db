// What each path answers. It knows no sockets.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "negotiator/web/ask.h"
#include "negotiator/web/http.h"
#include "schema/base/values.h"

namespace allot::web {

// Answers may arrive after the server is gone, so they hold this weakly.
struct Site {
  Ask ask;
  std::function<WallTime()> clock;
  std::string token;
  std::vector<std::string> host_names;
};

// Checks the Host header and the token, then answers.
void serve(const std::shared_ptr<Site>& site, const HttpRequest& request, const Respond& respond);

// Every path but those of the page's own files.
std::vector<std::string_view> route_paths();

}  // namespace allot::web
