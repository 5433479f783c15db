#include "config/privacy/censor.h"

#include <algorithm>
#include <array>

#include "schema/base/text.h"
#include "schema/classad/ad.h"
#include "schema/proto/account_calls.h"
#include "schema/proto/forecast.h"
#include "schema/proto/limit_history.h"
#include "schema/proto/pool_calls.h"
#include "schema/proto/report.h"
#include "schema/proto/tokens.h"
#include "schema/wire/answer.h"

namespace allot::config {
namespace {

// A limit's key begins "user NAME" or "account NAME" if it is theirs alone.
bool sees_limit_key(const Viewer& viewer, const std::string& key) {
  const std::vector<std::string> words = split_list(key, " ");
  if (words.size() < 2) return true;
  const std::string account = words.size() > 4 && words[3] == "account" ? words[4] : "";
  if (words[0] == "user")
    return viewer.sees_jobs(words[1], account) && viewer.sees_usage(words[1], account) &&
           viewer.sees_user(words[1], account);
  return words[0] != "account" || (viewer.sees_account(words[1]) && viewer.sees_usage_of_account(words[1]));
}

size_t hide_holders(const Viewer& viewer, std::vector<Holder>& holders) {
  return std::erase_if(holders, [&](const Holder& holder) { return !viewer.sees_jobs(holder.user); });
}

void hide(const Viewer& viewer, Blocker& blocker) {
  blocker.more_holders += static_cast<int64_t>(hide_holders(viewer, blocker.holders));
}

void hide(const Viewer& viewer, Policy& policy) {
  viewer.hide_in(policy);
}

void hide(const Viewer& viewer, Explanation& explanation) {
  for (Blocker& blocker : explanation.blockers) hide(viewer, blocker);
}

void hide(const Viewer& viewer, LimitList& list) {
  for (std::vector<LimitUse>* uses : {&list.limits, &list.others}) {
    std::erase_if(*uses, [&](const LimitUse& use) { return !sees_limit_key(viewer, use.limit.key); });
    for (LimitUse& use : *uses) {
      hide(viewer, use.limit);
      hide_holders(viewer, use.asking);
      if (!use.report) continue;
      hide_holders(viewer, use.report->unused);
      for (OutsideSeats& seats : use.report->outside)
        seats.jobs.resize(viewer.sees_jobs(seats.user) ? seats.jobs.size() : 0);
    }
  }
}

void hide(const Viewer& viewer, SlotList& list) {
  for (SlotAd& slot : list.slots) {
    const auto owner = slot.ad.find("RemoteOwner");
    const Result<classad::Ad> ad = owner != slot.ad.end() ? classad::Ad::from_text({*owner}) : fail("it is free");
    if (!ad || viewer.sees_jobs(ad->get_string("RemoteOwner").value_or(""))) continue;
    for (const char* name : {"RemoteOwner", "RemoteUser", "AccountingGroup", "JobId", "GlobalJobId"})
      slot.ad.erase(name);
  }
}

void hide(const Viewer& viewer, PriorityList& list) {
  std::erase_if(list.groups,
                [&](const GroupPriority& group) { return !viewer.sees_jobs(group.facts.user, group.facts.account); });
}

void hide(const Viewer& viewer, Forecast& forecast) {
  std::erase_if(forecast.jobs, [&](const JobsForecast& jobs) { return !viewer.sees_jobs(jobs.user); });
}

// What the jobs hold still counts toward the machines and the totals.
void hide(const Viewer& viewer, PoolJobs& jobs) {
  const auto anonymous = [](const JobFacts& facts) { return JobFacts{.qos = facts.qos, .partition = facts.partition}; };
  for (Claim& claim : jobs.running) {
    if (viewer.sees_jobs(claim.facts.user, claim.facts.account)) continue;
    claim.job = {};
    claim.facts = anonymous(claim.facts);
  }
  for (QueuedJobs& queued : jobs.queued) {
    if (!viewer.sees_jobs(queued.facts.user, queued.facts.account)) queued.facts = anonymous(queued.facts);
  }
}

bool sees_use_by(const Viewer& viewer, const std::string& user, const std::string& account) {
  if (!account.empty() && !viewer.sees_account(account)) return false;
  return user.empty() ? viewer.sees_usage_of_account(account)
                      : viewer.sees_usage(user, account) && viewer.sees_user(user, account);
}

void hide(const Viewer& viewer, ShareList& list) {
  for (std::vector<Share>* shares : {&list.tree, &list.users})
    std::erase_if(*shares, [&](const Share& share) { return !sees_use_by(viewer, share.user, share.account); });
}

void hide(const Viewer& viewer, LimitHistory& history) {
  std::erase_if(history.limits, [&](const LimitPast& past) { return !sees_limit_key(viewer, past.id.key); });
  for (LimitPast& past : history.limits) {
    for (LimitSums* sums : {&past.total, &past.present})
      std::erase_if(sums->parties,
                    [&](const PartySums& party) { return !sees_use_by(viewer, party.user, party.account); });
  }
}

// An edit's words name users and accounts.
void hide(const Viewer& viewer, ChangeList& list) {
  std::erase_if(list.changes,
                [&](const Change& change) { return !viewer.sees_user(change.user, "") || !viewer.sees_account(""); });
}

struct Censor {
  std::string_view method;
  void (*apply)(const Viewer&, Answer&);
};

template <class Request, class Reply>
constexpr Censor censor() {
  return {Request::kMessageName, [](const Viewer& viewer, Answer& answer) {
            Reply reply = wire::decode<Reply>(answer.body).value_or(Reply{});
            hide(viewer, reply);
            answer.body = wire::encode(reply);
          }};
}

constexpr std::array kCensors{
    censor<GetPolicy, Policy>(),         censor<ExplainDemand, Explanation>(),
    censor<ExplainWants, Explanation>(), censor<ListLimits, LimitList>(),
    censor<ListSlots, SlotList>(),       censor<ListPriorities, PriorityList>(),
    censor<GetForecast, Forecast>(),     censor<ListPoolJobs, PoolJobs>(),
    censor<ListShares, ShareList>(),     censor<GetLimitHistory, LimitHistory>(),
    censor<ListChanges, ChangeList>(),
};

}  // namespace

std::function<void(Answer&)> censor_for(Viewer viewer, std::string_view method) {
  const auto* const found = std::ranges::find(kCensors, method, &Censor::method);
  if (viewer.sees_all() || found == kCensors.end()) return {};
  return [viewer = std::move(viewer), apply = found->apply](Answer& answer) { apply(viewer, answer); };
}

}  // namespace allot::config
