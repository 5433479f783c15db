#include "schema/net/link.h"

#include <array>
#include <cerrno>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "schema/net/tcp.h"

namespace allot::net {
namespace {

constexpr Millis kLingerTime = std::chrono::minutes(1);
// What one link may read or write before the others get a turn.
constexpr size_t kBytesInOneTurn = size_t{256} << 10;
// What a peer with a large backlog must read each time its patience runs, and the backlog that none may have.
constexpr size_t kLeastBacklogRead = kMaxQueuedBytes / 16;
constexpr size_t kLargestBacklog = kMaxQueuedBytes * 15;
constexpr size_t kKeptOutputCapacity = size_t{64} << 10;

using ReadBuffer = std::array<char, size_t{64} << 10>;

}  // namespace

Link::Link(EventLoop& loop, std::unique_ptr<Stream> stream, Peer peer)
    : loop_(loop),
      stream_(std::move(stream)),
      watch_(std::in_place, loop, stream_->descriptor()),
      deadline_(loop),
      backlog_timer_(loop),
      peer_(std::move(peer)),
      local_host_(local_address(stream_->descriptor()).host),
      remote_host_(remote_address(stream_->descriptor()).host) {}

void Link::start(Handlers handlers) {
  if (phase_ == Phase::finishing || phase_ == Phase::closed) return;
  handlers_ = std::make_shared<Handlers>(std::move(handlers));
  loop_.keep(shared_from_this(), [this] { handlers_.reset(); });
  if (phase_ == Phase::broken) return soon(&Link::report_break);
  read_soon();
}

void Link::receive_one(Millis patience, std::function<void(Result<std::string_view>)> done) {
  Handlers handlers;
  handlers.on_frame = [this, done](std::string_view frame) {
    deadline_.cancel();
    handlers_.reset();
    loop_.release(this);
    done(frame);
  };
  handlers.on_closed = [failed = std::move(done)](const Error& why) { failed(why); };
  start(std::move(handlers));
  deadline_.start(patience, [this] { sever(fail("the other end did not answer in time")); });
}

void Link::when_gone(std::function<void()> callback) {
  if (!stream_) return loop_.post(std::move(callback));
  when_gone_.push_back(std::move(callback));
}

void Link::send_repeats_once() {
  encoder_.emplace();
  decoder_.emplace();
}

void Link::give_up_after(Millis silence) {
  backlog_patience_ = silence;
  const auto millis = static_cast<unsigned>(silence.count());
  if (stream_) ::setsockopt(stream_->descriptor(), IPPROTO_TCP, TCP_USER_TIMEOUT, &millis, sizeof millis);
}

void Link::send(std::string_view frame) {
  if (phase_ != Phase::open || write_failed_) return;
  if (frame.size() > posix::kMaxFrameBytes) {
    return sever(fail("a message of {} bytes is over the limit of {} MiB", frame.size(), posix::kMaxFrameBytes >> 20));
  }
  if (queued_bytes() + frame.size() > kLargestBacklog) {
    return sever(fail("the other end has left more than {} MiB unread", kLargestBacklog >> 20));
  }
  const std::optional<std::string> pieced = encoder_ ? encoder_->encode(frame) : std::nullopt;
  posix::append_frame(output_, pieced ? *pieced : frame);
  if (!backlog_timer_.running()) watch_backlog();
  write_soon();
}

void Link::watch_backlog() {
  if (queued_bytes() <= kMaxQueuedBytes) return;
  backlog_timer_.start(backlog_patience_, [this, before = ever_written_] {
    if (queued_bytes() <= kMaxQueuedBytes || ever_written_ - before >= kLeastBacklogRead) return watch_backlog();
    sever(fail("the other end has left more than {} MiB unread", kMaxQueuedBytes >> 20));
  });
}

void Link::resume() {
  if (std::exchange(paused_, false)) read_soon();
}

void Link::close() {
  const LinkPtr self = shared_from_this();
  phase_ = Phase::closed;
  close_socket();
  handlers_.reset();
  loop_.release(this);
}

void Link::close_after_sending() {
  if (phase_ == Phase::broken || write_failed_) return close();
  if (phase_ != Phase::open) return;
  phase_ = Phase::finishing;
  loop_.keep(shared_from_this());
  handlers_.reset();
  deadline_.start(kLingerTime, [this] { close(); });
  write_soon();
}

void Link::sever(Error why) {
  if (phase_ == Phase::finishing) return close();
  if (phase_ != Phase::open) return;
  phase_ = Phase::broken;
  why_broken_ = std::move(why);
  why_broken_.retry_may_help = true;
  soon(&Link::report_break);
  close_socket();
}

void Link::soon(void (Link::*step)()) {
  loop_.post([weak = weak_from_this(), step] {
    if (const LinkPtr self = weak.lock()) (*self.*step)();
  });
}

void Link::read_soon() {
  if (!std::exchange(read_posted_, true)) soon(&Link::read);
}

void Link::read() {
  read_posted_ = false;
  ReadBuffer buffer;
  for (size_t taken = 0; deliver_frames(taken);) {
    if (taken >= kBytesInOneTurn) return read_soon();
    const auto progress = stream_->read(buffer);
    if (!progress) return sever(progress.error());
    if (*progress == 0) return watch_->when_readable([this] { shared_from_this()->read(); });
    reader_.feed({buffer.data(), *progress});
    taken += *progress;
  }
}

// Returns whether it wants more bytes. A frame that came in pieces adds its whole length to `taken`.
bool Link::deliver_frames(size_t& taken) {
  while (phase_ == Phase::open && handlers_ && !paused_) {
    if (taken >= 2 * kBytesInOneTurn) return true;
    const auto frame = reader_.next();
    if (!frame) {
      sever(frame.error());
      return false;
    }
    if (!*frame) return true;
    const bool is_pieced = decoder_ && RepeatDecoder::is_encoded(**frame);
    const Result<std::string> whole = is_pieced ? decoder_->decode(**frame) : std::string();
    if (!whole) {
      sever(whole.error());
      return false;
    }
    taken += whole->size();
    if (const auto handlers = handlers_; handlers->on_frame) handlers->on_frame(is_pieced ? *whole : **frame);
  }
  return false;
}

void Link::write_soon() {
  if (!std::exchange(writing_, true)) soon(&Link::write);
}

void Link::write() {
  if (!stream_) return;
  if (written_ > output_.size() / 2) output_.erase(0, std::exchange(written_, 0));
  for (const size_t first = written_; written_ < output_.size();) {
    if (written_ - first >= kBytesInOneTurn) return soon(&Link::write);
    const auto progress = stream_->write(std::string_view(output_).substr(written_));
    if (!progress) {
      if (phase_ != Phase::open) return close();
      // What the other end sent before it left is still to be delivered. The read then finds the end.
      write_failed_ = true;
      output_.clear();
      written_ = 0;
      ::shutdown(stream_->descriptor(), SHUT_RDWR);
      return;
    }
    if (*progress == 0) return watch_->when_writable([this] { shared_from_this()->write(); });
    written_ += *progress;
    ever_written_ += *progress;
  }
  writing_ = false;
  output_.clear();
  written_ = 0;
  if (output_.capacity() > kKeptOutputCapacity) output_.shrink_to_fit();
  if (phase_ == Phase::finishing) {
    ::shutdown(stream_->descriptor(), SHUT_WR);
    return discard_input();
  }
  if (const auto handlers = handlers_; handlers && handlers->on_drained) handlers->on_drained();
}

// Closing a socket that has unread input resets it, and the other end would lose the last frames.
void Link::discard_input() {
  ReadBuffer buffer;
  const ssize_t count = ::recv(stream_->descriptor(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) return close();
  watch_->when_readable([this] { discard_input(); });
}

void Link::close_socket() {
  backlog_timer_.cancel();
  deadline_.cancel();
  watch_.reset();
  stream_.reset();
  std::string().swap(output_);
  written_ = 0;
  for (auto& callback : std::exchange(when_gone_, {})) loop_.post(std::move(callback));
}

void Link::report_break() {
  if (phase_ != Phase::broken || !handlers_) return;
  const auto handlers = handlers_;
  close();
  if (handlers->on_closed) handlers->on_closed(why_broken_);
}

LinkPtr unix_link(EventLoop& loop, posix::Descriptor socket) {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &credentials, &size);
  return std::make_shared<Link>(loop, plain_stream(std::move(socket)), Peer{.process_id = credentials.pid});
}

ConnectionPtr adopt_unix(EventLoop& loop, posix::Descriptor socket) {
  return unix_link(loop, std::move(socket));
}

}  // namespace allot::net
