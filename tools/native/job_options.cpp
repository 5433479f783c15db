#include "tools/native/job_options.h"

#include <algorithm>
#include <array>

#include "schema/base/clock.h"
#include "schema/base/host_list.h"
#include "schema/base/text.h"
#include "schema/base/units.h"
#include "schema/classad/old_syntax.h"
#include "schema/jobs/job_attributes.h"
#include "schema/resources/amount.h"
#include "schema/resources/gres.h"
#include "schema/resources/limit_list.h"
#include "tools/client/image_name.h"

namespace allot::tools::native {
namespace {

// What one option gives: the text of an attribute's expression.
using ReadOption = Result<std::string> (*)(std::string_view value);

struct JobOption {
  Option option;
  std::string_view attribute;  // empty where job_attributes() chooses
  ReadOption read = nullptr;
};

Result<std::string> as_string(std::string_view value) {
  if (trim(value).empty()) return fail("the value is empty");
  return classad::quote(value);
}

Result<std::string> as_count(std::string_view value) {
  ALLOT_ASSIGN(const int64_t count, parse_count(value));
  return std::to_string(count);
}

Result<std::string> as_cpus(std::string_view value) {
  const std::optional<Amount> cpus = parse_amount(value);
  if (!cpus || cpus->ticks <= 0) return fail("'{}' is not a positive number", printable(value));
  return to_string(*cpus);
}

Result<std::string> as_memory(std::string_view value) {
  ALLOT_ASSIGN(const int64_t mebibytes, parse_size(value, SizeUnit::mib));
  if (mebibytes == 0) return fail("a job needs some memory; write it like 512M or 16G");
  return std::to_string(mebibytes);
}

Result<std::string> as_space(std::string_view value) {
  ALLOT_ASSIGN(const int64_t mebibytes, parse_size(value, SizeUnit::mib));
  return std::to_string(mebibytes);
}

Result<std::string> as_time_limit(std::string_view value) {
  ALLOT_ASSIGN(const std::optional<Seconds> limit, parse_time_limit(value, BareTime::seconds));
  if (limit == Seconds{0}) return fail("a time limit is at least one second, or `unlimited`");
  return limit ? std::to_string(limit->count()) : "undefined";
}

Result<std::string> as_hosts(std::string_view value) {
  ALLOT_ASSIGN(const std::vector<std::string> names, expand_host_list(value));
  return as_string(join(names));
}

Result<std::string> as_expression(std::string_view value) {
  const Result<classad::Expr> expr = classad::parse_typed(value);
  if (!expr) return located(fmt::format("'{}'", printable(value)), expr.error());
  return expr->unparse();
}

Result<std::string> as_image(std::string_view value) {
  ALLOT_ASSIGN(const std::string image, image_named(std::string(value)));
  return as_string(image);
}

Result<std::string> as_true(std::string_view) {
  return std::string("true");
}

constexpr Takes kValue = Takes::value;
constexpr auto kJobOptions = std::to_array<JobOption>({
    {{"limit", 0, kValue, "NAME[:N]", "hold N tokens of a limit while running; may be repeated"}},
    {{"cpus", 0, kValue, "N", "CPUs (1)"}, attr::kRequestCpus, as_cpus},
    {{"mem|memory", 0, kValue, "SIZE", "memory, such as 4G; a bare number is MiB"}, attr::kRequestMemory, as_memory},
    {{"gpus", 0, kValue, "[TYPE:]N", "GPUs; 0.25 shares one, whose memory is not divided"}},
    {{"require-gpus", 0, kValue, "EXPR", "what each GPU must meet, as in 'GlobalMemoryMb >= 40000'"},
     attr::kRequireGpus,
     as_expression},
    {{"gres", 0, kValue, "NAME[:TYPE]:N", "another resource of the machine; may be repeated"}},
    {{"burst-buffer", 0, kValue, "SIZE", "space in the pool's burst buffer"}, attr::kBurstBufferSize, as_space},
    {{"time", 0, kValue, "H:M:S", "time limit; also 90m or 2d; a bare number is seconds"},
     attr::kTimeLimit,
     as_time_limit},
    {{"at-most", 0, kValue, "N", "run no more than N of these jobs at once"}, attr::kMaxRunning, as_count},
    {{"name", 0, kValue, "NAME", "what listings call the job"}, attr::kJobBatchName, as_string},
    {{"priority", 0, kValue, "N|LEVEL", "order among your jobs, or Lowest to Highest in a resource pool"}},
    {{"partition", 0, kValue, "NAME,...", "where it may run"}, attr::kPartition, as_string},
    {{"qos", 0, kValue, "NAME", "quality of service"}, attr::kQos, as_string},
    {{"account", 0, kValue, "NAME", "the account to charge"}, attr::kAccount, as_string},
    {{"template", 0, kValue, "NAME", "job template, which names a resource pool"}, attr::kJobTemplate, as_string},
    {{"reservation", 0, kValue, "NAME", "run in a reservation"}, attr::kReservation, as_string},
    {{"dependency", 0, kValue, "TYPE:JOB,...", "wait for other jobs, as in afterok:12"}, attr::kDependency, as_string},
    {{"begin", 0, kValue, "TIME", "start no sooner than 16:00, now+1hour or the like"}},
    {{"nodes", 0, kValue, "N[-M]", "machines, each with the CPUs, memory and GPUs above; 2-4 takes what is free"}},
    {{"nodelist", 0, kValue, "HOSTS", "machines that it must have"}, attr::kRequiredNodes, as_hosts},
    {{"exclude", 0, kValue, "HOSTS", "machines that it must avoid"}, attr::kExcludedNodes, as_hosts},
    {{"features", 0, kValue, "A&(B|C)", "features that its machines must have"}, attr::kFeatures, as_string},
    {{"requirements", 0, kValue, "EXPR", "a ClassAd expression that its slot must meet"},
     attr::kRequirements,
     as_expression},
    {{"container-image", 0, kValue, "IMAGE", "run in this image, through Apptainer: a file, or NAME:TAG"},
     attr::kContainerImage,
     as_image},
    {{"container-mounts", 0, kValue, "LIST", "SOURCE[:TARGET[:ro]] for the container to see"},
     attr::kContainerMounts,
     as_string},
    {{"exclusive", 0, Takes::nothing, "", "take whole machines"}, attr::kExclusive, as_true},
});

Status add_limits(const Arguments& arguments, AdText& ad) {
  if (!arguments.has("limit")) return {};
  const Result<std::string> list = normalise_limit_list(join(arguments.values("limit")));
  if (!list) return located("--limit", list.error());
  ad[std::string(attr::kConcurrencyLimits)] = list->empty() ? "undefined" : classad::quote(*list);
  return {};
}

// NAME[:TYPE]:COUNT, with the count as a plain number.
std::optional<std::string> device_request(const std::string& text) {
  const Result<GresItem> item = parse_gres_item(text);
  if (!item || std::ranges::count(text, ':') != (item->type.empty() ? 1 : 2)) return std::nullopt;
  return text.substr(0, text.rfind(':') + 1) + to_string(item->count);
}

Status add_devices(const Arguments& arguments, AdText& ad) {
  std::vector<std::string> items;
  for (const std::string& text : split_list(to_lower(join(arguments.values("gres"))))) {
    const std::optional<std::string> item = device_request(text);
    if (!item) return fail("--gres: '{}' is not of the form NAME[:TYPE]:N, with N up to 64T", printable(text));
    items.push_back(*item);
  }
  if (const auto gpus = arguments.value("gpus")) {
    const std::optional<std::string> item = device_request("gpu:" + to_lower(*gpus));
    if (!item) return fail("--gpus: '{}' is not a number, or the like of a100:2", printable(*gpus));
    ad[std::string(attr::kRequestGpus)] = item->substr(item->rfind(':') + 1);
    if (gpus->find(':') != std::string::npos || !items.empty()) items.push_back(*item);
  }
  if (!items.empty()) ad[std::string(attr::kGres)] = classad::quote(join(items));
  return {};
}

Status add_machines(const Arguments& arguments, AdText& ad) {
  const std::optional<std::string> range = arguments.value("nodes");
  if (!range) return {};
  const size_t dash = range->find('-', 1);
  const Result<int64_t> fewest = parse_count(range->substr(0, dash));
  if (!fewest) return located("--nodes", fewest.error());
  const Result<int64_t> most = dash == std::string::npos ? fewest : parse_count(range->substr(dash + 1));
  if (!most || *most < *fewest) return fail("--nodes: '{}' is not a range such as 2-4", printable(*range));
  ad[std::string(attr::kNumNodes)] = std::to_string(*fewest);
  if (*most > *fewest) ad[std::string(attr::kMaxNodes)] = std::to_string(*most);
  return {};
}

Status add_priority(const Arguments& arguments, AdText& ad) {
  const std::optional<std::string> priority = arguments.value("priority");
  if (!priority) return {};
  if (const auto number = parse_integer(*priority)) {
    ad[std::string(attr::kJobPrio)] = std::to_string(*number);
    return {};
  }
  const std::vector<std::string> levels = {"Lowest", "BelowNormal", "Normal", "AboveNormal", "Highest"};
  for (const std::string& level : levels) {
    if (!iequals(level, *priority)) continue;
    ad[std::string(attr::kPriorityLevel)] = classad::quote(level);
    return {};
  }
  return fail("--priority: '{}' is neither a whole number nor one of {}", printable(*priority), join(levels, ", "));
}

}  // namespace

std::vector<Option> job_options() {
  std::vector<Option> options;
  options.reserve(kJobOptions.size());
  for (const JobOption& row : kJobOptions) options.push_back(row.option);
  return options;
}

Result<AdText> job_attributes(const Arguments& arguments, WallTime now) {
  AdText ad;
  for (const JobOption& row : kJobOptions) {
    const std::string_view name = row.option.name.substr(0, row.option.name.find('|'));
    if (row.read == nullptr || !arguments.has(name)) continue;
    Result<std::string> text = row.read(arguments.value(name).value_or(""));
    if (!text) return located(fmt::format("--{}", name), text.error());
    ad[std::string(row.attribute)] = *std::move(text);
  }
  for (const auto add : {add_limits, add_devices, add_machines, add_priority}) ALLOT_TRY(add(arguments, ad));
  if (const auto begin = arguments.value("begin")) {
    const Result<WallTime> time = parse_timestamp(*begin, now);
    if (!time) return located("--begin", time.error());
    ad[std::string(attr::kDeferralTime)] = std::to_string(unix_seconds(*time));
  }
  return ad;
}

Result<int64_t> parse_count(std::string_view text) {
  const std::optional<int64_t> count = parse_integer(text);
  if (!count || *count < 1) return fail("'{}' is not a whole number from 1", printable(text));
  return *count;
}

}  // namespace allot::tools::native
