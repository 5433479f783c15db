// What sacctmgr and scontrol show of a site's QoS, reservations, licences and past use.
#include <algorithm>

#include "schema/base/clock.h"
#include "schema/resources/tres_text.h"
#include "tools/migrate/slurm_readers.h"

namespace allot::tools::migrate {
namespace {

// Stands for the users who were deleted from an account, whose use it still has.
constexpr std::string_view kDepartedUser = "(departed)";

// The first value of each key.
struct ShownRecord {
  std::string place;
  std::map<std::string, std::string, ILess> values;

  std::string operator[](std::string_view key) const {
    const auto found = values.find(key);
    return found == values.end() || found->second == "(null)" ? "" : found->second;
  }
};

// On one line or several, each beginning with one of `first_keys`.
Result<std::vector<ShownRecord>> shown_records(const Export& file, const std::vector<std::string>& first_keys) {
  std::vector<ShownRecord> records;
  ALLOT_TRY(for_each_line(file, [&](std::string_view line, const std::string& place) -> Status {
    for (const std::string& word : split_list(line, " \t")) {
      const size_t equals = word.find('=');
      if (equals == std::string::npos) continue;
      if (contains(first_keys, word.substr(0, equals))) records.push_back({place});
      if (records.empty()) return fail("expected {}=, as scontrol prints it", first_keys.front());
      records.back().values.emplace(word.substr(0, equals), word.substr(equals + 1));
    }
    return {};
  }));
  return records;
}

// The 12 of "alice(12)" or "N(12)", and what stands before it.
std::pair<std::string, std::string> around_bracket(const std::string& text) {
  const size_t open = text.rfind('(');
  if (open == std::string::npos || !text.ends_with(')')) return {text, ""};
  return {text.substr(0, open), text.substr(open + 1, text.size() - open - 2)};
}

Result<double> used_figure(std::string_view key, const std::string& text) {
  const std::optional<double> figure = parse_real(text);
  if (!figure || !(*figure >= 0 && *figure < 1e18))
    return fail("{}: '{}' is not an amount of use", key, printable(text));
  return *figure;
}

Result<UsageTotal> use_in(const ShownRecord& record, const std::string& payer, WallTime date) {
  UsageTotal total{.decayed_at = date};
  Spending& spending = total.spending[payer] = {.since = date, .as_of = date};
  if (payer.empty()) {
    const std::string raw = record["UsageRaw/Norm/Efctv"];
    ALLOT_ASSIGN(total.decayed_billing_seconds, used_figure("UsageRaw", raw.substr(0, raw.find('/'))));
  }
  for (const std::string& item : split_list(record["GrpTRESMins"] + ",wall=" + record["GrpWall"])) {
    const std::string name = to_lower(item.substr(0, item.find('=')));
    ALLOT_ASSIGN(const double minutes, used_figure(name, around_bracket(item).second));
    if (minutes > 0) spending.tres_seconds[name] = minutes * 60;
  }
  return total;
}

void take_away(UsageTotal& whole, const UsageTotal& part) {
  whole.decayed_billing_seconds -= part.decayed_billing_seconds;
  for (const auto& [name, seconds] : part.spending.at("").tres_seconds)
    whole.spending[""].tres_seconds[name] -= seconds;
}

// Less than a second is only what rounding leaves.
bool keep_what_is_left(UsageTotal& total) {
  if (total.decayed_billing_seconds < 1) total.decayed_billing_seconds = 0;
  bool any = total.decayed_billing_seconds > 0;
  for (auto& entry : total.spending) {
    std::erase_if(entry.second.tres_seconds, [](const auto& use) { return use.second < 1; });
    any = any || !entry.second.tres_seconds.empty();
  }
  return any;
}

// Slurm's figures have the factor in them already, and Allot applies it to what it stores.
double usage_factor_in(const Site& site, const std::string& qos) {
  std::vector<std::string> words;
  for (const AccountEdit& edit : site.qos) words = edit.names.front() == qos ? edit.set : words;
  for (const DumpLine& line : site.accounts)
    words = line.title == DumpLine::Title::qos && line.name == qos ? line.words : words;
  for (const std::string& word : words) {
    if (istarts_with(word, "UsageFactor=")) return parse_real(word.substr(word.find('=') + 1)).value_or(1);
  }
  return 1;
}

Status add_qos_use(const ShownRecord& record, WallTime date, Site& site) {
  const std::string name = to_lower(around_bracket(record["QOS"]).first);
  ALLOT_ASSIGN(UsageTotal total, use_in(record, name, date));
  total.facts = {.user = "root", .account = "root", .qos = name};
  const double factor = usage_factor_in(site, name);
  for (auto& entry : total.spending[name].tres_seconds) entry.second /= factor > 0 ? factor : 1;
  if (keep_what_is_left(total)) site.usage.push_back(std::move(total));
  return {};
}

}  // namespace

Status read_qos_table(const Export& file, Site& site) {
  std::vector<std::string> heading;
  std::vector<AccountEdit> changes;
  ALLOT_TRY(for_each_line(file, [&](std::string_view line, const std::string& place) -> Status {
    if (trim(line).empty()) return {};
    std::vector<std::string_view> cells = split_exact(line, '|');
    if (heading.empty()) {
      heading.assign(cells.begin(), cells.end());
      return heading.front() == "Name" ? Status() : fail("expected the heading of `sacctmgr -P show qos`");
    }
    // sacctmgr does not escape a bar in a description.
    if (cells.size() > heading.size() && heading.size() > 1 && heading[1].starts_with("Descr")) {
      const auto last = cells.begin() + 1 + (std::ssize(cells) - std::ssize(heading));
      cells[1] = std::string_view(cells[1].begin(), last->end());
      cells.erase(cells.begin() + 2, last + 1);
    }
    if (cells.size() != heading.size())
      return fail("the heading has {} fields, and this row has {}", heading.size(), cells.size());
    AccountEdit edit{EditVerb::add, Entity::qos, Dialect::slurm, {to_lower(cells[0])}, {}, {}, place};
    site.qos.push_back(edit);
    // One may preempt another that comes later.
    edit.verb = EditVerb::modify;
    for (size_t i = 1; i < cells.size(); ++i) {
      if (!cells[i].empty()) edit.set.push_back(fmt::format("{}={}", heading[i], cells[i]));
    }
    if (!edit.set.empty()) changes.push_back(std::move(edit));
    return {};
  }));
  site.qos.insert(site.qos.end(), changes.begin(), changes.end());
  return {};
}

Status read_reservations(const Export& file, Site& site) {
  ALLOT_ASSIGN(const std::vector<ShownRecord> records, shown_records(file, {"ReservationName"}));
  for (const ShownRecord& record : records) {
    AccountEdit edit{EditVerb::add, Entity::reservation, Dialect::slurm, {record["ReservationName"]}, {}, {},
                     record.place};
    for (const char* key :
         {"StartTime", "Duration", "Nodes", "PartitionName", "Users", "Groups", "Accounts", "Licenses"}) {
      if (!record[key].empty()) edit.set.push_back(fmt::format("{}={}", key, record[key]));
    }
    if (!record["CoreIDs"].empty()) edit.set.push_back("TRES=" + record["TRES"]);
    // These only say how its machines were chosen.
    std::vector<std::string> flags = split_list(record["Flags"]);
    std::erase_if(flags, [](const std::string& flag) {
      return contains({"SPEC_NODES", "ALL_NODES", "PART_NODES", "STATIC"}, flag);
    });
    if (!flags.empty()) edit.set.push_back("Flags=" + join(flags));
    site.reservations.push_back(std::move(edit));
  }
  return {};
}

Status read_remote_licences(const Export& file, Site& site) {
  ALLOT_ASSIGN(const std::vector<ShownRecord> records, shown_records(file, {"LicenseName"}));
  for (const ShownRecord& record : records) {
    if (record["Remote"] != "yes") continue;
    if (!parse_integer(record["Total"])) return fail("{}: Total is not a number", record.place);
    site.settings.push_back(
        fmt::format("{}_LIMIT = {}  # a resource in Slurm's database", record["LicenseName"], record["Total"]));
  }
  return {};
}

Status read_association_usage(const Export& file, WallTime date, Site& site) {
  ALLOT_ASSIGN(const std::vector<ShownRecord> records, shown_records(file, {"ClusterName", "QOS"}));
  std::map<std::string, UsageTotal> accounts;
  std::vector<std::pair<std::string, UsageTotal>> parts;  // each with the account that it is in
  for (const ShownRecord& record : records) {
    if (!record["QOS"].empty()) {
      if (const Status added = add_qos_use(record, date, site); !added) return located(record.place, added.error());
      continue;
    }
    Result<UsageTotal> total = use_in(record, "", date);
    if (!total) return located(record.place, total.error());
    const std::string user = around_bracket(record["UserName"]).first;
    const std::string account = to_lower(record["Account"]);
    total->facts = {
        .user = user.empty() ? std::string(kDepartedUser) : user, .account = account, .partition = record["Partition"]};
    parts.emplace_back(user.empty() ? to_lower(around_bracket(record["ParentAccount"]).first) : account, *total);
    if (user.empty()) accounts.emplace(account, *total);
    if (!user.empty() && keep_what_is_left(*total)) site.usage.push_back(*std::move(total));
  }
  for (const auto& [account, part] : parts) {
    if (const auto whole = accounts.find(account); whole != accounts.end()) take_away(whole->second, part);
  }
  for (auto& [account, rest] : accounts) {
    // Any user may run in the root account, so one made up there would be listed. This line is not root's own.
    if (account == "root") rest.facts = {.user = "root", .account = "root", .reservation = std::string(kDepartedUser)};
    if (keep_what_is_left(rest)) site.usage.push_back(std::move(rest));
  }
  return {};
}

}  // namespace allot::tools::migrate
