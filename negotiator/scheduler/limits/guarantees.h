// Resource pools: the cores that each is guaranteed, and those that its jobs hold.
#pragma once

#include <map>
#include <string>

#include "schema/proto/accounts.h"
#include "schema/proto/report.h"

namespace allot::negotiator::scheduling {

// Amounts are ticks of CPU.
struct Guarantee {
  std::string name;
  int64_t weight = 0;
  bool is_default = false;
  int64_t guaranteed = 0;  // nothing for Default, or while pools are off
  int64_t allocated = 0;
  int64_t stopping = 0;

  bool is_owed() const { return allocated < guaranteed; }
  int64_t borrowed() const { return allocated - stopping - guaranteed; }
};

class Guarantees {
 public:
  void reset(const Accounts& accounts);
  void share_out(Amount open_cpus);
  // Default, where there is no such pool.
  Guarantee& of(const std::string& name);
  // Whether some cores are lent, or on their way back.
  bool any_to_take_back() const;
  ResourcePoolList report() const;

 private:
  std::map<std::string, Guarantee> pools_;
  Guarantee* default_ = nullptr;
  bool enabled_ = false;
  int64_t left_over_ = 0;
};

}  // namespace allot::negotiator::scheduling
