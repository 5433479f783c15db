// Runs the site's mail hook, as the job's owner, a few calls at a time for each user.
#pragma once

#include "schema/net/user_work.h"
#include "submit/core/base/effects.h"

namespace allot::submit {

class Mailer {
 public:
  explicit Mailer(net::EventLoop& loop);

  // Mail that fails, or that finds too much of its user's waiting, is logged and dropped.
  void send(Mail mail);

 private:
  net::UserWork hooks_;
};

}  // namespace allot::submit
