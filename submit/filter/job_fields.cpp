#include "submit/filter/job_fields.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "schema/base/host_list.h"
#include "schema/jobs/argument_list.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_shape.h"
#include "schema/jobs/job_state.h"
#include "schema/resources/gres.h"
#include "schema/resources/limit_list.h"

namespace allot::submit::filter {
namespace {

constexpr int64_t kNiceOffset = 0x80000000;
constexpr std::array<std::pair<std::string_view, int64_t>, 6> kMailBits{
    {{"BEGIN", 0x1}, {"END", 0x2}, {"FAIL", 0x4}, {"REQUEUE", 0x8}, {"TIME_LIMIT", 0x10}, {"ARRAY_TASKS", 0x200}}};

Value text_or_nil(const std::string& text) {
  return text.empty() ? Value() : Value(text);
}

// To a script, a field that is nil or has no value is one that the edit leaves alone.
bool is_taken_away(const JobView& job, attr::Name attribute) {
  return job.record != nullptr && job.record != &job.ad && job.ad.contains(attribute) &&
         (job.ad.get(attribute).is_undefined() || job.ad.get(attribute) == Value(""));
}

std::string text_in(const Value& value) {
  return value.is_undefined() ? "" : value.display();
}

// Absent for nil, and for any of Slurm's marks of no value.
Result<std::optional<int64_t>> number_in(const Value& value) {
  const std::optional<double> number = value.as_string() != nullptr ? parse_real(*value.as_string()) : value.as_real();
  if (value.is_undefined() || number == kNoValue16 || number == kNoValue || number >= kNoValue64)
    return std::optional<int64_t>();
  if (!number || *number < 0 || *number >= kMemoryPerCpuFlag) return fail("'{}' is not a count", value.display());
  return std::optional(static_cast<int64_t>(*number));
}

// A field that holds a number, or `none`. `store` gives the attribute's value for a number.
JobField number_field(std::string_view name, attr::Name attribute, int64_t none, int64_t (*show)(int64_t),
                      Value (*store)(int64_t)) {
  return {name,
          [=](const JobView& job) {
            const auto number = job.ad.get_integer(attribute);
            return Value(number ? show(*number) : none);
          },
          [=](JobDraft& job, const Value& value) -> Status {
            ALLOT_ASSIGN(const std::optional<int64_t> number, number_in(value));
            job.changes.set(attribute, number && *number != none ? store(*number) : Value());
            return {};
          }};
}

using Tidy = Result<std::string> (*)(std::string_view);

JobField text_field(std::string_view name, attr::Name attribute, Tidy tidy = nullptr) {
  return {name,
          [=](const JobView& job) {
            return is_taken_away(job, attribute) ? Value("") : text_or_nil(job.ad.get_string(attribute).value_or(""));
          },
          [=](JobDraft& job, const Value& value) -> Status {
            ALLOT_ASSIGN(const std::string text, tidy != nullptr ? tidy(text_in(value)) : text_in(value));
            job.changes.set(attribute, text_or_nil(text));
            return {};
          }};
}

JobField read_only(JobField field) {
  return {field.name, std::move(field.read)};
}

JobField constant_field(std::string_view name, Value value) {
  return {name, [value = std::move(value)](const JobView&) { return value; }};
}

Result<std::string> names_of_hosts(std::string_view text) {
  ALLOT_ASSIGN(const std::vector<std::string> names, expand_host_list(text));
  return join(names);
}

JobField count_field(std::string_view name, std::optional<int64_t> JobShape::*member, int64_t none) {
  return {name, [=](const JobView& job) { return Value((job.shape.*member).value_or(none)); },
          [=](JobDraft& job, const Value& value) -> Status {
            ALLOT_ASSIGN(job.shape.*member, number_in(value));
            return {};
          }};
}

std::string gres_in_slurm_words(const std::vector<GresCount>& list) {
  std::vector<std::string> items;
  items.reserve(list.size());
  for (const GresCount& item : list) items.push_back("gres/" + format_gres({item}));
  return join(items);
}

Result<std::vector<GresCount>> gres_counts_in(std::string_view text) {
  std::vector<GresCount> list;
  for (const std::string& word : split_list(text)) {
    const bool prefixed = word.starts_with("gres/") || word.starts_with("gres:");
    ALLOT_ASSIGN(const GresItem item, parse_gres_item(word.substr(prefixed ? 5 : 0)));
    if (item.count.ceil() > 0)
      list.push_back({item.name + (item.type.empty() ? "" : ":" + item.type), item.count.ceil()});
  }
  return list;
}

// --gres and --gpus-per-node are one field.
JobField gres_field(std::string_view name, std::vector<GresCount> JobShape::*member) {
  const bool of_a_node = member == &JobShape::gres;
  return {name,
          [=](const JobView& job) {
            std::vector<GresCount> list = job.shape.*member;
            if (of_a_node) list.insert(list.end(), job.shape.gpus_per_node.begin(), job.shape.gpus_per_node.end());
            return of_a_node && is_taken_away(job, attr::kGres) ? Value("") : text_or_nil(gres_in_slurm_words(list));
          },
          [=](JobDraft& job, const Value& value) -> Status {
            ALLOT_ASSIGN(job.shape.*member, gres_counts_in(text_in(value)));
            if (of_a_node) job.shape.gpus_per_node.clear();
            job.changes.set(attr::kRequestGpus, Value());
            return {};
          }};
}

JobField for_each_gpu_field(std::string_view name, std::optional<int64_t> JobShape::*member) {
  return {name,
          [=](const JobView& job) {
            return job.shape.*member ? Value(fmt::format("gres/gpu:{}", *(job.shape.*member))) : Value();
          },
          [=](JobDraft& job, const Value& value) -> Status {
            ALLOT_ASSIGN(const std::vector<GresCount> list, gres_counts_in(text_in(value)));
            job.shape.*member = list.empty() ? std::nullopt : std::optional(list.front().count);
            return {};
          }};
}

Status write_memory(JobShape& shape, std::optional<int64_t> JobShape::*member, const Value& value) {
  ALLOT_ASSIGN(const std::optional<int64_t> mib, number_in(value));
  if (mib) shape.memory = shape.memory_per_cpu = shape.memory_per_gpu = std::nullopt;
  shape.*member = mib;
  return {};
}

JobField memory_field(std::string_view name, std::optional<int64_t> JobShape::*member) {
  return {name, [=](const JobView& job) { return job.shape.*member ? Value(*(job.shape.*member)) : Value(); },
          [=](JobDraft& job, const Value& value) { return write_memory(job.shape, member, value); }};
}

JobField flagged_memory_field() {
  return {"pn_min_memory",
          [](const JobView& job) {
            if (job.shape.memory_per_cpu)
              return Value(kMemoryPerCpuFlag + static_cast<double>(*job.shape.memory_per_cpu));
            return job.shape.memory ? Value(*job.shape.memory) : Value(kNoValue64);
          },
          [](JobDraft& job, const Value& value) -> Status {
            const double number = value.as_real().value_or(0);
            if (number < kMemoryPerCpuFlag || number >= kNoValue64)
              return write_memory(job.shape, &JobShape::memory, value);
            return write_memory(job.shape, &JobShape::memory_per_cpu, Value(number - kMemoryPerCpuFlag));
          }};
}

JobField time_limit_field() {
  JobField field = number_field(
      "time_limit", attr::kTimeLimit, kNoValue, [](int64_t seconds) { return (seconds + 59) / 60; },
      [](int64_t minutes) {
        return minutes == kInfinite || minutes == 0 ? Value(kUnlimitedTime) : Value(minutes * 60);
      });
  field.read = [read = field.read](const JobView& job) {
    const bool is_lifted =
        job.ad.get_string(attr::kTimeLimit) == kUnlimitedTime || is_taken_away(job, attr::kTimeLimit);
    return is_lifted ? Value(kInfinite) : read(job);
  };
  return field;
}

// 0 is --exclusive, 1 --oversubscribe, and 2 --exclusive=user.
JobField sharing_field(std::string_view name) {
  return number_field(
      name, attr::kExclusive, kNoValue16, [](int64_t exclusive) { return 1 - exclusive; },
      [](int64_t shared) { return Value(shared != 1); });
}

// Slurm fills in the default only after the script has run.
JobField output_field() {
  JobField field = text_field("std_out", attr::kOut);
  field.read = [read = field.read](const JobView& job) {
    const Value path = read(job);
    return path == Value("slurm-%j.out") || path == Value("slurm-%A_%a.out") ? Value() : path;
  };
  return field;
}

JobField mail_type_field() {
  return {"mail_type",
          [](const JobView& job) {
            const std::vector<std::string> events = split_list(job.ad.get_string(attr::kMailEvents).value_or(""));
            int64_t bits = 0;
            for (const auto& [event, bit] : kMailBits) bits |= contains(events, event) ? bit : 0;
            return Value(bits);
          },
          [](JobDraft& job, const Value& value) -> Status {
            ALLOT_ASSIGN(const std::optional<int64_t> bits, number_in(value));
            std::vector<std::string> events;
            for (const auto& [event, bit] : kMailBits) {
              if ((bits.value_or(0) & bit) != 0) events.emplace_back(event);
            }
            job.changes.set(attr::kMailEvents, text_or_nil(join(events)));
            return {};
          }};
}

// 0 holds the job.
JobField priority_field() {
  return {"priority",
          [](const JobView& job) {
            return Value(job.ad.get_integer(attr::kJobStatus) == static_cast<int>(JobStatus::held)
                             ? 0
                             : job.ad.get_integer(attr::kFixedPriority).value_or(kNoValue));
          },
          [](JobDraft& job, const Value& value) -> Status {
            ALLOT_ASSIGN(const std::optional<int64_t> priority, number_in(value));
            if (priority > 0) {
              job.changes.set(attr::kFixedPriority, *priority);
              return {};
            }
            job.changes.set(attr::kJobStatus, static_cast<int>(priority ? JobStatus::held : JobStatus::idle));
            if (priority) job.changes.set(attr::kHoldReason, "held by the site's filter");
            return {};
          }};
}

Value owners_attribute(const JobView& job, attr::Name name, const Value& callers) {
  return job.record != nullptr ? job.record->get(name) : callers;
}

std::vector<JobField> owner_fields() {
  const auto default_qos = [](const JobView& job) {
    const auto found =
        job.call.default_qos.find(to_lower(job.ad.get_string(attr::kAccount).value_or(job.call.default_account)));
    return found == job.call.default_qos.end() ? Value() : text_or_nil(found->second);
  };
  return {
      {"user_id", [](const JobView& job) { return owners_attribute(job, attr::kOwnerUid, job.call.caller.uid); }},
      {"group_id", [](const JobView& job) { return owners_attribute(job, attr::kOwnerGid, job.call.caller.gid); }},
      {"user_name", [](const JobView& job) { return owners_attribute(job, attr::kOwner, job.call.caller.user); }},
      {"job_id", [](const JobView& job) { return owners_attribute(job, attr::kClusterId, {}); }},
      {"default_account", [](const JobView& job) { return text_or_nil(job.call.default_account); }},
      {"default_qos", default_qos},
  };
}

std::vector<JobField> size_fields() {
  return {
      count_field("min_nodes", &JobShape::min_nodes, kNoValue),
      count_field("max_nodes", &JobShape::max_nodes, kNoValue),
      count_field("num_tasks", &JobShape::tasks, kNoValue),
      count_field("ntasks_per_node", &JobShape::tasks_per_node, kNoValue16),
      count_field("ntasks_per_gpu", &JobShape::tasks_per_gpu, kNoValue16),
      count_field("ntasks_per_tres", &JobShape::tasks_per_gpu, kNoValue16),
      count_field("cpus_per_task", &JobShape::cpus_per_task, kNoValue16),
      {"pn_min_cpus",
       [](const JobView& job) {
         return Value(job.shape.min_cpus.value_or(job.shape.cpus_per_task.value_or(kNoValue16)));
       },
       count_field("", &JobShape::min_cpus, kNoValue16).write},
      {"min_cpus",
       [](const JobView& job) {
         const JobShape& shape = job.shape;
         if (job.call.is_edit && !shape.tasks && !shape.cpus_per_task && !shape.min_nodes) return Value(kNoValue);
         const int64_t tasks = shape.tasks.value_or(shape.min_nodes.value_or(1) * shape.tasks_per_node.value_or(1));
         return Value(tasks * shape.cpus_per_task.value_or(1));
       }},
      flagged_memory_field(),
      memory_field("min_mem_per_node", &JobShape::memory),
      memory_field("min_mem_per_cpu", &JobShape::memory_per_cpu),
      gres_field("gres", &JobShape::gres),
      gres_field("tres_per_node", &JobShape::gres),
      gres_field("tres_per_job", &JobShape::gpus),
      gres_field("tres_per_task", &JobShape::gpus_per_task),
      for_each_gpu_field("cpus_per_tres", &JobShape::cpus_per_gpu),
      for_each_gpu_field("mem_per_tres", &JobShape::memory_per_gpu),
      number_field(
          "pn_min_tmp_disk", attr::kRequestDisk, kNoValue, [](int64_t kib) { return kib / 1024; },
          [](int64_t mib) { return Value(mib * 1024); }),
      sharing_field("shared"),
      sharing_field("oversubscribe"),
  };
}

std::vector<JobField> plain_fields() {
  const auto same = [](int64_t number) { return number; };
  return {
      text_field("account", attr::kAccount),
      text_field("partition", attr::kPartition),
      text_field("qos", attr::kQos),
      text_field("reservation", attr::kReservation),
      text_field("name", attr::kJobBatchName),
      text_field("comment", attr::kComment),
      text_field("admin_comment", attr::kAdminComment),
      text_field("extra", attr::kExtra),
      text_field("wckey", attr::kWcKey),
      text_field("features", attr::kFeatures),
      text_field("dependency", attr::kDependency),
      text_field("licenses", attr::kConcurrencyLimits, normalise_limit_list),
      text_field("req_nodes", attr::kRequiredNodes, names_of_hosts),
      text_field("exc_nodes", attr::kExcludedNodes, names_of_hosts),
      text_field("work_dir", attr::kIwd),
      text_field("std_in", attr::kIn),
      output_field(),
      text_field("std_err", attr::kErr),
      text_field("script", attr::kBatchScript),
      text_field("mail_user", attr::kMailUser),
      read_only(text_field("array_inx", attr::kArrayTasks)),
      read_only(text_field("alloc_node", attr::kSubmitHost)),
      mail_type_field(),
      time_limit_field(),
      priority_field(),
      number_field("begin_time", attr::kDeferralTime, 0, same, [](int64_t date) { return Value(date); }),
      number_field("contiguous", attr::kContiguous, 0, same, [](int64_t flag) { return Value(flag != 0); }),
      number_field("requeue", attr::kRequeue, kNoValue16, same, [](int64_t flag) { return Value(flag != 0); }),
      number_field(
          "nice", attr::kNice, kNoValue, [](int64_t nice) { return nice + kNiceOffset; },
          [](int64_t nice) { return Value(nice - kNiceOffset); }),
  };
}

std::vector<JobField> make_job_fields() {
  std::vector<JobField> all = owner_fields();
  for (const std::vector<JobField>& more : {size_fields(), plain_fields()})
    all.insert(all.end(), more.begin(), more.end());
  // Scripts compare these with Slurm's marks, and Allot keeps none of them.
  for (const char* name :
       {"boards_per_node", "sockets_per_board", "sockets_per_node", "cores_per_socket", "threads_per_core",
        "ntasks_per_board", "ntasks_per_socket", "ntasks_per_core", "core_spec", "reboot"})
    all.push_back(constant_field(name, kNoValue16));
  for (const char* name : {"max_cpus", "time_min", "req_switch", "wait4switch", "het_job_offset", "pack_job_offset",
                           "delay_boot", "site_factor", "cpu_freq_min", "cpu_freq_max", "cpu_freq_gov"})
    all.push_back(constant_field(name, kNoValue));
  for (const char* name : {"bitflags", "end_time", "immediate", "cron_job", "x11"})
    all.push_back(constant_field(name, 0));
  return all;
}

}  // namespace

const std::vector<JobField>& job_fields() {
  static const std::vector<JobField> all = make_job_fields();
  return all;
}

const std::vector<JobField>& record_fields() {
  const auto from = [](std::string_view name, attr::Name attribute) {
    return JobField{name, [=](const JobView& job) { return job.ad.get(attribute); }};
  };
  static const std::vector<JobField> all = {
      {"job_state",
       [](const JobView& job) {
         return Value(job.ad.get_integer(attr::kJobStatus) == static_cast<int>(JobStatus::running) ? 1 : 0);
       }},
      {"batch_flag", [](const JobView& job) { return Value(job.ad.get(attr::kAttached).is_true() ? 0 : 1); }},
      from("submit_time", attr::kQDate),
      from("start_time", attr::kJobCurrentStartDate),
      from("nodes", attr::kAllocNodes),
      from("resv_name", attr::kReservation),
      from("restart_cnt", attr::kNumRestarts),
      from("tres_req_str", attr::kReqTres),
      from("tres_alloc_str", attr::kAllocTres),
  };
  return all;
}

JobShape shape_in(const classad::Ad& ad) {
  JobShape shape{.min_nodes = ad.get_integer(attr::kNumNodes),
                 .tasks = ad.get_integer(attr::kNumTasks),
                 .tasks_per_node = ad.get_integer(attr::kTasksPerNode),
                 .cpus_per_task = ad.get_integer(attr::kCpusPerTask),
                 .memory_per_cpu = ad.get_integer(attr::kMemoryPerCpu)};
  const std::optional<int64_t> most = ad.get_integer(attr::kMaxNodes);
  if (most != 0) shape.max_nodes = most ? most : shape.min_nodes;
  if (!shape.tasks && !shape.tasks_per_node && !shape.cpus_per_task)
    shape.cpus_per_task = ad.get_integer(attr::kRequestCpus);
  if (!shape.memory_per_cpu) shape.memory = ad.get_integer(attr::kRequestMemory);
  if (const auto gres = gres_counts_in(ad.get_string(attr::kGres).value_or(""))) shape.gres = *gres;
  if (const double gpus = ad.get_real(attr::kRequestGpus).value_or(0);
      gpus > 0 && gpus < kInfinite && count_gpus(shape.gres) == 0)
    shape.gres.push_back({"gpu", static_cast<int64_t>(std::ceil(gpus))});
  return shape;
}

Result<AdText> shape_changes(const JobShape& before, const JobShape& after, bool is_uneven) {
  if (before == after) return AdText();
  const auto attributes_of = [&](const JobShape& shape) -> Result<AdText> {
    if (!is_sound(shape)) return fail("the job's size has a count that is 0 or too large");
    ALLOT_ASSIGN(const MachineShare share, share_among(shape, fewest_machines(shape)));
    classad::Ad ad;
    if (!is_uneven || !write_uneven_share(ad, shape)) write_share(ad, shape, share);
    return ad.to_text();
  };
  ALLOT_ASSIGN(const AdText old_text, attributes_of(before));
  ALLOT_ASSIGN(AdText changes, attributes_of(after));
  for (const auto& [name, text] : old_text) {
    const auto [found, is_gone] = changes.try_emplace(name, "undefined");
    if (found->second == text) changes.erase(found);
  }
  return changes;
}

}  // namespace allot::submit::filter
