#include "negotiator/web/http_listener.h"

#include <array>
#include <map>
#include <optional>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <fcntl.h>
// Beast's separate compilation, of only the parts that parse HTTP. Its src.hpp would add WebSocket and zlib.
#include <boost/beast/core/impl/string.ipp>
#include <boost/beast/http/detail/basic_parser.ipp>
#include <boost/beast/http/detail/rfc7230.ipp>
#include <boost/beast/http/impl/basic_parser.ipp>
#include <boost/beast/http/impl/error.ipp>
#include <boost/beast/http/impl/field.ipp>
#include <boost/beast/http/impl/fields.ipp>
#include <boost/beast/http/impl/rfc7230.ipp>
#include <boost/beast/http/impl/status.ipp>
#include <boost/beast/http/impl/verb.ipp>

namespace allot::web {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;
using Tcp = asio::ip::tcp;

constexpr Millis kPauseAfterAcceptFails{200};
constexpr std::string_view kStandardHeaders =
    "Cache-Control: no-store\r\n"
    "X-Content-Type-Options: nosniff\r\n"
    "Referrer-Policy: no-referrer\r\n"
    "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'\r\n";

class HttpConnection;

}  // namespace

struct HttpListener::Shared : std::enable_shared_from_this<Shared> {
  Shared(net::EventLoop& loop, Handler handler, HttpLimits limits)
      : loop(loop), handler(std::move(handler)), limits(limits), acceptor(loop.context()), pause(loop) {}

  void accept();

  net::EventLoop& loop;
  Handler handler;
  HttpLimits limits;
  Tcp::acceptor acceptor;
  net::Timer pause;
  int32_t port = 0;
  uint64_t accepted = 0;
  std::map<uint64_t, std::shared_ptr<HttpConnection>> connections;  // the oldest first
};

namespace {

// The listener owns it, and so it is never left with a timer once the listener is gone.
class HttpConnection : public std::enable_shared_from_this<HttpConnection> {
 public:
  HttpConnection(HttpListener::Shared& listener, uint64_t number, Tcp::socket socket)
      : listener_(listener), number_(number), socket_(std::move(socket)), timer_(listener.loop) {}

  void await_request() {
    parser_.emplace();
    parser_->header_limit(listener_.limits.header_bytes);
    keep_alive_ = head_only_ = false;
    owes_response_ = true;
    timer_.start(listener_.limits.patience, [this] {
      if (input_.empty() && !parser_->got_some()) return close();
      send(error_response(408, "the request took too long to arrive"));
    });
    parse();
  }

 private:
  // Asio's handlers may outlive the connection, and then do nothing.
  template <class Step>
  auto if_alive(Step step) {
    return [weak = weak_from_this(), step](error_code problem, size_t bytes) {
      if (const auto self = weak.lock()) problem ? self->close() : step(*self, bytes);
    };
  }

  void close() { listener_.connections.erase(number_); }

  void read() {
    if (std::exchange(reading_, true)) return;
    socket_.async_read_some(asio::buffer(chunk_), if_alive([](HttpConnection& self, size_t bytes) {
                              self.reading_ = false;
                              if (!self.owes_response_) return self.read();
                              self.input_.append(self.chunk_.data(), bytes);
                              self.parse();
                            }));
  }

  void parse() {
    error_code problem = http::error::need_more;
    if (!input_.empty()) {
      problem = {};
      input_.erase(0, parser_->put(asio::buffer(input_), problem));
    }
    if (problem == http::error::header_limit) return send(error_response(431, "the request's header is too large"));
    if (problem == http::error::need_more || (!problem && !parser_->is_header_done())) return read();
    if (problem && problem != http::error::body_limit)
      return send(error_response(400, "the request is malformed: " + problem.message()));
    const http::verb method = parser_->get().method();
    if (method != http::verb::get && method != http::verb::head)
      return send(error_response(405, "the API is read-only"));
    if (problem || !parser_->is_done()) return send(error_response(413, "a request has no body"));
    head_only_ = method == http::verb::head;
    dispatch();
  }

