#include "negotiator/web/web_server.h"

#include "negotiator/web/access.h"
#include "negotiator/web/http_listener.h"
#include "negotiator/web/routes.h"
#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/posix/files.h"
#include "schema/posix/users.h"

namespace allot::web {

class Server::State {
 public:
  State(net::EventLoop& loop, std::string token_file, Ask ask)
      : loop_(loop),
        token_file_(std::move(token_file)),
        site_(std::make_shared<Site>(Site{std::move(ask), [] { return read_clocks().wall; }})) {}

  Status configure(const NetworkSettings& settings) {
    if (!settings.web) {
      listener_.reset();
      return {};
    }
    ALLOT_ASSIGN(std::string token, load_token(token_file_));
    if (!listener_ || *settings.web != configured_) ALLOT_TRY(move_to(*settings.web));
    site_->token = std::move(token);
    site_->host_names = settings.web_hosts;
    site_->host_names.push_back(posix::host_name());
    return {};
  }

  std::string address() const {
    if (!listener_) return {};
    const std::string& host = configured_.host;
    if (host == "0.0.0.0" || host == "::") return fmt::format("http://{}:{}/", posix::host_name(), listener_->port());
    return fmt::format("http://{}:{}/", host.find(':') == std::string::npos ? host : "[" + host + "]",
                       listener_->port());
  }

  std::string page_address() const { return listener_ ? address() + "?token=" + site_->token : std::string(); }

 private:
  Status listen_on(const ListenAddress& address) {
    const auto handler = [site = site_](const HttpRequest& request, const Respond& respond) {
      serve(site, request, respond);
    };
    ALLOT_ASSIGN(listener_, HttpListener::open(loop_, address, handler));
    return {};
  }

  Status move_to(const ListenAddress& wanted) {
    // One port cannot be bound twice, as when only the host changes from 127.0.0.1 to 0.0.0.0.
    const bool same_port = listener_ && listener_->port() == wanted.port;
    if (same_port) listener_.reset();
    Status status = wanted.port == 0 ? listen_on_any_port(wanted.host) : listen_on(wanted);
    if (status) configured_ = wanted;
    if (!status && same_port) ALLOT_TRY(listen_on({configured_.host, wanted.port}));
    return status;
  }

  // Takes the last run's port if that is free, so that an open page carries on after a restart.
  Status listen_on_any_port(const std::string& host) {
    const std::string port_file = posix::parent_folder(token_file_) + "/web-port";
    const Result<std::string> last = posix::read_file(port_file);
    const auto port = static_cast<uint16_t>(last ? parse_integer(*last).value_or(0) : 0);
    if (port != 0 && listen_on({host, port})) return {};
    ALLOT_TRY(listen_on({host, 0}));
    // A full disk only costs the next run its port.
    (void)posix::write_file_atomically(port_file, std::to_string(listener_->port()), 0600, posix::Durability::unsynced);
    return {};
  }

  net::EventLoop& loop_;
  std::string token_file_;
  std::shared_ptr<Site> site_;
  ListenAddress configured_;
  std::unique_ptr<HttpListener> listener_;
};

Server::Server(net::EventLoop& loop, std::string token_file, Ask ask)
    : state_(std::make_unique<State>(loop, std::move(token_file), std::move(ask))) {}

Server::~Server() = default;

Status Server::configure(const NetworkSettings& settings) {
  return state_->configure(settings);
}

std::string Server::address() const {
  return state_->address();
}

std::string Server::page_address() const {
  return state_->page_address();
}

}  // namespace allot::web
