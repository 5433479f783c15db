// Keeps one link to the negotiator, dialling again with back-off and jitter whenever it is gone.
#pragma once

#include <map>
#include <random>
#include <set>

#include "schema/net/tls.h"
#include "schema/pool/address.h"
#include "schema/pool/pool_folder.h"
#include "schema/proto/link_state.h"

namespace allot {

// The addresses are read from the folder at each attempt. Of several heads only the active one listens, and the others
// are dialled even while there is a link: so one that has taken over is found without first judging the old one dead.
// It must outlive the loop's run.
class Redialler {
 public:
  // With a `term`, the dialler is a part of that head, and dials no other.
  Redialler(net::EventLoop& loop, net::Tls tls, PoolFolder folder, LinkPurpose purpose,
            std::function<void(net::LinkPtr)> on_connected, std::function<void()> on_failed = {}, int64_t term = 0);
  Redialler(const Redialler&) = delete;

  LinkState state() const;
  // Where the link leads, or last led.
  const Address& reached() const { return address_; }

 private:
  struct Welcomed {
    net::LinkPtr link;
    Address address;
    Hello hello;
  };

  Result<std::vector<Address>> addresses() const;
  void attempt();
  void dial_one(const Address& address);
  void welcomed(Welcomed next);
  void connected(const Welcomed& next);
  void learn_heads(const Welcomed& next);
  void failed(const std::string& address, const Error& why);
  void retry_later();

  net::EventLoop& loop_;
  net::Tls tls_;
  PoolFolder folder_;
  LinkPurpose purpose_;
  std::function<void(net::LinkPtr)> on_connected_;
  std::function<void()> on_failed_;
  int64_t own_term_;
  net::Timer timer_;
  std::minstd_rand jitter_{std::random_device()()};
  Millis delay_{0};
  std::vector<std::string> heads_;  // as last told, in case the folder cannot be written
  bool has_several_ = false;
  std::set<std::string> dialling_;
  std::map<std::string, std::string> failures_;  // by address

  bool connected_ = false;
  std::weak_ptr<net::Link> link_;
  Address address_;
  int64_t term_ = 0;
  std::set<std::string> names_of_head_;  // the addresses that lead where the link does
  std::optional<Welcomed> successor_;    // takes the link's place once that has gone
};

}  // namespace allot
