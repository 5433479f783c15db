// What PrivateData lets one caller see.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "schema/proto/call.h"
#include "schema/proto/policy.h"

namespace allot::config {

class Rulebook;

// It keeps no reference to the rules.
class Viewer {
 public:
  // One who sees everything.
  Viewer() = default;
  // A caller with no name is the negotiator, or holds the pool's own token.
  Viewer(const Rulebook* rules, const Caller& caller);

  bool sees_all() const { return hidden_ == Privacy{}; }
  bool is_coordinator() const { return !coordinated_.empty(); }
  bool sees_jobs(std::string_view user, std::string_view account = "") const {
    return !hidden_.jobs || has(user, account);
  }
  bool sees_usage(std::string_view user, std::string_view account = "") const {
    return !hidden_.usage || has(user, account);
  }
  bool sees_user(std::string_view user, std::string_view account) const { return !hidden_.users || has(user, account); }
  bool sees_account(std::string_view account) const { return !hidden_.accounts || is_in(account); }
  bool sees_usage_of_account(std::string_view account) const { return !hidden_.usage || is_in(account); }

  // Takes out the users, accounts and reservations that are hidden.
  void hide_in(Policy& policy) const;

 private:
  bool has(std::string_view user, std::string_view account) const {
    return user == user_ || coordinated_.contains(account);
  }
  bool is_in(std::string_view account) const { return own_.contains(account) || coordinated_.contains(account); }

  Privacy hidden_;
  std::string user_;
  std::set<std::string, std::less<>> own_;          // its accounts and those that it coordinates, with all above them
  std::set<std::string, std::less<>> coordinated_;  // with all beneath them
  std::set<std::string, std::less<>> reservations_;
};

}  // namespace allot::config
