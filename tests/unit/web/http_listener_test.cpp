#include "negotiator/web/http_listener.h"

#include <array>
#include <thread>

#include <arpa/inet.h>
#include <doctest/doctest.h>
#include <sys/socket.h>
#include <unistd.h>

namespace allot::web {
namespace {

// Echoes the path and the body, but never answers /never.
class EchoServer {
 public:
  explicit EchoServer(HttpLimits limits = {}) {
    const auto echo = [](const HttpRequest& request, const Respond& respond) {
      if (request.path != "/never") respond({.body = "<" + request.path + request.body + ">"});
    };
    listener_ = HttpListener::open(loop_, {"127.0.0.1", 0}, echo, limits).value();
    thread_ = std::thread([this] { loop_.run(); });
  }
  ~EchoServer() {
    loop_.post([this] { loop_.stop(); });
    thread_.join();
  }

  int send_only(std::string_view text) const {
    const int client = socket(AF_INET, SOCK_STREAM, 0);
    const sockaddr_in address = {AF_INET, htons(static_cast<uint16_t>(listener_->port())), {htonl(INADDR_LOOPBACK)}};
    REQUIRE(connect(client, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
    REQUIRE(send(client, text.data(), text.size(), MSG_NOSIGNAL) == static_cast<ssize_t>(text.size()));
    return client;
  }

  static std::string read_to_end(int client) {
    std::string text;
    std::array<char, 4096> chunk{};
    for (ssize_t size = 0; (size = read(client, chunk.data(), chunk.size())) > 0;) text.append(chunk.data(), size);
    close(client);
    return text;
  }

  std::string reply_to(std::string_view text) const { return read_to_end(send_only(text)); }
  std::string status_for(std::string_view text) const { return reply_to(text).substr(9, 3); }

 private:
  net::EventLoop loop_;
  std::unique_ptr<HttpListener> listener_;
  std::thread thread_;
};

constexpr std::string_view kLastRequest = "GET /b HTTP/1.1\r\nHost: h\r\nConnection: close\r\n\r\n";

}  // namespace

TEST_CASE("requests share a connection, and HEAD gets no body") {
  const std::string reply = EchoServer().reply_to(
      "GET /a HTTP/1.1\r\nHost: h\r\n\r\nHEAD /h HTTP/1.1\r\nHost: h\r\n\r\n" + std::string(kLastRequest));
  CHECK(reply.find("</a>HTTP/1.1 200") != std::string::npos);
  CHECK(reply.find("</h>") == std::string::npos);
  CHECK(reply.ends_with("</b>"));
}

TEST_CASE("a body arrives whole, and is not taken for the next request") {
  const std::string body(10'000, 'x');
  const std::string reply = EchoServer().reply_to("POST /a HTTP/1.1\r\nHost: h\r\nContent-Length: 10000\r\n\r\n" +
                                                  body + std::string(kLastRequest));
  CHECK(reply.find("</a" + body + ">HTTP/1.1 200") != std::string::npos);
  CHECK(reply.ends_with("</b>"));
}

TEST_CASE("a malformed or oversized request is refused") {
  const EchoServer server;
  CHECK(server.status_for("\x16\x03\x01 hello\r\n\r\n") == "400");
  CHECK(server.status_for("GET / HTTP/1.1\r\n\r\n") == "400");
  CHECK(server.status_for("GET /%zz HTTP/1.1\r\nHost: h\r\n\r\n") == "400");
  CHECK(server.status_for("GET / HTTP/1.1\r\nHost: h\r\nContent-Length: 99999999999\r\n\r\n") == "413");
  CHECK(server.status_for("GET / HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\nfffff\r\n") == "413");
  CHECK(server.status_for("GET / HTTP/1.1\r\nX: " + std::string(40'000, 'x')) == "431");
  CHECK(server.status_for(kLastRequest) == "200");
}

TEST_CASE("a slow client, or a pool that does not answer, times out") {
  const EchoServer server({.patience = Millis{300}, .pool_patience = Millis{300}});
  const int slow = server.send_only("GET / HT");
  CHECK(server.status_for("GET /never HTTP/1.0\r\nHost: h\r\n\r\n") == "504");
  CHECK(EchoServer::read_to_end(slow).starts_with("HTTP/1.1 408"));
}

TEST_CASE("idle connections do not keep a new one out") {
  const EchoServer server({.connections = 2, .patience = Seconds{600}});
  const std::array idle = {server.send_only(""), server.send_only("")};
  CHECK(server.status_for(kLastRequest) == "200");
  CHECK(EchoServer::read_to_end(idle[0]).empty());
  close(idle[1]);
}

}  // namespace allot::web
