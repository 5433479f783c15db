// Accepts HTTP connections and reads GET and HEAD requests from them. No client can block the loop or make it hold
// much memory.
#pragma once

#include <functional>
#include <memory>

#include "negotiator/web/http.h"
#include "schema/net/event_loop.h"
#include "schema/proto/settings.h"

namespace allot::web {

struct HttpLimits {
  size_t connections = 256;  // one more closes the oldest
  uint32_t header_bytes = 16'384;
  Millis patience = Seconds{10};  // for a whole request to arrive, for its answer, and for that to be taken
};

class HttpListener {
 public:
  using Handler = std::function<void(const HttpRequest&, const Respond&)>;

  static Result<std::unique_ptr<HttpListener>> open(net::EventLoop& loop, const ListenAddress& address, Handler handler,
                                                    HttpLimits limits = {});
  // Closes every connection.
  ~HttpListener();

  int32_t port() const;

  struct Shared;

 private:
  explicit HttpListener(std::shared_ptr<Shared> shared) : shared_(std::move(shared)) {}

  std::shared_ptr<Shared> shared_;
};

}  // namespace allot::web
