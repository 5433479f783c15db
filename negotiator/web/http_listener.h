// Accepts HTTP or HTTPS connections and reads requests from them. No client can block the loop or make it hold much
// memory.
#pragma once

#include <functional>
#include <memory>

#include "negotiator/web/http.h"
#include "schema/net/event_loop.h"
#include "schema/proto/settings.h"

namespace allot::web {

struct HttpLimits {
  size_t connections = 256;  // one more closes the oldest that awaits no answer
  uint32_t header_bytes = 16'384;
  uint32_t body_bytes = 262'144;
  Millis patience = Seconds{10};  // for a whole request to arrive, and for its answer to be taken
  Millis pool_patience = Seconds{30};
};

struct ServerCertificate;
// Both files are PEM. The first may hold the chain after the certificate.
Result<std::shared_ptr<ServerCertificate>> load_certificate(const std::string& chain_file, const std::string& key_file);

class HttpListener {
 public:
  using Handler = std::function<void(const HttpRequest&, const Respond&)>;

  static Result<std::unique_ptr<HttpListener>> open(net::EventLoop& loop, const ListenAddress& address, Handler handler,
                                                    HttpLimits limits = {});
  // Closes every connection.
  ~HttpListener();

  int32_t port() const;
  // For the connections to come. With none they are plain HTTP.
  void use_certificate(std::shared_ptr<ServerCertificate> certificate);

  struct Shared;

 private:
  explicit HttpListener(std::shared_ptr<Shared> shared) : shared_(std::move(shared)) {}

  std::shared_ptr<Shared> shared_;
};

}  // namespace allot::web
