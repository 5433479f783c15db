#include "negotiator/scheduler/waiting/fair_tree.h"

#include <cmath>

namespace allot::negotiator::scheduling {
namespace {

double part_of(double part, double whole) {
  return whole > 0 ? part / whole : 0;
}

double level_fair_share(double shares, double use) {
  if (shares <= 0) return 0;
  return use > 0 ? shares / use : HUGE_VAL;
}

}  // namespace

void FairTree::reset(const Accounts& accounts, Usage& usage) {
  *this = {};
  nodes_.push_back({.account = "root"});
  accounts_["root"] = kRoot;
  for (const auto& [name, account] : accounts.accounts) {
    if (!accounts_.emplace(name, nodes_.size()).second) continue;
    nodes_.push_back({.account = name,
                      .shares = account.association.shares.value_or(1),
                      .shares_of_parent = account.association.shares_of_parent});
  }
  for (const auto& [name, user] : accounts.users) {
    // An association for one partition shares with the user's general one, where there is one.
    for (const bool general : {true, false}) {
      for (const Association& association : user.associations) {
        if (association.partition.empty() == general)
          add_user(association, usage.association(association.account, name));
      }
    }
  }
  for (Node& node : nodes_) node.has_members = !node.children.empty();
  for (const auto& [name, account] : accounts.accounts) {
    const auto parent = accounts_.find(account.parent);
    if (name != "root") nodes_[parent == accounts_.end() ? kRoot : parent->second].children.push_back(accounts_[name]);
  }
}

void FairTree::add_user(const Association& association, UsageMeter& meter) {
  const auto serial = static_cast<size_t>(meter.serial);
  if (placed_.size() <= serial) placed_.resize(serial + 1);
  const auto account = accounts_.find(meter.account);
  if (placed_[serial] != kRoot || account == accounts_.end()) return;
  placed_[serial] = nodes_.size();
  nodes_[account->second].children.push_back(nodes_.size());
  nodes_.push_back({meter.account, &meter, association.shares.value_or(1), association.shares_of_parent});
  ++users_;
}

// A pool that keeps no accounts lets a job name any, which must not give its user a fresh share.
void FairTree::add_labelled(Usage& usage, UsageMeter& meter) {
  UsageMeter& own = usage.association("", meter.name);
  add_user({}, own);
  nodes_[placed_[static_cast<size_t>(own.serial)]].labelled.push_back(&meter);
}

// An account with Fairshare=parent is no level of its own: its children compete with its siblings.
void FairTree::add_rivals(size_t account, std::vector<size_t>& rivals) const {
  for (const size_t child : nodes_[account].children) {
    if (nodes_[child].meter == nullptr && nodes_[child].shares_of_parent) {
      add_rivals(child, rivals);
    } else {
      rivals.push_back(child);
    }
  }
}

double FairTree::sum_up(size_t node, const Usage& usage, WallTime now) {
  double sum = 0;
  if (UsageMeter* meter = nodes_[node].meter) sum = meter->ranked_at = usage.committed(*meter, now);
  for (UsageMeter* meter : nodes_[node].labelled) sum += meter->ranked_at = usage.committed(*meter, now);
  for (const size_t child : nodes_[node].children) sum += sum_up(child, usage, now);
  return nodes_[node].committed = sum;
}

void FairTree::rank(Usage& usage, WallTime now) {
  for (; meters_seen_ < usage.meters().size(); ++meters_seen_) {
    UsageMeter& meter = usage.meters()[meters_seen_];
    if (meter.account.empty()) continue;
    if (accounts_.size() == 1 && !accounts_.contains(meter.account)) add_labelled(usage, meter);
    // One whom an account does not list among its members has left. That use stays the account's, and takes no share.
    const auto account = accounts_.find(meter.account);
    const auto serial = static_cast<size_t>(meter.serial);
    const bool is_member = serial < placed_.size() && placed_[serial] != kRoot;
    if (account != accounts_.end() && account->second != kRoot && !is_member && nodes_[account->second].has_members) {
      nodes_[account->second].labelled.push_back(&meter);
    } else {
      add_user({}, meter);
    }
  }
  sum_up(kRoot, usage, now);
  int64_t next = users_;
  int64_t last = users_;
  rank_below({kRoot}, false, next, last);
}

// Sibling accounts that tie are ranked as one. A user who ties with the one before gets the same rank.
void FairTree::rank_below(const std::vector<size_t>& accounts, bool tied, int64_t& next, int64_t& last) {
  std::vector<size_t> rivals;
  for (const size_t account : accounts) {
    const size_t first = rivals.size();
    add_rivals(account, rivals);
    double shares = 0;
    for (size_t i = first; i < rivals.size(); ++i) {
      if (!nodes_[rivals[i]].shares_of_parent) shares += static_cast<double>(nodes_[rivals[i]].shares);
    }
    for (size_t i = first; i < rivals.size(); ++i) {
      Node& node = nodes_[rivals[i]];
      node.level = node.shares_of_parent ? HUGE_VAL
                                         : level_fair_share(part_of(static_cast<double>(node.shares), shares),
                                                            part_of(node.committed, nodes_[account].committed));
    }
  }
  std::sort(rivals.begin(), rivals.end(), [&](size_t a, size_t b) { return nodes_[a].level > nodes_[b].level; });
  for (size_t i = 0; i < rivals.size();) {
    std::vector<size_t> tied_accounts;
    for (const double level = nodes_[rivals[i]].level; i < rivals.size() && nodes_[rivals[i]].level == level; ++i) {
      UsageMeter* meter = nodes_[rivals[i]].meter;
      if (meter == nullptr) {
        tied_accounts.push_back(rivals[i]);
        continue;
      }
      if (!tied) last = next;
      meter->fair_share = static_cast<double>(last) / static_cast<double>(users_);
      for (UsageMeter* labelled : nodes_[rivals[i]].labelled) labelled->fair_share = meter->fair_share;
      --next;
      tied = true;
    }
    if (!tied_accounts.empty()) rank_below(tied_accounts, tied, next, last);
    tied = false;
  }
}

double FairTree::add_rows(size_t node, int32_t depth, const Usage& usage, WallTime now, std::vector<Share>& rows,
                          std::vector<size_t>& row_of) const {
  const Node& own = nodes_[node];
  row_of[node] = rows.size();
  rows.push_back({.account = own.account, .depth = depth, .raw_shares = own.shares});
  double used = 0;
  if (own.meter != nullptr) {
    rows.back().user = own.meter->name;
    rows.back().fair_share = own.meter->fair_share;
    used = usage.used(*own.meter, now);
  }
  for (const UsageMeter* labelled : own.labelled) used += usage.used(*labelled, now);
  for (const bool users : {true, false}) {
    for (const size_t child : own.children) {
      if ((nodes_[child].meter != nullptr) == users) used += add_rows(child, depth + 1, usage, now, rows, row_of);
    }
  }
  return rows[row_of[node]].raw_usage = used;
}

std::vector<Share> FairTree::report(const Usage& usage, WallTime now) const {
  std::vector<Share> rows;
  std::vector<size_t> row_of(nodes_.size());
  const double total = add_rows(kRoot, 0, usage, now, rows, row_of);
  for (Share& row : rows) row.normal_usage = part_of(row.raw_usage, total);
  rows.front().effective_usage = 1;
  for (size_t account = 0; account < nodes_.size(); ++account) {
    if (nodes_[account].meter != nullptr || nodes_[account].shares_of_parent) continue;
    std::vector<size_t> rivals;
    add_rivals(account, rivals);
    double shares = 0;
    for (const size_t rival : rivals) {
      if (!nodes_[rival].shares_of_parent) shares += static_cast<double>(nodes_[rival].shares);
    }
    for (const size_t rival : rivals) {
      Share& row = rows[row_of[rival]];
      row.effective_usage = part_of(row.raw_usage, rows[row_of[account]].raw_usage);
      row.normal_shares = nodes_[rival].shares_of_parent ? 1 : part_of(static_cast<double>(row.raw_shares), shares);
      row.level_fair_share = level_fair_share(row.normal_shares, row.effective_usage);
    }
  }
  return rows;
}

}  // namespace allot::negotiator::scheduling
