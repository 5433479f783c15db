#include "negotiator/web/pool_routes.h"

#include "negotiator/web/metrics.h"
#include "negotiator/web/paging.h"
#include "schema/base/clock.h"
#include "schema/json/reports.h"
#include "schema/proto/limit_history.h"

namespace allot::web {
namespace {

constexpr Seconds kLongestHistory = std::chrono::days{366};
constexpr Seconds kLongestKeptSummary{2};
constexpr int64_t kMostSamples = 480;

void with_totals(const ExchangePtr& exchange, const std::function<void(const PoolHealth&, const PoolTotals&)>& then) {
  exchange->ask<PoolHealth>(GetHealth{}, [=](const PoolHealth& health) {
    exchange->ask<MachineList>(ListMachines{}, [=](MachineList list) {
      const auto machines = std::make_shared<MachineList>(std::move(list));
      exchange->ask<PoolJobs>(ListPoolJobs{},
                              [=](const PoolJobs& jobs) { then(health, pool_totals(*machines, jobs)); });
    });
  });
}

// Whether each word of the request's search is some part of the text.
bool suits_search(const Exchange& exchange, const std::string& text) {
  const std::string lower = to_lower(text);
  return std::ranges::all_of(split_list(to_lower(exchange.request.parameter("search")), " \t"),
                             [&](const std::string& word) { return lower.find(word) != std::string::npos; });
}

Paging<LimitUse>::Key pressure_on(const LimitUse& use) {
  return {use.waiting > 0 ? 2 : use.limit.used > Amount{} ? 1 : 0, ""};
}

struct ShareRow {
  Share share;
  double of_pool = 0;  // its shares, as a part of all
};

std::vector<ShareRow> found_shares(const Exchange& exchange, const std::vector<Share>& shares, bool is_tree) {
  std::vector<ShareRow> rows;
  std::map<int32_t, double> at_depth;  // of the last row there, so of the ancestors
  for (const Share& share : shares) {
    const double of_pool = !is_tree           ? share.normal_shares
                           : share.depth == 0 ? 1
                                              : at_depth[share.depth - 1] * share.normal_shares;
    at_depth[share.depth] = of_pool;
    if (suits_search(exchange, share.account + " " + share.user)) rows.push_back({share, of_pool});
  }
  return rows;
}

Json share_rows_json(const std::vector<ShareRow>& rows) {
  ShareList list;
  for (const ShareRow& row : rows) list.tree.push_back(row.share);
  Json fields = Json::parse(to_json(list))["tree"];
  for (size_t i = 0; i < rows.size(); ++i) {
    fields[i]["usage_among_siblings"] = rows[i].share.effective_usage;
    fields[i]["pool_shares"] = rows[i].of_pool;
  }
  return fields;
}

// The most first.
Json holding_users(const std::vector<Holder>& holders) {
  std::map<std::string, std::pair<Amount, int64_t>> held;
  for (const Holder& holder : holders) {
    held[holder.user].first += holder.amount;
    ++held[holder.user].second;
  }
  std::multimap<Amount, std::string, std::greater<>> in_order;
  for (const auto& [user, sums] : held) in_order.emplace(sums.first, user);
  Json rows = Json::array();
  for (const auto& [amount, user] : in_order)
    rows.push_back(Json::object({{"user", user}, {"amount", amount.real()}, {"jobs", held[user].second}}));
  return rows;
}

void add_sample(Json& rows, WallTime time, const LimitSums& sums) {
  Json row;
  row["used"] = sums.peak.real();
  row["outside"] = (sums.peak_with_outside - sums.peak).real();
  row["max"] = sums.maximum ? Json(sums.maximum->real()) : Json();
  row["waiting"] = sums.peak_waiting;
  row["time"] = rows.empty() ? Json() : rows.back()["time"];
  if (!rows.empty() && row == rows.back()) return;
  row["time"] = unix_seconds(time);
  rows.push_back(std::move(row));
}

// For each series, a sample wherever a step differs from the one before. A period that is not over ends with how
// things stand.
Json history_json(const GetLimitHistory& query, const LimitHistory& history, WallTime now) {
  Json fields = Json::object({{"time", unix_seconds(now)}, {"series", Json::object()}});
  for (const std::string& name : query.series) fields["series"][name] = Json::array();
  for (const LimitPast& past : history.limits) {
    Json& rows = fields["series"][fmt::format("{}|{}|{}", past.id.limit, past.id.key, past.id.resource)];
    if (!rows.empty()) continue;
    for (const LimitStep& step : past.steps) add_sample(rows, std::max(step.from, history.from), step.sums);
    if (!query.until) add_sample(rows, now, past.present);
  }
  return fields;
}

}  // namespace

Status send_health(const ExchangePtr& exchange) {
  exchange->ask<PoolHealth>(GetHealth{}, [exchange](const PoolHealth& health) {
    exchange->respond(
        {health.granting ? 200U : 503U, "text/plain; charset=utf-8", health.granting ? "ok\n" : "not granting\n"});
  });
  return {};
}

Status send_metrics(const ExchangePtr& exchange) {
  with_totals(exchange, [=](const PoolHealth& health, const PoolTotals& totals) {
    exchange->ask<ShareList>(ListShares{}, [=](const ShareList& shares) {
      exchange->ask<ResourcePoolList>(ListResourcePools{}, [=](const ResourcePoolList& pools) {
        exchange->ask<LimitList>(ListLimits{}, [=](const LimitList& limits) {
          exchange->respond(
              {200, "text/plain; version=0.0.4; charset=utf-8", metrics_text(health, totals, limits, shares, pools)});
        });
      });
    });
  });
  return {};
}

Status send_summary(const ExchangePtr& exchange) {
  Site::Kept& kept = exchange->site->summary;
  const WallTime asked = exchange->site->clock();
  // Every open page asks for this, and together they are to take a small part of the negotiator's time.
  if (!exchange->request.parameter("recent").empty() && asked >= kept.made && asked < kept.until) {
    exchange->respond({.body = kept.body});
    return {};
  }
  with_totals(exchange, [exchange, asked](const PoolHealth& health, const PoolTotals& totals) {
    const WallTime now = exchange->site->clock();
    Json fields;
    fields["version"] = ALLOT_VERSION;
    fields["time"] = date_json(now);
    fields["granting"] = health.granting;
    fields["submitters"] = health.submitters;
    fields["awaited_submitters"] = health.awaited_submitters;
    fields["absent_submitters"] = health.absent_submitters;
    fields["problems"] = health.problems;
    fields["running"] = totals.jobs.running;
    fields["waiting"] = totals.jobs.waiting;
    fields["queued"] = totals.jobs.queued;
    for (const auto& [state, count] : totals.machines) fields["machines"][state] = count;
    fields["capacity"] = amounts_json(totals.capacity);
    fields["allocated"] = amounts_json(totals.allocated);
    exchange->site->summary = {as_text(fields), now, now + std::min<Millis>(20 * (now - asked), kLongestKeptSummary)};
    exchange->send(fields);
  });
  return {};
}

Status send_limits(const ExchangePtr& exchange) {
  ALLOT_ASSIGN(const int64_t most, exchange->number("holders", INT32_MAX, 0, INT32_MAX));
  ALLOT_ASSIGN(const auto paging, Paging<LimitUse>::of(*exchange, {{"pressure", pressure_on}}));
  exchange->ask<LimitList>(ListLimits{.with_holders = true}, [=](LimitList list) {
    std::ranges::move(std::exchange(list.others, {}), std::back_inserter(list.limits));
    std::erase_if(list.limits, [&](const LimitUse& use) {
      return !suits_search(*exchange, fmt::format("{} {} {}", use.limit.limit, use.limit.key, use.limit.resource));
    });
    paging.sort(list.limits);
    const int64_t total = paging.cut(list.limits);
    std::vector<Json> users;
    for (LimitUse& use : list.limits) {
      users.push_back(holding_users(use.limit.holders));
      const int64_t left_off = std::max<int64_t>(std::ssize(use.limit.holders) - most, 0);
      use.limit.holders.resize(use.limit.holders.size() - left_off);
      use.limit.more_holders += left_off;
    }
    Json rows = Json::parse(to_json(list));
    for (size_t i = 0; i < rows.size(); ++i) rows[i]["users"] = std::move(users[i]);
    send_page(*exchange, rows, total);
  });
  return {};
}

Status send_history(const ExchangePtr& exchange) {
  const WallTime now = exchange->site->clock();
  ALLOT_ASSIGN(const int64_t seconds, exchange->number("seconds", 3600, 1, kLongestHistory.count()));
  ALLOT_ASSIGN(const std::optional<WallTime> since, exchange->date("since"));
  ALLOT_ASSIGN(const std::optional<WallTime> before, exchange->date("before"));
  const WallTime end = std::min(before.value_or(now), now);
  GetLimitHistory query{.from = std::max<WallTime>(since.value_or(end - Seconds{seconds}), {})};
  if (query.from >= end) return fail("since: the period must begin before it ends, and in the past");
  if (end < now) query.until = end;
  query.step = (std::chrono::ceil<Seconds>(end - query.from) + Seconds{kMostSamples - 1}) / kMostSamples;
  for (const auto& [name, value] : exchange->request.query) {
    if (name == "series") query.series.push_back(value);
  }
  if (query.series.empty()) return fail("series: name a limit as LIMIT|KEY|RESOURCE, such as vcs||license/vcs");
  exchange->ask<LimitHistory>(query, [=](const LimitHistory& history) {
    exchange->send(history_json(query, history, std::max(now, history.until)));
  });
  return {};
}

Status send_shares(const ExchangePtr& exchange) {
  using Key = Paging<ShareRow>::Key;
  const Paging<ShareRow>::Orders orders = {{"user", [](const ShareRow& row) { return Key(0, row.share.user); }},
                                           {"usage", [](const ShareRow& row) { return Key(row.share.raw_usage, ""); }}};
  ALLOT_ASSIGN(const auto paging, Paging<ShareRow>::of(*exchange, orders));
  exchange->ask<ShareList>(ListShares{}, [=](const ShareList& list) {
    std::vector<ShareRow> tree = found_shares(*exchange, list.tree, true);
    std::vector<ShareRow> users = found_shares(*exchange, list.users, false);
    paging.sort(users);
    Json fields;
    fields["total_tree"] = paging.cut(tree);
    fields["total_users"] = paging.cut(users);
    fields["tree"] = share_rows_json(tree);
    fields["users"] = share_rows_json(users);
    exchange->send(fields);
  });
  return {};
}

Status send_resource_pools(const ExchangePtr& exchange) {
  exchange->ask<ResourcePoolList>(
      ListResourcePools{}, [exchange](const ResourcePoolList& pools) { exchange->respond({.body = to_json(pools)}); });
  return {};
}

}  // namespace allot::web
