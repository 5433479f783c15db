#include <algorithm>
#include <numbers>
#include <set>

#include "schema/classad/old_syntax.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_state.h"
#include "schema/pool/pool_folder.h"
#include "schema/posix/users.h"
#include "schema/resources/limit_list.h"
#include "schema/resources/tres_text.h"
#include "tools/migrate/condor_readers.h"

namespace allot::tools::migrate {
namespace {

using classad::Ad;

// Ads end at a blank line, or at the *** line of a history file. Only the wanted attributes are parsed.
Status for_each_ad(const Export& file, const std::function<bool(std::string_view)>& is_wanted,
                   const std::function<Status(const Ad&)>& visit) {
  std::optional<Ad> ad;
  const auto finish = [&] {
    const std::optional<Ad> whole = std::exchange(ad, std::nullopt);
    return whole ? visit(*whole) : Status();
  };
  ALLOT_TRY(for_each_line(file, [&](std::string_view line, const std::string&) -> Status {
    if (trim(line).empty() || line.starts_with("***")) return finish();
    const size_t equals = line.find('=');
    if (equals == std::string_view::npos) return fail("expected NAME = VALUE, as -long prints it");
    const std::string_view name = trim(line.substr(0, equals));
    if (!ad) ad.emplace();
    if (!is_wanted(name)) return {};
    const Result<classad::Expr> expr = classad::parse_typed(line.substr(equals + 1));
    if (!expr) return located(printable(name), expr.error());
    ad->set(name, *expr);
    return {};
  }));
  const Status finished = finish();
  return finished ? finished : located(file.path, finished.error());
}

const std::set<std::string, ILess>& kept_attributes() {
  static const std::vector<std::string> names = split_list(
      "Owner QDate JobStatus EnteredCurrentStatus JobStartDate JobCurrentStartDate CompletionDate NumJobStarts "
      "NumHolds LastRemoteHost RemoteWallClockTime RemoteUserCpu RemoteSysCpu MemoryUsage ExitCode ExitBySignal "
      "ExitSignal RemoveReason Cmd Arguments Args Iwd In Out Err UserLog RequestCpus RequestMemory RequestDisk "
      "RequestGpus ConcurrencyLimits AcctGroup AcctGroupUser AccountingGroup JobPrio JobBatchName DAGManJobId "
      "DAGNodeName");
  static const std::set<std::string, ILess> all(names.begin(), names.end());
  return all;
}

bool is_read_of_a_job(std::string_view name) {
  static const std::set<std::string, ILess> others = {"ClusterId", "ProcId",          "ImageSize",
                                                      "DiskUsage", "ResidentSetSize", "JobUniverse"};
  return kept_attributes().contains(name) || others.contains(name);
}

Status describe_past_size(Ad& ad) {
  Tres size = {{"node", Amount::whole(1)}};
  for (const auto& [resource, name] :
       {std::pair{"cpu", attr::kRequestCpus}, {"mem", attr::kRequestMemory}, {"gres/gpu", attr::kRequestGpus}}) {
    const int64_t amount =
        std::min<int64_t>(ad.get_integer(name).value_or(name == attr::kRequestCpus ? 1 : 0), INT32_MAX);
    if (amount > 0) size[resource] = Amount::whole(amount);
  }
  const Result<Tres> tokens = parse_limit_list(ad.get_string(attr::kConcurrencyLimits).value_or(""));
  if (!tokens) return located(attr::kConcurrencyLimits, tokens.error());
  size.insert(tokens->begin(), tokens->end());
  ad.set(attr::kReqTres, format_tres(size));
  const std::string slot = ad.get_string(attr::kLastRemoteHost).value_or("");
  if (slot.empty()) return {};
  ad.set(attr::kAllocTres, format_tres(size));
  ad.set(attr::kAllocNodes, slot.substr(slot.find('@') + 1));
  return {};
}

class CondorHistoryReader {
 public:
  explicit CondorHistoryReader(Site& site) : site_(site) {}

  Status read(const Ad& job) {
    const int64_t cluster = job.get_integer(attr::kClusterId).value_or(0);
    const int64_t proc = job.get_integer(attr::kProcId).value_or(-1);
    const std::optional<std::string> user = job.get_string(attr::kOwner);
    if (cluster <= 0 || cluster > INT32_MAX || proc < 0 || !user)
      return fail("the ad that ends here lacks ClusterId, ProcId or Owner");
    site_.next_id = std::max(site_.next_id, cluster + 1);
    Ad ad;
    for (const std::string& name : kept_attributes()) {
      if (const classad::Value value = job.get(name); !value.is_undefined() && !value.is_error()) ad.set(name, value);
    }
    const bool removed = job.get_integer(attr::kJobStatus) != static_cast<int>(JobStatus::completed);
    const bool failed = job.get(attr::kExitBySignal).is_true() || job.get_integer(attr::kExitCode).value_or(0) != 0;
    ad.set(attr::kJobStatus, static_cast<int>(removed ? JobStatus::removed : JobStatus::completed));
    ad.set(attr::kEndState, end_state_name(removed  ? EndState::cancelled
                                           : failed ? EndState::failed
                                                    : EndState::completed));
    if (job.get_integer(attr::kCompletionDate).value_or(0) <= 0)
      ad.set(attr::kCompletionDate, job.get(attr::kEnteredCurrentStatus));
    site_.last_end = std::max(site_.last_end, ad.get_integer(attr::kCompletionDate).value_or(0));
    const Caller& owner = owner_named(*user);
    ad.set(attr::kOwnerUid, owner.uid);
    ad.set(attr::kOwnerGid, owner.gid);
    ad.set(attr::kDialect, "condor");
    ad.set(attr::kRequeue, false);
    ALLOT_TRY(describe_past_size(ad));
    site_.history.add(cluster, owner, {{proc, 1, 1}, ad.to_text()});
    return {};
  }