  void dispatch() {
    const auto& message = parser_->get();
    Result<HttpRequest> request = parse_target(std::string(message.target()));
    if (!request) return send(error_response(400, request.error().message));
    if (message.count(http::field::host) != 1) return send(error_response(400, "a request needs one Host header"));
    request->host = std::string(message[http::field::host]);
    request->authorization = std::string(message[http::field::authorization]);
    keep_alive_ = message.keep_alive() && message.version() >= 11;
    timer_.start(listener_.limits.patience, [this] { send(error_response(504, "the pool did not answer in time")); });
    listener_.handler(*request, [weak = weak_from_this(), turn = responses_](HttpResponse response) {
      if (const auto self = weak.lock(); self && self->responses_ == turn) self->send(std::move(response));
    });
  }

  void send(HttpResponse response) {
    ++responses_;
    owes_response_ = false;
    const auto text = std::make_shared<std::string>(fmt::format(
        "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\n{}{}{}{}\r\n", response.status,
        std::string(http::obsolete_reason(http::int_to_status(response.status))), response.content_type,
        response.body.size(), kStandardHeaders, response.status == 401 ? "WWW-Authenticate: Bearer\r\n" : "",
        response.status == 405 ? "Allow: GET, HEAD\r\n" : "", keep_alive_ ? "" : "Connection: close\r\n"));
    if (!head_only_) *text += response.body;
    timer_.start(listener_.limits.patience, [this] { close(); });
    asio::async_write(socket_, asio::buffer(*text), if_alive([text](HttpConnection& self, size_t) { self.sent(); }));
  }

  void sent() {
    if (keep_alive_) return await_request();
    // Closing with input unread would reset the connection, and the client might lose the response.
    error_code ignored;
    socket_.shutdown(Tcp::socket::shutdown_send, ignored);
    timer_.start(Seconds{1}, [this] { close(); });
    read();
  }

  HttpListener::Shared& listener_;
  uint64_t number_;
  std::array<char, 4096> chunk_{};
  Tcp::socket socket_;
  net::Timer timer_;
  std::string input_;
  std::optional<http::request_parser<http::empty_body>> parser_;
  uint64_t responses_ = 0;
  bool reading_ = false;
  bool owes_response_ = false;
  bool keep_alive_ = false;
  bool head_only_ = false;
};

}  // namespace

void HttpListener::Shared::accept() {
  acceptor.async_accept([weak = weak_from_this()](error_code problem, Tcp::socket socket) {
    const auto self = weak.lock();
    if (!self) return;
    if (problem) return self->pause.start(kPauseAfterAcceptFails, [listener = self.get()] { listener->accept(); });
    fcntl(socket.native_handle(), F_SETFD, FD_CLOEXEC);
    if (self->connections.size() >= self->limits.connections) self->connections.erase(self->connections.begin());
    const uint64_t number = ++self->accepted;
    const auto connection = std::make_shared<HttpConnection>(*self, number, std::move(socket));
    self->connections.emplace(number, connection);
    connection->await_request();
    self->accept();
  });
}

Result<std::unique_ptr<HttpListener>> HttpListener::open(net::EventLoop& loop, const ListenAddress& address,
                                                         Handler handler, HttpLimits limits) {
  auto shared = std::make_shared<Shared>(loop, std::move(handler), limits);
  Tcp::acceptor& acceptor = shared->acceptor;
  error_code problem;
  const Tcp::endpoint endpoint(asio::ip::make_address(address.host, problem), static_cast<uint16_t>(address.port));
  if (!problem) acceptor.open(endpoint.protocol(), problem);
  if (!problem) acceptor.set_option(Tcp::acceptor::reuse_address(true), problem);
  if (!problem) acceptor.bind(endpoint, problem);
  if (!problem) acceptor.listen(Tcp::acceptor::max_listen_connections, problem);
  if (!problem) shared->port = acceptor.local_endpoint(problem).port();
  if (problem)
    return fail("WEB_LISTEN: cannot listen on {} port {}: {}", address.host, address.port, problem.message());
  fcntl(acceptor.native_handle(), F_SETFD, FD_CLOEXEC);
  shared->accept();
  return std::unique_ptr<HttpListener>(new HttpListener(std::move(shared)));
}

HttpListener::~HttpListener() = default;

int32_t HttpListener::port() const {
  return shared_->port;
}

}  // namespace allot::web
