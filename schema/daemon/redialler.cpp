#include "schema/daemon/redialler.h"

#include <algorithm>

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/daemon/greeting.h"
#include "schema/daemon/log.h"
#include "schema/daemon/placement.h"
#include "schema/posix/files.h"

namespace allot {
namespace {

constexpr Millis kFirstRedialDelay{20};
// A pool's own daemons are few, and `allot up` waits for them. Those that joined may be thousands.
constexpr Millis kLongestLocalDelay{200};
constexpr Millis kLongestRemoteDelay = Seconds{5};
// A standby's kernel refuses the connection, so this costs it next to nothing.
constexpr Millis kStandbyDelay = Seconds{1};
// A link that ends sooner counts as a failure, so that a peer which is let in and thrown out does not spin.
constexpr Millis kHealthyLinkTime = Seconds{2};
constexpr Millis kNegotiatorSilence = Seconds{20};

}  // namespace

Redialler::Redialler(net::EventLoop& loop, net::Tls tls, PoolFolder folder, LinkPurpose purpose,
                     std::function<void(net::LinkPtr)> on_connected, std::function<void()> on_failed, int64_t term)
    : loop_(loop),
      tls_(std::move(tls)),
      folder_(std::move(folder)),
      purpose_(purpose),
      on_connected_(std::move(on_connected)),
      on_failed_(std::move(on_failed)),
      own_term_(term),
      timer_(loop) {
  timer_.start(Millis{0}, [this] { attempt(); });
}

LinkState Redialler::state() const {
  std::vector<std::string> problems;
  problems.reserve(failures_.size());
  for (const auto& [address, problem] : failures_) problems.push_back(problem);
  return {connected_, join(problems, "; ")};
}

Result<std::vector<Address>> Redialler::addresses() const {
  ALLOT_ASSIGN(const Address first, negotiator_address(folder_));
  std::vector<Address> all{first};
  if (own_term_ != 0) return all;
  std::set<std::string> others(heads_.begin(), heads_.end());
  for (std::string& head : known_heads(folder_)) others.insert(std::move(head));
  others.erase(first.text());
  for (const std::string& head : others) {
    if (auto address = parse_address(head)) all.push_back(*std::move(address));
  }
  return all;
}

void Redialler::attempt() {
  const auto all = addresses();
  if (!all) return failed("", all.error());
  failures_.erase("");
  has_several_ = all->size() > 1;
  for (const Address& address : *all) {
    if (!names_of_head_.contains(address.text()) && dialling_.insert(address.text()).second) dial_one(address);
  }
  if (has_several_) retry_later();
}

void Redialler::dial_one(const Address& address) {
  const auto hello = std::make_shared<Hello>();
  dial(loop_, tls_, address, Role::negotiator, purpose_,
       [this, address, hello](const Result<net::LinkPtr>& link) {
         dialling_.erase(address.text());
         if (!link) return failed(address.text(), link.error());
         welcomed({*link, address, *hello});
       },
       {own_term_, [hello](const Hello& theirs) { *hello = theirs; }});
}

void Redialler::welcomed(Welcomed next) {
  if (!connected_) return connected(next);
  if (next.hello.term < (successor_ ? successor_->hello.term : term_)) return next.link->close();
  // With the same term it is the same head by another name, which has closed the first link for this one.
  if (successor_) successor_->link->close();
  if (const net::LinkPtr old = link_.lock()) old->sever(fail("the head at {} has taken over", next.address.text()));
  successor_ = std::move(next);
}

void Redialler::connected(const Welcomed& next) {
  if (std::exchange(term_, next.hello.term) != next.hello.term) names_of_head_.clear();
  connected_ = true;
  link_ = next.link;
  address_ = next.address;
  names_of_head_.insert(address_.text());
  failures_.clear();
  if (own_term_ == 0) learn_heads(next);
  next.link->give_up_after(kNegotiatorSilence);
  next.link->when_gone([this, since = read_clocks().boot] {
    connected_ = false;
    if (const auto successor = std::exchange(successor_, std::nullopt); successor && successor->link->is_open())
      return connected(*successor);
    names_of_head_.clear();
    if (read_clocks().boot - since >= kHealthyLinkTime) delay_ = {};
    retry_later();
  });
  has_several_ = !heads_.empty();
  if (has_several_) retry_later();
  on_connected_(next.link);
}

void Redialler::learn_heads(const Welcomed& next) {
  heads_ = next.hello.heads;
  Status noted;
  // The pool has gone back to one head, which may not be the one that this folder joined at.
  if (heads_.empty() && posix::exists(folder_.heads_file()))
    noted = posix::write_file_atomically(folder_.negotiator_address_file(), next.address.text() + "\n", 0644);
  if (noted) noted = note_heads(folder_, heads_);
  if (!noted) log::warning("cannot store the addresses of the pool's heads: {}", noted.error().message);
}

void Redialler::failed(const std::string& address, const Error& why) {
  if (!timer_.running()) retry_later();
  if (connected_) return;
  if (std::exchange(failures_[address], why.message) != why.message && purpose_ == LinkPurpose::session) {
    log::warning("cannot reach the negotiator, and will keep trying: {}", why.message);
  }
  if (on_failed_) on_failed_();
}

void Redialler::retry_later() {
  if (connected_ && !has_several_) return;
  const Millis longest = has_several_ ? kStandbyDelay : has_joined(folder_) ? kLongestRemoteDelay : kLongestLocalDelay;
  delay_ = std::clamp(delay_ * 2, kFirstRedialDelay, longest);
  const Millis wait{std::uniform_int_distribution<int64_t>(delay_.count() / 2, delay_.count())(jitter_)};
  timer_.start(wait, [this] { attempt(); });
}

}  // namespace allot