 private:
  const Caller& owner_named(const std::string& name) {
    const auto [at, is_new] = owners_.try_emplace(name, Caller{name, UINT32_MAX - 1, UINT32_MAX - 1});
    if (!is_new) return at->second;
    if (const Result<posix::User> user = posix::find_user(name)) at->second = {name, user->uid, user->gid};
    return at->second;
  }

  Site& site_;
  std::map<std::string, Caller> owners_;
};

// HTCondor's real priority is a decayed mean of the cores in use, and never less than a half.
void add_user_priority(const Ad& ad, const std::string& number, WallTime date, Seconds half_life, Site& site) {
  const std::string name = ad.get_string("Name" + number).value_or("");
  const double factor = ad.get_real("PriorityFactor" + number).value_or(1);
  const double cores = factor > 0 ? ad.get_real("Priority" + number).value_or(0) / factor : 0;
  if (name.find('@') == std::string::npos || !(cores > 0.5 && cores < 1e9)) return;
  UsageTotal total{.facts = {.user = name.substr(0, name.find('@')), .account = "root"},
                   .decayed_billing_seconds = cores * static_cast<double>(half_life.count()) / std::numbers::ln2,
                   .decayed_at = date};
  const std::string group = ad.get_string("AccountingGroup" + number).value_or("");
  if (istarts_with(total.facts.user, group + ".")) {
    total.facts.user.erase(0, group.size() + 1);
    total.facts.account = total.facts.accounting_group = to_lower(group);
  }
  site.usage.push_back(std::move(total));
}

}  // namespace

Status read_condor_history(const Export& file, Site& site) {
  CondorHistoryReader reader(site);
  return for_each_ad(file, is_read_of_a_job, [&](const Ad& job) { return reader.read(job); });
}

Status read_condor_queue(const Export& file, Site& site) {
  int64_t jobs = 0;
  ALLOT_TRY(for_each_ad(file, is_read_of_a_job, [&](const Ad& job) {
    site.next_id =
        std::max(site.next_id, std::min<int64_t>(job.get_integer(attr::kClusterId).value_or(0), INT32_MAX) + 1);
    ++jobs;
    return Status();
  }));
  site.notes.push_back(fmt::format(
      "{} job(s) are still in HTCondor's queue. They were not brought: let them end, or submit them again.", jobs));
  return {};
}

Status read_user_priorities(const Export& file, WallTime date, Seconds half_life, Site& site) {
  std::set<double> factors;
  const auto is_read = [](std::string_view name) {
    return name.starts_with("Name") || name.starts_with("Priority") || name.starts_with("AccountingGroup");
  };
  // One ad numbers all users, or with -modular each has its own.
  ALLOT_TRY(for_each_ad(file, is_read, [&](const Ad& ad) {
    for (const auto& entry : ad.own()) {
      if (!entry.first.starts_with("Name")) continue;
      const std::string number = entry.first.substr(4);
      add_user_priority(ad, number, date, half_life, site);
      if (ad.get_string(entry.first).value_or("").find('@') != std::string::npos)
        factors.insert(ad.get_real("PriorityFactor" + number).value_or(1));
    }
    return Status();
  }));
  if (factors.size() > 1)
    site.notes.emplace_back(
        "Users have unequal priority factors, which were not brought. Give their accounts a Fairshare.");
  return {};
}

Status read_condor_machines(const Export& file, Site& site) {
  std::set<std::string> seen;
  const auto is_read = [](std::string_view name) { return name == "Machine" || name.starts_with("Total"); };
  return for_each_ad(file, is_read, [&](const Ad& slot) {
    const std::string name = slot.get_string("Machine").value_or("");
    if (!is_daemon_name(name) || !seen.insert(name).second) return Status();
    const auto total = [&](std::string_view attribute, int64_t least) {
      return std::max(slot.get_integer(attribute).value_or(0), least);
    };
    site.replay_machines.push_back(fmt::format("NodeName={} CPUs={} RealMemory={} Gres=gpu:{}", name,
                                               total("TotalCpus", 1), total("TotalMemory", 1), total("TotalGPUs", 0)));
    return Status();
  });
}

}  // namespace allot::tools::migrate
