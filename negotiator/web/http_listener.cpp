#include "negotiator/web/http_listener.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <fcntl.h>
// The separate compilation of Asio's TLS, and of Beast's HTTP parser. Beast's src.hpp would add WebSocket and zlib.
#include <boost/asio/ssl/impl/src.hpp>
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

#include "schema/posix/files.h"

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

struct ServerCertificate {
  asio::ssl::context context{asio::ssl::context::tls_server};
};

Result<std::shared_ptr<ServerCertificate>> load_certificate(const std::string& chain_file,
                                                            const std::string& key_file) {
  if (chain_file.empty() || key_file.empty()) return fail("WEB_TLS_CERTIFICATE and WEB_TLS_KEY go together; set both");
  ALLOT_ASSIGN(const std::string chain, posix::read_file(chain_file));
  ALLOT_ASSIGN(const std::string key, posix::read_file(key_file));
  auto certificate = std::make_shared<ServerCertificate>();
  asio::ssl::context& context = certificate->context;
  SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_2_VERSION);
  // Or else OpenSSL would ask the terminal for it.
  context.set_password_callback([](size_t, asio::ssl::context::password_purpose) { return std::string(); });
  error_code problem;
  context.use_certificate_chain(asio::buffer(chain), problem);
  if (problem) return fail("WEB_TLS_CERTIFICATE: {} is not a certificate in PEM: {}", chain_file, problem.message());
  context.use_private_key(asio::buffer(key), asio::ssl::context::pem, problem);
  if (problem || SSL_CTX_check_private_key(context.native_handle()) != 1)
    return fail("WEB_TLS_KEY: {} is not the key of {}, in PEM with no passphrase", key_file, chain_file);
  return certificate;
}

struct HttpListener::Shared : std::enable_shared_from_this<Shared> {
  Shared(net::EventLoop& loop, Handler handler, HttpLimits limits)
      : loop(loop), handler(std::move(handler)), limits(limits), acceptor(loop.context()), pause(loop) {}

  void accept();
  void close_one();

  net::EventLoop& loop;
  Handler handler;
  HttpLimits limits;
  Tcp::acceptor acceptor;
  net::Timer pause;
  std::shared_ptr<ServerCertificate> certificate;
  int32_t port = 0;
  uint64_t accepted = 0;
  std::map<uint64_t, std::shared_ptr<HttpConnection>> connections;  // the oldest first
};

namespace {

// Each read and write shares it, since one of TLS takes several steps and may outlive its connection.
struct Transport {
  Transport(Tcp::socket accepted, std::shared_ptr<ServerCertificate> shown)
      : socket(std::move(accepted)), certificate(std::move(shown)) {
    if (certificate) tls.emplace(socket, certificate->context);
  }

  template <class Operation>
  void on_stream(const Operation& operation) {
    tls ? operation(*tls) : operation(socket);
  }

  Tcp::socket socket;
  std::shared_ptr<ServerCertificate> certificate;
  std::optional<asio::ssl::stream<Tcp::socket&>> tls;
  std::array<char, 4096> chunk{};
};

// The listener owns it, and so it is never left with a timer once the listener is gone.
class HttpConnection : public std::enable_shared_from_this<HttpConnection> {
 public:
  HttpConnection(HttpListener::Shared& listener, uint64_t number, Tcp::socket socket)
      : listener_(listener),
        number_(number),
        transport_(std::make_shared<Transport>(std::move(socket), listener.certificate)),
        timer_(listener.loop) {}

  ~HttpConnection() {
    error_code ignored;
    transport_->socket.close(ignored);
  }

  bool awaits_answer() const { return owes_response_ && parser_ && parser_->is_done(); }

  void start() {
    if (!transport_->tls) return await_request();
    timer_.start(listener_.limits.patience, [this] { close(); });
    const Step shaken = if_alive([](HttpConnection& self, size_t) { self.await_request(); });
    transport_->tls->async_handshake(asio::ssl::stream_base::server, [shaken](error_code how) { shaken(how, 0); });
  }

 private:
  using Step = std::function<void(error_code, size_t)>;

  void await_request() {
    parser_.emplace();
    parser_->eager(true);
    parser_->body_limit(listener_.limits.body_bytes);
    parser_->header_limit(listener_.limits.header_bytes);
    keep_alive_ = head_only_ = false;
    owes_response_ = true;
    timer_.start(listener_.limits.patience, [this] {
      if (input_.empty() && !parser_->got_some()) return close();
      send(error_response(408, "the request took too long to arrive"));
    });
    parse();
  }

