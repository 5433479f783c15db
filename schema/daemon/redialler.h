// Keeps one link to the negotiator, dialling again with back-off and jitter whenever it is gone.
#pragma once

#include <random>

#include "schema/net/tls.h"
#include "schema/pool/pool_folder.h"
#include "schema/proto/link_state.h"

namespace allot {

// The address is read from the folder at each attempt. It must outlive the loop's run.
class Redialler {
 public:
  Redialler(net::EventLoop& loop, net::Tls tls, PoolFolder folder, LinkPurpose purpose,
            std::function<void(net::LinkPtr)> on_connected, std::function<void()> on_failed = {});
  Redialler(const Redialler&) = delete;

  LinkState state() const { return {connected_, last_failure_}; }

 private:
  void attempt();
  void connected(const net::LinkPtr& link);
  void failed(const Error& why);
  void retry_later();

  net::EventLoop& loop_;
  net::Tls tls_;
  PoolFolder folder_;
  LinkPurpose purpose_;
  std::function<void(net::LinkPtr)> on_connected_;
  std::function<void()> on_failed_;
  net::Timer timer_;
  std::minstd_rand jitter_{std::random_device()()};
  Millis delay_{0};
  bool connected_ = false;
  std::string last_failure_;
};

}  // namespace allot
