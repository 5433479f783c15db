// Reads pieces of jobs' output files with their owners' rights, off the loop.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "schema/net/user_work.h"
#include "submit/core/base/effects.h"

namespace allot::submit {

class OutputReader {
 public:
  explicit OutputReader(net::EventLoop& loop);

  // `done` is called once, within a few seconds even if the file system hangs.
  void read(const std::shared_ptr<const OutputRead>& wanted, const std::function<void(const Answer&)>& done);

 private:
  struct Pending {
    Pending(net::EventLoop& loop, std::function<void(const Answer&)> then) : patience(loop), done(std::move(then)) {}
    net::Timer patience;
    std::function<void(const Answer&)> done;
  };

  void conclude(uint64_t number, const Answer& answer);

  net::EventLoop& loop_;
  net::UserWork work_;
  std::map<uint64_t, Pending> pending_;
  uint64_t last_number_ = 0;
};

}  // namespace allot::submit
