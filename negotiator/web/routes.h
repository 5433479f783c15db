// What each path answers, and for whom. It knows no sockets.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "negotiator/web/exchange.h"

namespace allot::web {

enum class Needs {
  nothing,
  reader,  // the pool's token will do
  user,
};

struct Route {
  std::string_view method;
  std::string_view path;
  Needs needs;
  Handler answer;
};

// All but the page's own files, which anyone may fetch.
std::span<const Route> routes();

// Checks where the request comes from and who sent it, then answers.
void serve(const std::shared_ptr<Site>& site, const HttpRequest& request, const Respond& respond);

}  // namespace allot::web
