#include "tests/simulation/host.h"

namespace allot::faults {
namespace {

constexpr WallTime kBeginning{Seconds{1'800'000'000}};
constexpr int64_t kTrueRate = 10'000;
// Within the drift that the promises assume.
constexpr int64_t kMostDrift = 95;

}  // namespace

void Socket::send_frame(std::optional<std::string> frame) {
  if (!open_ || !peer_->open_) return;
  Timeline& timeline = owner_.timeline_;
  Millis due = timeline.now() + timeline.millis(0, std::max(owner_.slowest_link, peer_->owner_.slowest_link).count());
  if (!peer_->arriving_.empty()) due = std::max(due, peer_->arriving_.back().due);
  peer_->arriving_.push_back({due, std::move(frame)});
  timeline.after(due - timeline.now(), [peer = peer_] { peer->deliver(); });
}

void Socket::close() {
  if (!open_) return;
  std::deque<InFlight>& unsent = peer_->arriving_;
  unsent.resize(owner_.timeline_.between(0, static_cast<int64_t>(unsent.size())));
  send_frame(std::nullopt);
  open_ = false;
  arriving_.clear();
}

void Socket::vanish(Millis unnoticed) {
  if (!open_) return;
  close();
  Timeline& timeline = owner_.timeline_;
  std::deque<InFlight>& unsent = peer_->arriving_;
  if (unsent.empty()) return;
  const Millis due = std::max(unsent.back().due, timeline.now() + unnoticed + timeline.millis(0, 1000));
  for (auto at = timeline.between(0, std::ssize(unsent) - 1); at < std::ssize(unsent); ++at) unsent[at].due = due;
  timeline.after(due - timeline.now(), [peer = peer_] { peer->deliver(); });
}

void Socket::deliver() {
  while (open_ && !arriving_.empty() && arriving_.front().due <= owner_.timeline_.now()) {
    if (!owner_.is_healthy() || peer_->owner_.cut_off_) return;
    const std::optional<std::string> frame = std::move(arriving_.front().frame);
    arriving_.pop_front();
    if (frame) {
      on_frame(*frame);
    } else {
      open_ = false;
      on_closed();
    }
  }
}

Host::Host(Timeline& timeline, std::string name)
    : timeline_(timeline),
      name_(std::move(name)),
      rate_(kTrueRate + timeline.between(-kMostDrift, kMostDrift)),
      booted_(-timeline.millis(1, 1'000'000)) {}

Now Host::clock() const {
  return {kBeginning + timeline_.now() * rate_ / kTrueRate + wall_offset_,
          BootTime{(timeline_.now() - booted_) * rate_ / kTrueRate + Millis{1}}};
}

Millis Host::until(BootTime deadline) const {
  const Millis ahead = deadline - clock().boot;
  return ahead <= Millis{0} ? Millis{0} : ahead * kTrueRate / rate_ + Millis{2};
}

void Host::start() {
  if (std::exchange(up_, true)) return;
  timeline_.note("{} starts", name_);
  on_start();
  wake();
}

void Host::crash(Millis unnoticed) {
  if (!std::exchange(up_, false)) return;
  timeline_.note("{} dies", name_);
  ++life_;
  frozen_ = false;
  put_off_.clear();
  wake_at_.reset();
  for (const auto& socket : sockets_) unnoticed > Millis{0} ? socket->vanish(unnoticed) : socket->close();
  on_crash();
}

void Host::set_frozen(bool frozen) {
  if (!up_ || std::exchange(frozen_, frozen) == frozen) return;
  timeline_.note("{} {}", name_, frozen ? "freezes" : "thaws");
  if (frozen) return;
  // Either its timers or its sockets may be served first.
  if (timeline_.one_in(2)) deliver_all();
  for (std::function<void()>& task : std::exchange(put_off_, {})) task();
  deliver_all();
}

void Host::set_cut_off(bool cut_off) {
  if (std::exchange(cut_off_, cut_off) == cut_off) return;
  timeline_.note("{} is {}", name_, cut_off ? "cut off" : "back on the network");
  deliver_all();
}

void Host::deliver_all() {
  for (size_t at = 0; at < sockets_.size(); ++at) {
    sockets_[at]->deliver();
    sockets_[at]->peer_->deliver();
  }
}

void Host::drop_links() {
  if (!up_ || frozen_) return;
  for (size_t at = 0; at < sockets_.size(); ++at) {
    if (!sockets_[at]->open_) continue;
    timeline_.note("{} drops its link to {}", name_, sockets_[at]->peer_->owner_.name_);
    sockets_[at]->close();
    sockets_[at]->on_closed();
  }
}

void Host::step_wall_clock(Millis step) {
  timeline_.note("the clock of {} is stepped by {} ms", name_, step.count());
  wall_offset_ += step;
}

void Host::stop_drifting() {
  rate_ = kTrueRate;
}

void Host::later(Millis delay, std::function<void()> task) {
  timeline_.after(delay, [this, life = life_, run = std::move(task)] {
    if (life != life_) return;
    if (!frozen_) return run();
    put_off_.emplace_back([this, life, run] {
      if (life == life_) run();
    });
  });
}

void Host::wake(Millis delay) {
  const Millis due = timeline_.now() + delay;
  if (wake_at_ && *wake_at_ <= due) return;
  wake_at_ = due;
  later(delay, [this, due] {
    if (wake_at_ != due) return;
    wake_at_.reset();
    take_turn();
  });
}

std::pair<Socket*, Socket*> Host::link_to(Host& other) {
  Socket* near = sockets_.emplace_back(std::make_unique<Socket>(*this)).get();
  Socket* far = other.sockets_.emplace_back(std::make_unique<Socket>(other)).get();
  near->peer_ = far;
  far->peer_ = near;
  return {near, far};
}

}  // namespace allot::faults
