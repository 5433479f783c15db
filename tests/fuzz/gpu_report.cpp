// Whatever a vendor's tool prints, each GPU has an id, and no figure is negative.
#include "schema/base/result.h"
#include "startd_agent/core/gpu_reports.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace allot::agent;
  const std::string_view text(data, size);
  GpuSurvey survey{read_nvidia_report(text)};
  add_nvidia_details(survey, text);
  add_nvidia_processes(survey.sample, text);
  for (const Gpu& gpu : with_mig_instances(survey.gpus, text)) ALLOT_INVARIANT(!gpu.id.empty());
  survey.gpus = read_amd_report(text);
  add_amd_details(survey, text);
  for (const allot::GpuReading& reading : survey.sample.gpus) ALLOT_INVARIANT(reading.memory_bytes >= 0);
  read_cuda_version(text);
  complaint_in(text);
  return 0;
}
