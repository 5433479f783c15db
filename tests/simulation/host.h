// A daemon's process on a machine with a clock of its own, and its end of the fake network.
#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "schema/wire/message.h"
#include "tests/simulation/timeline.h"

namespace allot::faults {

class Host;

// One end of an ordered link. What is sent while either host is cut off waits, as it does in TCP.
class Socket {
 public:
  explicit Socket(Host& owner) : owner_(owner) {}

  template <class Message>
  void send(const Message& message) {
    send_frame(wire::encode(message));
  }
  // What it has sent may or may not still arrive.
  void close();
  // The same, but the other end hears of it, and perhaps of what was sent, only after that long.
  void vanish(Millis unnoticed);
  // Hands over whatever is due and can pass.
  void deliver();
  bool is_open() const { return open_; }

  std::function<void(const std::string&)> on_frame;
  std::function<void()> on_closed;

 private:
  friend class Host;
  struct InFlight {
    Millis due{};
    std::optional<std::string> frame;  // absent is the end of the stream
  };

  void send_frame(std::optional<std::string> frame);

  Host& owner_;
  Socket* peer_ = nullptr;
  std::deque<InFlight> arriving_;
  bool open_ = true;
};

class Host {
 public:
  Host(Timeline& timeline, std::string name);
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  virtual ~Host() = default;

  const std::string& name() const { return name_; }
  bool is_up() const { return up_; }
  bool is_frozen() const { return frozen_; }
  bool is_cut_off() const { return cut_off_; }
  bool is_healthy() const { return up_ && !frozen_ && !cut_off_; }

  // Each does nothing if the host is that way already.
  void start();
  // With `unnoticed`, the machine is gone too: its peers hear nothing for that long, and may then get its last words.
  void crash(Millis unnoticed = {});
  void set_frozen(bool frozen);
  void set_cut_off(bool cut_off);
  // It gives up on its links, as after a keep-alive's time-out.
  void drop_links();
  void step_wall_clock(Millis step);
  // Before it starts.
  void stop_drifting();

  Now clock() const;
  // How much true time passes before this host's clock shows `deadline`.
  Millis until(BootTime deadline) const;

  // The longest that a frame takes.
  Millis slowest_link{5};

 protected:
  virtual void on_start() = 0;
  virtual void on_crash() = 0;
  virtual void take_turn() = 0;

  // Runs in this life of the process or never, and not while it is frozen.
  void later(Millis delay, std::function<void()> task);
  // Has take_turn() called after `delay`, or sooner.
  void wake(Millis delay = {});
  // Links two hosts, and returns this one's end and the other's.
  std::pair<Socket*, Socket*> link_to(Host& other);
  void restart_boot_clock() { booted_ = timeline_.now(); }

  Timeline& timeline_;

 private:
  friend class Socket;

  void deliver_all();

  std::string name_;
  bool up_ = false;
  bool frozen_ = false;
  bool cut_off_ = false;
  uint64_t life_ = 0;
  std::vector<std::function<void()>> put_off_;
  std::optional<Millis> wake_at_;
  std::vector<std::unique_ptr<Socket>> sockets_;  // kept for the whole run, so that events may point at them
  int64_t rate_;                                  // of its clock, in ten-thousandths of true time
  Millis booted_;
  Millis wall_offset_{};
};

}  // namespace allot::faults
