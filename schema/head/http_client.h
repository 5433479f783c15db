// One HTTP connection, with or without TLS, that is kept between requests.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "schema/base/result.h"
#include "schema/base/values.h"
#include "schema/proto/settings.h"

namespace allot::head {

struct HttpReply {
  unsigned status = 0;
  std::string body;
};

// It blocks, and one thread uses it at a time.
class HttpClient {
 public:
  // The certificates that `settings` names are read at each connection, so they can be renewed in place.
  HttpClient(std::string url, HeadSettings settings);
  HttpClient(HttpClient&&) noexcept;
  ~HttpClient();

  // The request may arrive twice. After an error it may have arrived, and the connection is closed.
  Result<HttpReply> post(std::string_view path, std::string_view body, Millis patience);
  const std::string& url() const { return url_; }

 private:
  class Channel;

  std::string url_;
  HeadSettings settings_;
  std::unique_ptr<Channel> channel_;
};

// Whether the certificates and the key can be read.
Status check_tls_files(const HeadSettings& settings);

}  // namespace allot::head
