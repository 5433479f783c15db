#include "schema/head/http_client.h"

#include <array>
#include <cerrno>

// The submit daemon links none of the web server's objects, where the rest of Beast is compiled.
#undef BOOST_BEAST_SEPARATE_COMPILATION
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <poll.h>

#include "schema/base/clock.h"
#include "schema/net/openssl.h"
#include "schema/net/tcp.h"

namespace allot::head {
namespace {

using TlsContext = std::unique_ptr<SSL_CTX, net::FreeWith<SSL_CTX_free>>;

constexpr uint64_t kLargestHttpReply = uint64_t{64} << 20;

Result<TlsContext> client_context(const HeadSettings& settings) {
  TlsContext context(SSL_CTX_new(TLS_client_method()));
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return 0; });
  if (settings.ca_file.empty()) {
    SSL_CTX_set_default_verify_paths(context.get());
  } else if (SSL_CTX_load_verify_file(context.get(), settings.ca_file.c_str()) != 1) {
    return net::openssl_failure("HEAD_ETCD_CA: cannot use " + settings.ca_file);
  }
  if (settings.cert_file.empty()) return context;
  if (SSL_CTX_use_certificate_chain_file(context.get(), settings.cert_file.c_str()) != 1)
    return net::openssl_failure("HEAD_ETCD_CERT: cannot use " + settings.cert_file);
  if (SSL_CTX_use_PrivateKey_file(context.get(), settings.key_file.c_str(), SSL_FILETYPE_PEM) != 1)
    return net::openssl_failure("HEAD_ETCD_KEY: cannot use " + settings.key_file);
  return context;
}

Result<posix::Descriptor> connect_and_wait(const Address& address, Millis patience) {
  net::EventLoop loop;
  Result<posix::Descriptor> connected = fail("it does not answer");
  net::Timer limit(loop);
  limit.start(patience, [&] { loop.stop(); });
  net::connect_tcp(loop, address, patience, [&](Result<posix::Descriptor> socket) {
    connected = std::move(socket);
    loop.stop();
  });
  loop.run();
  return connected;
}

}  // namespace

class HttpClient::Channel {
 public:
  static Result<std::unique_ptr<Channel>> open(std::string_view url, const HeadSettings& settings, Millis patience) {
    ALLOT_ASSIGN(const Address address, parse_address(url.substr(url.find("://") + 3)));
    auto channel = std::make_unique<Channel>();
    channel->host_ = address.text();
    ALLOT_ASSIGN(channel->socket_, connect_and_wait(address, patience));
    channel->chain_.reset(BIO_new_socket(channel->socket_.get(), BIO_NOCLOSE));
    if (url.starts_with("https:")) ALLOT_TRY(channel->secure(address.host, settings));
    return channel;
  }

  Result<HttpReply> exchange(std::string_view path, std::string_view body, BootTime deadline) {
    deadline_ = deadline;
    ERR_clear_error();
    ALLOT_TRY(
        write(fmt::format("POST {} HTTP/1.1\r\nHost: {}\r\nContent-Type: application/json\r\n"
                          "Content-Length: {}\r\n\r\n{}",
                          path, host_, body.size(), body)));
    namespace http = boost::beast::http;
    http::response_parser<http::string_body> parser;
    parser.body_limit(kLargestHttpReply);
    parser.eager(true);
    std::string unread;
    while (!parser.is_done()) {
      ALLOT_TRY(read(unread));
      boost::system::error_code problem;
      unread.erase(0, parser.put(boost::asio::buffer(unread), problem));
      if (problem && problem != http::error::need_more) return fail("its answer is not HTTP: {}", problem.message());
    }
    return HttpReply{parser.get().result_int(), std::move(parser.get().body())};
  }

 private:
  Status secure(const std::string& host, const HeadSettings& settings) {
    ALLOT_ASSIGN(const TlsContext context, client_context(settings));
    chain_.reset(BIO_push(BIO_new_ssl(context.get(), 1), chain_.release()));
    BIO_get_ssl(chain_.get(), &tls_);
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls_), host.c_str()) == 1) return {};
    SSL_set1_host(tls_, host.c_str());
    SSL_set_tlsext_host_name(tls_, host.c_str());
    return {};
  }

  Status write(std::string_view bytes) {
    while (!bytes.empty()) {
      size_t written = 0;
      if (BIO_write_ex(chain_.get(), bytes.data(), bytes.size(), &written) == 1) {
        bytes.remove_prefix(written);
      } else {
        ALLOT_TRY(wait());
      }
    }
    return {};
  }

  Status read(std::string& onto) {
    std::array<char, 16384> block;
    size_t count = 0;
    while (BIO_read_ex(chain_.get(), block.data(), block.size(), &count) != 1) ALLOT_TRY(wait());
    onto.append(block.data(), count);
    return {};
  }

  // After a read or a write that did nothing.
  Status wait() {
    if (!BIO_should_retry(chain_.get())) {
      if (tls_ != nullptr && SSL_get_verify_result(tls_) != X509_V_OK)
        return fail("its certificate is not trusted: {}", X509_verify_cert_error_string(SSL_get_verify_result(tls_)));
      return ERR_peek_error() != 0 ? net::openssl_failure("TLS failed") : fail("it closed the connection");
    }
    pollfd wanted{socket_.get(), static_cast<short>(BIO_should_read(chain_.get()) ? POLLIN : POLLOUT), 0};
    const Millis left = deadline_ - read_clocks().boot;
    if (left <= Millis{0} || ::poll(&wanted, 1, static_cast<int>(left.count())) == 0) return fail("it does not answer");
    return {};
  }

  std::string host_;
  posix::Descriptor socket_;
  std::unique_ptr<BIO, net::FreeWith<BIO_free_all>> chain_;
  SSL* tls_ = nullptr;  // in the chain
  BootTime deadline_{};
};

HttpClient::HttpClient(std::string url, HeadSettings settings) : url_(std::move(url)), settings_(std::move(settings)) {}
HttpClient::HttpClient(HttpClient&&) noexcept = default;
HttpClient::~HttpClient() = default;

Result<HttpReply> HttpClient::post(std::string_view path, std::string_view body, Millis patience) {
  const BootTime deadline = read_clocks().boot + patience;
  if (channel_) {
    Result<HttpReply> reply = channel_->exchange(path, body, deadline);
    if (reply) return reply;
    // The server may have closed it while it was idle.
    channel_.reset();
    if (read_clocks().boot >= deadline) return reply;
  }
  ALLOT_ASSIGN(channel_, Channel::open(url_, settings_, deadline - read_clocks().boot));
  Result<HttpReply> reply = channel_->exchange(path, body, deadline);
  if (!reply) channel_.reset();
  return reply;
}

Status check_tls_files(const HeadSettings& settings) {
  ALLOT_TRY(client_context(settings));
  return {};
}

}  // namespace allot::head
