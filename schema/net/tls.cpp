#include "schema/net/tls.h"

#include <cerrno>

#include <openssl/err.h>
#include <poll.h>

#include "schema/base/clock.h"
#include "schema/net/openssl.h"

namespace allot::net {

struct Tls::Context {
  std::unique_ptr<SSL_CTX, FreeWith<SSL_CTX_free>> settings;
  std::string authority_digest;
};

namespace {

using SessionPtr = std::unique_ptr<SSL, FreeWith<SSL_free>>;

constexpr long kMaxChainBytes = 8192;

Error session_failure(SSL* session, int cause) {
  if (cause == SSL_ERROR_SYSCALL && errno != 0) return system_failure("the connection broke");
  if (cause != SSL_ERROR_SSL) return Error{std::string(kClosedByPeer)};
  if (const long verdict = SSL_get_verify_result(session); verdict != X509_V_OK) {
    ERR_clear_error();
    return fail("its certificate is not a valid one of this pool ({})", X509_verify_cert_error_string(verdict));
  }
  return openssl_failure("TLS failed");
}

// OpenSSL works on the socket itself, and keeps no buffers for an idle link: a negotiator has thousands.
class TlsStream final : public Stream {
 public:
  TlsStream(posix::Descriptor socket, SessionPtr session) : socket_(std::move(socket)), session_(std::move(session)) {}

  int descriptor() const override { return socket_.get(); }

  Result<size_t> read(std::span<char> buffer) override {
    size_t count = 0;
    errno = 0;
    if (SSL_read_ex(session_.get(), buffer.data(), buffer.size(), &count) == 1) return count;
    return none_unless_failed(SSL_ERROR_WANT_READ);
  }

  Result<size_t> write(std::string_view bytes) override {
    size_t count = 0;
    errno = 0;
    if (SSL_write_ex(session_.get(), bytes.data(), bytes.size(), &count) == 1) return count;
    return none_unless_failed(SSL_ERROR_WANT_WRITE);
  }

 private:
  // After a TLS 1.3 handshake, with no tickets, a read never needs to write nor a write to read.
  Result<size_t> none_unless_failed(int waiting) {
    const int cause = SSL_get_error(session_.get(), 0);
    if (cause == waiting) return size_t{0};
    return session_failure(session_.get(), cause);
  }

  posix::Descriptor socket_;
  SessionPtr session_;
};

bool has_hung_up(int socket) {
  pollfd asked{socket, POLLRDHUP, 0};
  return ::poll(&asked, 1, 0) == 1;
}

// A listener's steps are taken on its line, and a dialler's, which has none, on the loop.
class Handshake : public std::enable_shared_from_this<Handshake> {
 public:
  Handshake(EventLoop& loop, WorkLine* line, posix::Descriptor socket, std::shared_ptr<Tls::Context> context,
            Tls::OnLink done)
      : loop_(loop),
        line_(line),
        context_(std::move(context)),
        socket_(std::move(socket)),
        watch_(std::in_place, loop, socket_.get()),
        timer_(loop),
        done_(std::move(done)) {}

  void begin(Millis patience) {
    loop_.keep(shared_from_this());
    patience_ = patience;
    wait_for(line_ != nullptr ? SSL_ERROR_WANT_READ : SSL_ERROR_WANT_WRITE);
  }

 private:
  // Only the time spent waiting for the other end counts against it.
  void wait_for(int wanted) {
    timer_.start(patience_, [this] { finish(fail("the TLS handshake timed out")); });
    const auto go_on = [this, since = read_clocks().boot] {
      timer_.cancel();
      patience_ -= read_clocks().boot - since;
      advance();
    };
    wanted == SSL_ERROR_WANT_READ ? watch_->when_readable(go_on) : watch_->when_writable(go_on);
  }

  void advance() {
    if (line_ != nullptr) {
      return line_->add(
          session_ ? WorkLine::Step::later : WorkLine::Step::first,
          [self = shared_from_this()] { self->wanted_ = self->step(); }, [this] { after_step(); });
    }
    wanted_ = step();
    after_step();
  }

  // What OpenSSL wants next, or SSL_ERROR_NONE. Its errors are read here, since each thread has its own.
  Result<int> step() {
    if (!session_) {
      // One that gave up while it stood in line is not worth the key exchange.
      if (line_ != nullptr && has_hung_up(socket_.get())) return Error{std::string(kClosedByPeer)};
      session_.reset(SSL_new(context_->settings.get()));
      ALLOT_INVARIANT(session_ && SSL_set_fd(session_.get(), socket_.get()) == 1);
      (line_ == nullptr ? SSL_set_connect_state : SSL_set_accept_state)(session_.get());
    }
    errno = 0;
    const int cause = SSL_get_error(session_.get(), SSL_do_handshake(session_.get()));
    if (cause == SSL_ERROR_NONE || cause == SSL_ERROR_WANT_READ || cause == SSL_ERROR_WANT_WRITE) return cause;
    return session_failure(session_.get(), cause);
  }

