#include "tools/submit_file/cluster_builder.h"

#include <algorithm>

#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_id.h"
#include "schema/posix/files.h"
#include "schema/posix/frames.h"
#include "schema/posix/process.h"
#include "tools/submit_file/conversions.h"
#include "tools/submit_file/keywords.h"

namespace allot::tools {
namespace {

constexpr std::string_view kCustomPrefix = "MY.";
constexpr std::string_view kRequestPrefix = "request_";

void set_job_defaults(classad::Ad& ad, const std::string& folder) {
  constexpr int kVanillaUniverse = 5;
  ad.set(attr::kDialect, "condor");
  ad.set("JobUniverse", kVanillaUniverse);
  ad.set(attr::kIwd, folder);
  for (const attr::Name stream : {attr::kIn, attr::kOut, attr::kErr}) ad.set(stream, "/dev/null");
  ad.set(attr::kJobPrio, 0);
  ad.set(attr::kShouldTransferFiles, "IF_NEEDED");
  // No job is ever suspended, but the time limits that workflow tools write subtract this.
  ad.set("CumulativeSuspensionTime", 0);
}

// These would otherwise ask for a machine resource of that name, and wait for ever.
bool is_mistyped_request(std::string_view resource) {
  return contains({"cpu", "cores", "gpu", "mem", "ram", "memroy", "disks"}, to_lower(resource));
}

}  // namespace

ClusterBuilder::ClusterBuilder(config::MacroSet& macros, const SubmitFile& file, std::vector<std::string>& warnings)
    : macros_(macros), file_(file), warnings_(warnings) {
  submit_folder = posix::absolute_path(".");
  file_checks = file.file_checks;
  expand_options_.live = [this](std::string_view name) {
    std::optional<std::string> value = live_value(name);
    const config::Macro* own = value ? macros_.find(name) : nullptr;
    if (own != nullptr && warned_of_.emplace(name).second) {
      warnings_.push_back(fmt::format("{}: {} has no effect, as $({}) is set for each job; give it another name",
                                      own->origin, own->name, name));
    }
    return value;
  };
  expand_options_.on_use = [this](std::string_view name) {
    if (!used_.contains(name)) used_.emplace(name);
    read_item_ |= variables_.contains(name);
    read_proc_ |= name == "$RANDOM";
  };
}

std::optional<std::string> ClusterBuilder::live_value(std::string_view name) {
  if (variables_.contains(name)) return std::nullopt;
  if (iequals(name, "Cluster") || iequals(name, "ClusterId")) {
    if (cluster_ == 0 && !cluster_failure_) {
      const Result<int64_t> reserved = file_.reserve_cluster();
      if (reserved) cluster_ = *reserved;
      if (!reserved) cluster_failure_ = reserved.error();
    }
    return std::to_string(cluster_);
  }
  if (iequals(name, "Process") || iequals(name, "ProcId") || iequals(name, "Step")) {
    read_proc_ = true;
    return std::to_string(iequals(name, "Step") ? step_ : proc_);
  }
  if (!iequals(name, "Row") && !iequals(name, "ItemIndex")) return std::nullopt;
  read_item_ = true;
  return std::to_string(row_);
}

void ClusterBuilder::warn_of_undefined(const config::Macro& macro, std::string_view name) {
  constexpr size_t kMostNames = 20;
  if (warned_of_.size() >= kMostNames || !warned_of_.emplace(name).second) return;
  std::vector<std::string> known = {"Cluster", "ClusterId", "Process", "ProcId", "Step", "Row", "ItemIndex"};
  for (const auto& entry : macros_.all()) known.push_back(entry.second.name);
  std::erase(known, macro.name);
  std::string hint = suggestion(name, known);
  if (posix::environment_value(std::string(name).c_str())) hint = fmt::format("; the variable is $ENV({})", name);
  if (hint.empty()) hint = fmt::format("; if that is meant, write $({}:)", name);
  warnings_.push_back(fmt::format("{}: {} uses $({}), which is not defined and so is empty{}", macro.origin,
                                  printable(macro.name), name, hint));
}

const config::Macro* ClusterBuilder::macro_for(const Keyword& keyword) const {
  for (const std::string_view name : split_exact(keyword.names, '|')) {
    if (const config::Macro* macro = macros_.find(name)) return macro;
  }
  return nullptr;
}

Result<std::string> ClusterBuilder::expanded(const config::Macro& macro) {
  expand_options_.on_use(macro.name);
  config::ExpandOptions options = expand_options_;
  options.on_undefined = [&](std::string_view name) { warn_of_undefined(macro, name); };
  ALLOT_ASSIGN(const std::string value, config::expand(macro.value, macros_, options));
  return std::string(trim(value));
}

Result<std::string> ClusterBuilder::value_of(std::string_view command) {
  const config::Macro* macro = macro_for(*find_keyword(command));
  return macro ? expanded(*macro) : std::string();
}

void ClusterBuilder::warn(std::string_view text) {
  std::string line = fmt::format("{}: {} {}", converting_->origin, converting_->name, text);
  if (warned_.insert(line).second) warnings_.push_back(std::move(line));
}

Result<std::vector<ClusterBuilder::Setting>> ClusterBuilder::settings_in_force() {
  std::set<const Keyword*> keywords;
  std::vector<Setting> others;
  custom_attributes_.clear();
  for (const auto& [name, macro] : macros_.all()) {
    const bool custom = istarts_with(name, kCustomPrefix);
    if (const Keyword* keyword = find_keyword(name)) {
      keywords.insert(keyword);
    } else if (custom ||
               (istarts_with(name, kRequestPrefix) && !is_mistyped_request(name.substr(kRequestPrefix.size())))) {
      const std::string attribute =
          custom ? macro.name.substr(kCustomPrefix.size()) : "Request" + macro.name.substr(kRequestPrefix.size());
      if (!classad::is_attribute_name(attribute)) {
        return fail("{}: '{}' cannot name an attribute; use letters, digits and _", macro.origin, printable(attribute));
      }
      if (custom) custom_attributes_.insert(attribute);
      others.push_back({&macro, nullptr, attribute, custom});
    }
  }
  std::vector<Setting> settings;
  settings.reserve(keywords.size() + others.size());
  for (const Keyword* keyword : keywords) settings.push_back({macro_for(*keyword), keyword});
  settings.insert(settings.end(), others.begin(), others.end());
  return settings;
}

// Adds the setting's attributes to `ad`.
Status ClusterBuilder::apply(const Setting& setting) {
  converting_ = setting.macro;
  const Keyword own{.attribute = setting.attribute, .convert = setting.custom ? convert::expression : convert::request};
  const Keyword& keyword = setting.keyword ? *setting.keyword : own;
  classad::Ad before = std::exchange(ad, {});
  const Status converted = [&]() -> Status {
    ALLOT_ASSIGN(const std::string value, expanded(*setting.macro));
    if (value.empty()) return setting.custom ? keyword.convert(keyword, "undefined", *this) : Status();
    return keyword.convert(keyword, value, *this);
  }();
  if (cluster_failure_) return *cluster_failure_;
  if (!converted) {
    return located(fmt::format("{}: {}{}", setting.macro->origin, printable(setting.macro->name),
                               proc_ > 0 ? fmt::format(" of job {}", proc_) : ""),
                   converted.error());
  }
  for (const auto& [name, expr] : ad.own()) {
    if ((setting.custom || !custom_attributes_.contains(name)) && !file_.overrides.contains(name))
      before.set(name, expr);
  }
  ad = std::move(before);
  return {};
}

Status ClusterBuilder::spend(const AdText& text, size_t work) {
  constexpr size_t kBytesAroundEach = 8;
  bytes_ += work;
  for (const auto& [name, expression] : text) bytes_ += name.size() + expression.size() + kBytesAroundEach;
  if (bytes_ <= posix::kMaxFrameBytes) return {};
  return fail("{}: the jobs take more than {} MiB to describe; submit them in parts", file_.name,
              posix::kMaxFrameBytes >> 20);
}

// Converts every setting for the first job, and so learns which of them differ from job to job.
Status ClusterBuilder::start_batch(const std::string& origin) {
  ALLOT_ASSIGN(const std::vector<Setting> settings, settings_in_force());
  classad::Ad shared;
  set_job_defaults(shared, submit_folder);
  varying_.clear();
  step_ = 0;
  for (const Setting& setting : settings) {
    read_item_ = read_proc_ = false;
    ad = {};
    ALLOT_TRY(apply(setting));
    if (read_item_ || read_proc_) {
      varying_.push_back(setting);
    } else {
      shared.update(ad);
    }
  }
  shared.update(file_.overrides);
  batches_.push_back({shared.own_text()});
  const Status within = spend(batches_.back().shared, macros_.all().size());
  return within ? within : located(origin, within.error());
}

Status ClusterBuilder::queue_item(int64_t count, const std::string& origin) {
  Batch& batch = batches_.back();
  for (step_ = 0; step_ < count;) {
    read_proc_ = false;
    ad = {};
    for (const Setting& setting : varying_) ALLOT_TRY(apply(setting));
    if (!ad.contains(attr::kCmd) && !batch.shared.contains(attr::kCmd))
      return fail("{}: no executable is set before this point", origin);
    AdText own = ad.own_text();
    const int64_t alike = read_proc_ ? 1 : count - step_;
    if (!batch.blocks.empty() && batch.blocks.back().ad == own) {
      batch.blocks.back().procs.count += alike;
    } else {
      ALLOT_TRY(spend(own, sizeof(ProcRange)));
      batch.blocks.push_back({{proc_, alike, 1}, std::move(own)});
    }
    step_ += alike;
    proc_ += alike;
  }
  return {};
}

Status ClusterBuilder::queue(const QueueStatement& statement, const std::vector<QueueItem>& items,
                             const std::string& origin) {
  if (items.empty() || statement.count == 0) return {};
  const int64_t total = proc_ + statement.count * std::ssize(items);
  if (total >= kProcLimit)
    return fail("{}: one submission holds fewer than {} jobs, and this makes {}", origin, kProcLimit, total);
  if (total > file_.most_jobs.value_or(total))
    return fail("{}: this makes {} jobs, and -maxjobs allows {}", origin, total, file_.most_jobs.value_or(0));
  std::vector<config::Macro> hidden;
  for (const std::string& name : statement.variables) {
    if (const config::Macro* macro = macros_.find(name)) hidden.push_back(*macro);
  }
  variables_ = {statement.variables.begin(), statement.variables.end()};
  for (const QueueItem& item : items) {
    const std::vector<std::string_view> values =
        item.cells.empty() ? split_queue_item(item.text, statement.variables.size())
                           : std::vector<std::string_view>(item.cells.begin(), item.cells.end());
    for (size_t i = 0; i < values.size(); ++i) macros_.set(statement.variables[i], values[i], origin);
    row_ = item.index;
    if (&item == &items.front()) ALLOT_TRY(start_batch(origin));
    ALLOT_TRY(queue_item(statement.count, origin));
  }
  for (const std::string& name : std::exchange(variables_, {})) macros_.erase(name);
  for (const config::Macro& macro : hidden) macros_.set(macro.name, macro.value, macro.origin);
  return {};
}

Result<ClusterJobs> ClusterBuilder::finish() {
  if (cluster_failure_) return *cluster_failure_;
  ClusterJobs jobs{.cluster = cluster_};
  if (batches_.empty()) return jobs;
  jobs.ad = batches_.front().shared;
  for (const Batch& batch : batches_) {
    std::erase_if(jobs.ad, [&](const auto& entry) {
      const auto found = batch.shared.find(entry.first);
      return found == batch.shared.end() || found->second != entry.second;
    });
  }
  for (Batch& batch : batches_) {
    std::erase_if(batch.shared, [&](const auto& entry) { return jobs.ad.contains(entry.first); });
    for (JobBlock& block : batch.blocks) {
      ALLOT_TRY(spend(batch.blocks.size() > 1 ? batch.shared : AdText(), 0));
      block.ad.insert(batch.shared.begin(), batch.shared.end());
      jobs.blocks.push_back(std::move(block));
    }
  }
  return jobs;
}

}  // namespace allot::tools
