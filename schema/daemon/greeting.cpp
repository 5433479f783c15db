#include "schema/daemon/greeting.h"

#include "schema/base/text.h"
#include "schema/net/tcp.h"
#include "schema/pool/pool_folder.h"

namespace allot {
namespace {

Result<Hello> check_welcome(const Result<std::string_view>& frame) {
  if (!frame) return frame.error();
  const auto hello = wire::decode<Hello>(*frame);
  if (!hello) return fail("its greeting is malformed");
  if (!hello->refusal.empty()) return fail("refused: {}", printable(hello->refusal));
  ALLOT_TRY(check_protocol(*hello));
  return *hello;
}

void greet_listener(const net::LinkPtr& link, Role wanted, LinkPurpose purpose, const net::Tls::OnLink& done,
                    const Greeting& greeting) {
  if (link->peer().role != wanted) {
    return done(fail("what answers there is the {} {}, not the {}", role_in_words(link->peer().role), link->peer().name,
                     role_in_words(wanted)));
  }
  Hello hello = own_hello(purpose);
  hello.term = greeting.term;
  link->send_message(hello);
  link->receive_one(kOpeningPatience, [weak = std::weak_ptr(link), wanted, purpose, done,
                                       greeting](const Result<std::string_view>& frame) {
    const Result<Hello> welcome = check_welcome(frame);
    if (!welcome) return done(welcome.error());
    const net::LinkPtr welcomed = weak.lock();
    if (wanted == Role::negotiator && purpose == LinkPurpose::session && welcome->reads_pieces)
      welcomed->send_repeats_once();
    if (greeting.on_welcome) greeting.on_welcome(*welcome);
    done(welcomed);
  });
}

}  // namespace

Hello own_hello(LinkPurpose purpose) {
  return {.protocol = kProtocol,
          .oldest_protocol = kOldestProtocol,
          .release = ALLOT_VERSION,
          .purpose = purpose,
          .reads_pieces = true};
}

Status check_protocol(const Hello& theirs) {
  if (theirs.protocol >= kOldestProtocol && theirs.oldest_protocol <= kProtocol) return {};
  return fail("release {} (protocols {} to {}) and release {} (protocols {} to {}) cannot talk: upgrade the older",
              printable(theirs.release.substr(0, 40)), theirs.oldest_protocol, theirs.protocol, ALLOT_VERSION,
              kOldestProtocol, kProtocol);
}

void dial(net::EventLoop& loop, const net::Tls& tls, const Address& address, Role wanted, LinkPurpose purpose,
          net::Tls::OnLink done, const Greeting& greeting) {
  const net::Tls::OnLink finish = [address, done = std::move(done)](Result<net::LinkPtr> link) {
    if (!link) return done(Error{fmt::format("{}: {}", address.text(), link.error().message), true});
    done(std::move(link));
  };
  net::connect_tcp(loop, address, kOpeningPatience, [=, &loop](Result<posix::Descriptor> socket) {
    if (!socket) return finish(socket.error());
    tls.connect(loop, *std::move(socket), kOpeningPatience, [=](const Result<net::LinkPtr>& link) {
      if (!link) return finish(link.error());
      greet_listener(*link, wanted, purpose, finish, greeting);
    });
  });
}

}  // namespace allot
