// Runs the site's mail hook, as the job's owner, a few calls at a time.
#pragma once

#include <deque>

#include "schema/net/event_loop.h"
#include "submit/core/effects.h"

namespace allot::submit {

class Mailer {
 public:
  explicit Mailer(net::EventLoop& loop) : loop_(loop) {}

  // Mail that fails, or that finds too much waiting, is logged and dropped.
  void send(Mail mail);

 private:
  void start_next();

  net::EventLoop& loop_;
  std::deque<Mail> waiting_;
  int running_ = 0;
};

}  // namespace allot::submit