  void after_step() {
    if (!wanted_) return finish(wanted_.error());
    if (*wanted_ != SSL_ERROR_NONE) return wait_for(*wanted_);
    X509* shown = SSL_get0_peer_certificate(session_.get());
    Peer peer = shown != nullptr ? holder_named_in(shown) : Peer{};
    watch_.reset();
    finish(std::make_shared<Link>(loop_, std::make_unique<TlsStream>(std::move(socket_), std::move(session_)),
                                  std::move(peer)));
  }

  void finish(Result<LinkPtr> result) {
    const auto self = shared_from_this();
    loop_.release(this);
    done_(std::move(result));
  }

  EventLoop& loop_;
  WorkLine* line_;
  std::shared_ptr<Tls::Context> context_;
  posix::Descriptor socket_;
  SessionPtr session_;
  Result<int> wanted_ = SSL_ERROR_NONE;
  std::optional<Watch> watch_;
  Timer timer_;
  Millis patience_{};
  Tls::OnLink done_;
};

Result<std::shared_ptr<Tls::Context>> new_tls_context() {
  auto context = std::make_shared<Tls::Context>();
  context->settings.reset(SSL_CTX_new(TLS_method()));
  SSL_CTX* settings = context->settings.get();
  if (settings == nullptr || SSL_CTX_set_min_proto_version(settings, TLS1_3_VERSION) != 1) {
    return openssl_failure("cannot set up TLS");
  }
  SSL_CTX_set_verify(settings, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_num_tickets(settings, 0);
  SSL_CTX_set_session_cache_mode(settings, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_max_cert_list(settings, kMaxChainBytes);
  SSL_CTX_set_read_ahead(settings, 1);
  // Frames carry their lengths, so a stream that is cut short is noticed without TLS's help.
  SSL_CTX_set_options(settings, SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(settings,
                   SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS);
  return context;
}

// Trusts the one certificate in the peer's chain that has the wanted digest, then checks the chain as usual.
int verify_against_digest(X509_STORE_CTX* check, void* digest) {
  STACK_OF(X509)* shown = X509_STORE_CTX_get0_untrusted(check);
  for (int i = 0; i < sk_X509_num(shown); ++i) {
    X509* certificate = sk_X509_value(shown, i);
    if (certificate_digest(certificate) == *static_cast<std::string*>(digest)) {
      X509_STORE_add_cert(X509_STORE_CTX_get0_store(check), certificate);
    }
  }
  return X509_verify_cert(check) == 1 ? 1 : 0;
}

}  // namespace

Result<Tls> Tls::for_member(std::string_view identity) {
  ALLOT_ASSIGN(const KeyPtr key, read_private_key(identity));
  ALLOT_ASSIGN(const auto certificates, read_certificates(identity));
  if (certificates.size() != 2) return fail("it must hold two certificates, not {}", certificates.size());
  ALLOT_ASSIGN(auto context, new_tls_context());
  SSL_CTX* settings = context->settings.get();
  if (SSL_CTX_use_certificate(settings, certificates[0].get()) != 1 ||
      SSL_CTX_use_PrivateKey(settings, key.get()) != 1 ||
      SSL_CTX_add1_chain_cert(settings, certificates[1].get()) != 1 ||
      X509_STORE_add_cert(SSL_CTX_get_cert_store(settings), certificates[1].get()) != 1) {
    return openssl_failure("cannot use the key and certificate");
  }
  return Tls(std::move(context));
}

Result<Tls> Tls::for_joining(std::string authority_digest) {
  ALLOT_ASSIGN(auto context, new_tls_context());
  context->authority_digest = std::move(authority_digest);
  SSL_CTX_set_cert_verify_callback(context->settings.get(), verify_against_digest, &context->authority_digest);
  return Tls(std::move(context));
}

void Tls::connect(EventLoop& loop, posix::Descriptor socket, Millis patience, OnLink done) const {
  std::make_shared<Handshake>(loop, nullptr, std::move(socket), context_, std::move(done))->begin(patience);
}

void Tls::accept(EventLoop& loop, WorkLine& line, posix::Descriptor socket, Millis patience, OnLink done) const {
  std::make_shared<Handshake>(loop, &line, std::move(socket), context_, std::move(done))->begin(patience);
}

}  // namespace allot::net
