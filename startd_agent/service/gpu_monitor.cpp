#include "startd_agent/service/gpu_monitor.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "schema/base/text.h"
#include "schema/posix/files.h"
#include "schema/posix/process.h"
#include "startd_agent/core/gpu_reports.h"
#include "startd_agent/service/discovery.h"

namespace allot::agent {
namespace {

constexpr Seconds kVendorToolTimeout{20};
// What a negotiator of release 0.1.0 leaves unsaid.
constexpr Seconds kUsualGpuInterval{30};

struct VendorReport {
  std::string output;  // a tool that fails for one GPU may still list the others
  std::string failure;
};

VendorReport vendor_report(const std::vector<std::string>& words) {
  Result<posix::Finished> finished = posix::run_program({words}, kVendorToolTimeout);
  if (!finished) return {"", finished.error().message};
  if (finished->succeeded()) return {finished->output};
  // nvidia-smi complains on its standard output.
  if (trim(finished->errors).empty()) finished->errors = complaint_in(finished->output);
  return {finished->timed_out ? "" : finished->output, printable(fmt::format("{} {}", words[0], finished->failure()))};
}

VendorReport nvidia_query(const std::string& query) {
  return vendor_report({"nvidia-smi", query, "--format=csv,noheader,nounits"});
}

// The driver numbers its device files in an order of its own.
std::string nvidia_device(const Gpu& gpu) {
  constexpr std::string_view kMinor = "Device Minor:";
  const Result<std::string> facts = posix::read_file("/proc/driver/nvidia/gpus/" + gpu.bus + "/information");
  for (const std::string& line : split_list(facts ? *facts : "", "\n")) {
    if (line.starts_with(kMinor))
      return fmt::format("/dev/nvidia{}", trim(std::string_view(line).substr(kMinor.size())));
  }
  return "/dev/nvidia" + gpu.id;
}

std::string amd_device(const Gpu& gpu) {
  constexpr int kFirstRenderNode = 128;
  if (const auto names = posix::list_folder("/sys/bus/pci/devices/" + gpu.bus + "/drm")) {
    for (const std::string& name : *names) {
      if (name.starts_with("renderD")) return "/dev/dri/" + name;
    }
  }
  return fmt::format("/dev/dri/renderD{}", kFirstRenderNode + parse_integer(gpu.id).value_or(0));
}

std::string cuda_version(const std::vector<Gpu>& known, const Gpu& found) {
  const auto property = [](const Gpu& gpu, const char* name) {
    return gpu.properties.contains(name) ? gpu.properties.at(name) : "";
  };
  if (!known.empty() && property(known[0], "NvidiaDriver") == property(found, "NvidiaDriver") &&
      !known[0].index.empty())
    return property(known[0], "MaxSupportedVersion");
  return read_cuda_version(vendor_report({"nvidia-smi"}).output);
}

GpuSurvey survey_nvidia(const std::vector<Gpu>& known, bool in_use) {
  const VendorReport listed =
      vendor_report({"nvidia-smi", "--query-gpu=index,pci.bus_id,name,uuid", "--format=csv,noheader"});
  GpuSurvey survey{read_nvidia_report(listed.output), listed.failure};
  if (survey.gpus.empty()) return survey;
  // An older driver refuses the whole query for the last two fields.
  const std::string details = "--query-gpu=uuid,utilization.gpu,memory.used,memory.total,driver_version";
  std::string report = nvidia_query(details + ",mig.mode.current,compute_cap").output;
  if (report.find("GPU-") == std::string::npos) report = nvidia_query(details).output;
  const bool may_have_mig = add_nvidia_details(survey, report);
  const std::string version = cuda_version(known, survey.gpus[0]);
  for (Gpu& gpu : survey.gpus) {
    gpu.file = nvidia_device(gpu);
    if (!version.empty()) gpu.properties["MaxSupportedVersion"] = version;
  }
  if (may_have_mig) survey.gpus = with_mig_instances(survey.gpus, vendor_report({"nvidia-smi", "-L"}).output);
  if (in_use) add_nvidia_processes(survey.sample, nvidia_query("--query-compute-apps=pid,used_memory").output);
  return survey;
}

GpuSurvey survey_amd() {
  const VendorReport listed = vendor_report({"rocm-smi", "--showbus", "--showproductname", "--csv"});
  GpuSurvey survey{read_amd_report(listed.output), listed.failure};
  for (Gpu& gpu : survey.gpus) gpu.file = amd_device(gpu);
  if (!survey.gpus.empty())
    add_amd_details(survey, vendor_report({"rocm-smi", "--showuse", "--showmeminfo", "vram", "--csv"}).output);
  return survey;
}

}  // namespace

// Both vendors number their GPUs from 0, so a machine offers those of one.
GpuSurvey survey_gpus(const std::vector<Gpu>& known, bool in_use) {
  const auto has = [&](GpuVendor vendor) {
    return std::ranges::any_of(known, [&](const Gpu& gpu) { return gpu.vendor == vendor && !gpu.index.empty(); });
  };
  GpuSurvey survey;
  if (!has(GpuVendor::amd) && !find_on_path("nvidia-smi").empty()) survey = survey_nvidia(known, in_use);
  if (!survey.gpus.empty() || has(GpuVendor::nvidia) || find_on_path("rocm-smi").empty()) return survey;
  return survey_amd();
}

void GpuMonitor::set_interval(Seconds interval) {
  if (interval <= Seconds{0}) interval = kUsualGpuInterval;
  if (std::exchange(interval_, interval) != interval && !surveying_) timer_.start(Seconds{1}, [this] { survey(); });
}

void GpuMonitor::survey() {
  surveying_ = true;
  const auto found = std::make_shared<GpuSurvey>();
  loop_.in_background(
      [found, known = hooks_.known(), in_use = hooks_.in_use()] { *found = survey_gpus(known, in_use); },
      [this, found] {
        surveying_ = false;
        const bool failed = !found->failure.empty();
        retry_pause_ = failed ? std::min(retry_pause_ * 2, interval_) : Seconds{1};
        timer_.start(failed ? retry_pause_ : interval_, [this] { survey(); });
        hooks_.on_survey(*found);
      });
}

}  // namespace allot::agent
