#include "schema/daemon/redialler.h"

#include <algorithm>

#include "schema/base/clock.h"
#include "schema/daemon/greeting.h"
#include "schema/daemon/log.h"
#include "schema/daemon/placement.h"

namespace allot {
namespace {

constexpr Millis kFirstRedialDelay{20};
// A pool's own daemons are few, and `allot up` waits for them. Those that joined may be thousands.
constexpr Millis kLongestLocalDelay{200};
constexpr Millis kLongestRemoteDelay = Seconds{5};
// A link that ends sooner counts as a failure, so that a peer which is let in and thrown out does not spin.
constexpr Millis kHealthyLinkTime = Seconds{2};
constexpr Millis kNegotiatorSilence = Seconds{20};

}  // namespace

Redialler::Redialler(net::EventLoop& loop, net::Tls tls, PoolFolder folder, LinkPurpose purpose,
                     std::function<void(net::LinkPtr)> on_connected, std::function<void()> on_failed)
    : loop_(loop),
      tls_(std::move(tls)),
      folder_(std::move(folder)),
      purpose_(purpose),
      on_connected_(std::move(on_connected)),
      on_failed_(std::move(on_failed)),
      timer_(loop) {
  timer_.start(Millis{0}, [this] { attempt(); });
}

void Redialler::attempt() {
  const auto address = negotiator_address(folder_);
  if (!address) return failed(address.error());
  dial(loop_, tls_, *address, Role::negotiator, purpose_, [this](const Result<net::LinkPtr>& link) {
    if (!link) return failed(link.error());
    connected(*link);
  });
}

void Redialler::connected(const net::LinkPtr& link) {
  connected_ = true;
  last_failure_.clear();
  link->give_up_after(kNegotiatorSilence);
  link->when_gone([this, since = read_clocks().boot] {
    connected_ = false;
    if (read_clocks().boot - since >= kHealthyLinkTime) delay_ = {};
    retry_later();
  });
  on_connected_(link);
}

void Redialler::failed(const Error& why) {
  if (purpose_ == LinkPurpose::session && std::exchange(last_failure_, why.message) != why.message) {
    log::warning("cannot reach the negotiator, and will keep trying: {}", why.message);
  }
  retry_later();
  if (on_failed_) on_failed_();
}

void Redialler::retry_later() {
  delay_ = std::clamp(delay_ * 2, kFirstRedialDelay, has_joined(folder_) ? kLongestRemoteDelay : kLongestLocalDelay);
  const Millis wait{std::uniform_int_distribution<int64_t>(delay_.count() / 2, delay_.count())(jitter_)};
  timer_.start(wait, [this] { attempt(); });
}

}  // namespace allot
