// A negotiator or submit daemon as a part of the pool's head, which may be one of several.
#pragma once

#include <functional>
#include <memory>

#include "schema/daemon/succession.h"
#include "schema/proto/head.h"
#include "schema/store/database.h"

namespace allot::head {

// For a single head every call does nothing. One of several waits in stand_by(), with its databases following their
// logs, until it is elected. When its term ends, the process starts again as a standby.
class Head final : public Succession {
 public:
  using ReadSettings = std::function<Result<HeadSettings>(const DaemonOptions&)>;

  // Only the negotiator has settings to read.
  explicit Head(Role role, ReadSettings read_settings = {});
  ~Head() override;

  Status prepare(const PoolFolder& folder, const DaemonOptions& options, std::string& name) override;
  Result<std::optional<int64_t>> stand_by(const Identity& identity, int lock,
                                          const std::function<void()>& on_waiting) override;
  void on_running() override;
  void resign() override;

  // 0 for a single head.
  int64_t term() const;
  // This head's name. Empty for a single head.
  std::string address() const;
  // For the daemon's own database. Null for a single head.
  store::CommitLog* log();
  // Returns only if no other head can have been elected.
  void confirm();

  // The negotiator's files that the next head needs. Each is in etcd before keep() returns.
  Status keep(std::string_view name, std::string_view contents);
  // Those of the state folder, as they now are.
  Status keep_own_files();
  Result<std::optional<std::string>> kept(std::string_view name);

  std::vector<HeadStatus> heads() const;
  // Takes a head that is away off the list that the pool's machines dial.
  Status forget(const std::string& address);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace allot::head
