#include "negotiator/web/web_server.h"

#include "negotiator/web/access.h"
#include "negotiator/web/http_listener.h"
#include "negotiator/web/routes.h"
#include "negotiator/web/sign_in.h"
#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/daemon/caller_lookup.h"
#include "schema/posix/files.h"
#include "schema/posix/users.h"

namespace allot::web {

namespace {

constexpr Seconds kUsualSessionTime = std::chrono::hours{12};
constexpr Seconds kLongestSessionTime = std::chrono::years{100};
constexpr size_t kLookUpsForAUser = 2;

// "hpc.example.org" of "https://hpc.example.org:8443/allot/".
std::string host_of(const std::string& address) {
  const size_t start = address.find("//") + 2;
  return address.substr(start, address.find_first_of(":/", start) - start);
}

}  // namespace

class Server::State {
 public:
  State(net::EventLoop& loop, std::string token_file, PoolAccess pool)
      : loop_(loop),
        token_file_(std::move(token_file)),
        look_ups_(loop, kLookUpsForAUser),
        callers_(loop),
        site_(std::make_shared<Site>(
            Site{std::move(pool), [] { return read_clocks().wall; }, std::bind_front(&State::find_user, this)})) {}

  Site& site() const { return *site_; }

  Status configure(const NetworkSettings& settings) {
    if (!settings.web) {
      listener_.reset();
      site_->address.clear();
      return {};
    }
    ALLOT_ASSIGN(std::string token, load_token(token_file_));
    std::string proxy_secret;
    if (!settings.web_proxy_header.empty()) {
      ALLOT_ASSIGN(proxy_secret, load_token(beside_token("web-proxy-secret")));
    }
    std::shared_ptr<ServerCertificate> certificate;
    if (!settings.web_certificate.empty() || !settings.web_key.empty()) {
      ALLOT_ASSIGN(certificate, load_certificate(settings.web_certificate, settings.web_key));
    }
    if (!listener_ || *settings.web != configured_) ALLOT_TRY(move_to(*settings.web));
    certificate_ = std::move(certificate);
    listener_->use_certificate(certificate_);
    site_->address = settings.web_address.empty() ? own_address() : settings.web_address;
    site_->token = std::move(token);
    site_->host_names = settings.web_hosts;
    site_->host_names.insert(site_->host_names.end(), {posix::host_name(), host_of(site_->address)});
    site_->proxy_header = settings.web_proxy_header;
    site_->proxy_secret = std::move(proxy_secret);
    site_->session_time = std::min(settings.web_session_time.value_or(kUsualSessionTime), kLongestSessionTime);
    return {};
  }

 private:
  std::string beside_token(const std::string& name) const { return posix::parent_folder(token_file_) + "/" + name; }

  std::string own_address() const {
    std::string host = configured_.host;
    if (host == "0.0.0.0" || host == "::") host = posix::host_name();
    if (host.find(':') != std::string::npos) host = "[" + host + "]";
    return fmt::format("{}://{}:{}/", certificate_ ? "https" : "http", host, listener_->port());
  }

  void find_user(const std::string& name, const std::function<void(Result<Caller>)>& found) {
    const auto user = std::make_shared<Result<posix::User>>();
    look_ups_.add(
        static_cast<uint32_t>(std::hash<std::string>()(name)), [user, name] { *user = posix::find_user(name); },
        [this, user, found] { *user ? callers_.find((*user)->uid, (*user)->gid, found) : found(user->error()); });
  }

  Status listen_on(const ListenAddress& address) {
    const auto handler = [site = site_](const HttpRequest& request, const Respond& respond) {
      serve(site, request, respond);
    };
    ALLOT_ASSIGN(listener_, HttpListener::open(loop_, address, handler));
    listener_->use_certificate(certificate_);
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
    const std::string port_file = beside_token("web-port");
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
  net::UserWork look_ups_;
  CallerLookup callers_;
  std::shared_ptr<Site> site_;
  std::shared_ptr<ServerCertificate> certificate_;
  ListenAddress configured_;
  std::unique_ptr<HttpListener> listener_;
};

Server::Server(net::EventLoop& loop, std::string token_file, PoolAccess pool)
    : state_(std::make_unique<State>(loop, std::move(token_file), std::move(pool))) {}

Server::~Server() = default;

Status Server::configure(const NetworkSettings& settings) {
  return state_->configure(settings);
}

std::string Server::address() const {
  return state_->site().address;
}

Status Server::restore(const std::string& key, std::string_view value) {
  return state_->site().credentials.restore(key, value);
}

bool Server::answer(const std::string& submitter, const Caller& caller, const Call& call, const Reply& reply) {
  return answer_access_call(state_->site(), submitter, caller, call, reply);
}

}  // namespace allot::web
