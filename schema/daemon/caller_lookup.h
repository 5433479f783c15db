// Learns a caller's name and groups from the name service, off the loop.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "schema/base/result.h"
#include "schema/net/user_work.h"
#include "schema/proto/call.h"

namespace allot {

// Blocks on the name service.
Caller look_up_caller(uint32_t uid, uint32_t gid);

// A slow look-up delays only its own user's calls, which share it. It must outlive the loop's run.
class CallerLookup {
 public:
  using Found = std::function<void(Result<Caller>)>;
  using NameService = std::function<Caller(uint32_t uid, uint32_t gid)>;

  struct Times {
    Millis fresh = Seconds{2};              // an answer is used again for so long
    Millis usable = std::chrono::hours(1);  // and for so long while the name service is slow,
    Millis slow = Seconds{2};               // which it is after this
    Millis patience = Seconds{30};          // with no usable answer, the caller is refused after this
  };

  CallerLookup(net::EventLoop& loop, Times times, NameService names)
      : loop_(loop), times_(times), names_(std::move(names)), work_(loop, kShare) {}
  explicit CallerLookup(net::EventLoop& loop) : CallerLookup(loop, Times(), look_up_caller) {}

  // May call back at once. A retry may help after any failure.
  void find(uint32_t uid, uint32_t gid, Found found);

 private:
  static constexpr size_t kShare = 2;

  struct Entry {
    explicit Entry(net::EventLoop& loop) : timer(loop) {}
    uint32_t uid = 0;
    std::optional<Caller> known;
    BootTime known_at{};
    bool asking = false;  // with the timer not running, it has been given up on
    std::vector<Found> waiting;
    net::Timer timer;
  };

  void ask(Entry& entry, uint32_t gid);
  bool knows(const Entry& entry, Millis longest_age) const;
  void answer_waiting(Entry& entry) const;

  net::EventLoop& loop_;
  Times times_;
  NameService names_;
  net::UserWork work_;
  std::map<std::pair<uint32_t, uint32_t>, Entry> entries_;
};

}  // namespace allot