  // Asio's handlers may outlive the connection, and then do nothing.
  Step if_alive(std::function<void(HttpConnection&, size_t)> step) {
    return [weak = weak_from_this(), kept = transport_, step = std::move(step)](error_code problem, size_t bytes) {
      if (const auto self = weak.lock()) problem ? self->close() : step(*self, bytes);
    };
  }

  void close() { listener_.connections.erase(number_); }

  void read() {
    if (std::exchange(reading_, true)) return;
    const Step arrived = if_alive([](HttpConnection& self, size_t bytes) {
      self.reading_ = false;
      if (!self.owes_response_) return self.read();
      self.input_.append(self.transport_->chunk.data(), bytes);
      self.parse();
    });
    transport_->on_stream(
        [&](auto& stream) { stream.async_read_some(asio::buffer(transport_->chunk), Step(arrived)); });
  }

  void parse() {
    error_code problem;
    while (!problem && !input_.empty() && !parser_->is_done())
      input_.erase(0, parser_->put(asio::buffer(input_), problem));
    if (problem == http::error::header_limit) return send(error_response(431, "the request's header is too large"));
    if (problem == http::error::body_limit)
      return send(
          error_response(413, fmt::format("a request's body has {} KiB at most", listener_.limits.body_bytes >> 10)));
    if (problem && problem != http::error::need_more)
      return send(error_response(400, "the request is malformed: " + problem.message()));
    parser_->is_done() ? dispatch() : read();
  }

  void dispatch() {
    auto& message = parser_->get();
    head_only_ = message.method() == http::verb::head;
    Result<HttpRequest> request = parse_target(std::string(message.target()));
    if (!request) return send(error_response(400, request.error().message));
    if (message.count(http::field::host) != 1) return send(error_response(400, "a request needs one Host header"));
    if (!head_only_) request->method = std::string(message.method_string());
    for (const auto& field : message) {
      const auto [header, is_first] = request->headers.try_emplace(std::string(field.name_string()));
      header->second += (is_first ? "" : ",") + std::string(field.value());
    }
    request->body = std::move(message.body());
    keep_alive_ = message.keep_alive() && message.version() >= 11;
    timer_.start(listener_.limits.pool_patience,
                 [this] { send(error_response(504, "the pool did not answer in time")); });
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
        response.headers, keep_alive_ ? "" : "Connection: close\r\n"));
    if (!head_only_) *text += response.body;
    timer_.start(listener_.limits.patience, [this] { close(); });
    const Step written = if_alive([text](HttpConnection& self, size_t) { self.sent(); });
    transport_->on_stream([&](auto& stream) { asio::async_write(stream, asio::buffer(*text), Step(written)); });
  }

  void sent() {
    if (keep_alive_) return await_request();
    // Closing with input unread would reset the connection, and the client might lose the response.
    error_code ignored;
    transport_->socket.shutdown(Tcp::socket::shutdown_send, ignored);
    timer_.start(Seconds{1}, [this] { close(); });
    read();
  }

  HttpListener::Shared& listener_;
  uint64_t number_;
  std::shared_ptr<Transport> transport_;
  net::Timer timer_;
  std::string input_;
  std::optional<http::request_parser<http::string_body>> parser_;
  uint64_t responses_ = 0;
  bool reading_ = false;
  bool owes_response_ = false;
  bool keep_alive_ = false;
  bool head_only_ = false;
};

}  // namespace

void HttpListener::Shared::close_one() {
  const auto idle = std::ranges::find_if(connections, [](const auto& entry) { return !entry.second->awaits_answer(); });
  connections.erase(idle == connections.end() ? connections.begin() : idle);
}

void HttpListener::Shared::accept() {
  acceptor.async_accept([weak = weak_from_this()](error_code problem, Tcp::socket socket) {
    const auto self = weak.lock();
    if (!self) return;
    if (problem) return self->pause.start(kPauseAfterAcceptFails, [listener = self.get()] { listener->accept(); });
    fcntl(socket.native_handle(), F_SETFD, FD_CLOEXEC);
    if (self->connections.size() >= self->limits.connections) self->close_one();
    const uint64_t number = ++self->accepted;
    const auto connection = std::make_shared<HttpConnection>(*self, number, std::move(socket));
    self->connections.emplace(number, connection);
    connection->start();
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

void HttpListener::use_certificate(std::shared_ptr<ServerCertificate> certificate) {
  shared_->certificate = std::move(certificate);
}

}  // namespace allot::web
