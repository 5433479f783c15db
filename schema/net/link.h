// The real Connection: frames over a Stream, driven by the loop.
#pragma once

#include <optional>
#include <vector>

#include "schema/net/connection.h"
#include "schema/net/frame_reader.h"
#include "schema/net/repeats.h"
#include "schema/net/stream.h"

namespace allot::net {

class Link final : public Connection, public std::enable_shared_from_this<Link> {
 public:
  Link(EventLoop& loop, std::unique_ptr<Stream> stream, Peer peer);
  ~Link() override { close_socket(); }

  void start(Handlers handlers) override;
  void send(std::string_view frame) override;
  size_t queued_bytes() const override { return output_.size() - written_; }
  void pause() override { paused_ = true; }
  void resume() override;
  void close() override;
  void close_after_sending() override;
  void sever(Error why) override;
  bool is_open() const override { return phase_ == Phase::open; }
  const Peer& peer() const override { return peer_; }
  void set_release(std::string release) { peer_.release = std::move(release); }
  std::string local_host() const override { return local_host_; }
  std::string remote_host() const override { return remote_host_; }

  void set_max_frame_bytes(size_t bytes) { reader_.set_max_frame_bytes(bytes); }
  // Once both ends have agreed to it. Every frame must then be a Protobuf message.
  void send_repeats_once();
  // Starts it for one frame. Then it is as if never started, so later frames wait for the next start(). If the link
  // closes or the time is up first, `done` gets the error.
  void receive_one(Millis patience, std::function<void(Result<std::string_view>)> done);
  // Runs on the loop after the socket is closed, for whatever cause, and after on_closed.
  void when_gone(std::function<void()> callback);
  // Gives up on a TCP peer that acknowledges nothing for this long, or any that reads little of a large backlog. Only
  // for a link that is never paused.
  void give_up_after(Millis silence);

 private:
  enum class Phase {
    open,
    finishing,  // writing what is queued, then waiting for the other end to hang up
    broken,     // the socket is closed, and on_closed is yet to be called
    closed,
  };

  void soon(void (Link::*step)());
  void read_soon();
  void read();
  bool deliver_frames(size_t& taken);
  void watch_backlog();
  void write_soon();
  void write();
  void discard_input();
  void close_socket();
  void report_break();

  EventLoop& loop_;
  std::unique_ptr<Stream> stream_;
  std::optional<Watch> watch_;
  Timer deadline_;
  Timer backlog_timer_;
  Millis backlog_patience_ = Seconds{30};
  Peer peer_;
  std::string local_host_;
  std::string remote_host_;

  Phase phase_ = Phase::open;
  std::shared_ptr<Handlers> handlers_;
  std::vector<std::function<void()>> when_gone_;
  Error why_broken_;

  std::optional<RepeatEncoder> encoder_;
  std::optional<RepeatDecoder> decoder_;

  FrameReader reader_;
  bool paused_ = false;
  bool read_posted_ = false;

  std::string output_;
  size_t written_ = 0;
  size_t ever_written_ = 0;
  bool writing_ = false;  // a write is posted, or waits for the socket
  bool write_failed_ = false;
};

using LinkPtr = std::shared_ptr<Link>;

// The same as adopt_unix.
LinkPtr unix_link(EventLoop& loop, posix::Descriptor socket);

}  // namespace allot::net
