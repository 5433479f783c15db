#include "tools/slurm/submit/task_options.h"

#include "schema/jobs/job_attributes.h"
#include "schema/jobs/step_layout.h"
#include "schema/posix/files.h"
#include "schema/posix/process.h"
#include "tools/client/image_name.h"
#include "tools/slurm/submit/task_syntax.h"

namespace allot::tools::slurm {
namespace {

// A job's srun takes the option from the variable, and its user has been warned of it once already.
void pass_to_steps(JobRequest& request, const char* variable, const std::string& text, std::string_view option,
                   const std::string& unmet) {
  const std::string start = fmt::format("{}=", variable);
  std::erase_if(request.step_variables, [&](const std::string& entry) { return entry.starts_with(start); });
  request.step_variables.push_back(start + text);
  const bool inherited = request.submitter == Submitter::srun && posix::environment_value(variable) == text;
  if (unmet.empty() || inherited) return;
  request.warnings.push_back(unmet == text
                                 ? fmt::format("--{}={} is a hint that has no effect", option, text)
                                 : fmt::format("in --{}={}, {} is a hint that has no effect", option, text, unmet));
}

}  // namespace

Status read_mpi(JobRequest& request, const std::string& text) {
  ALLOT_ASSIGN(request.step.mpi, parse_mpi_type(text));
  return {};
}

Status read_distribution(JobRequest& request, const std::string& text) {
  ALLOT_ASSIGN(const PartlyMet<int32_t> read, parse_distribution(text));
  request.step.plane = read.value;
  pass_to_steps(request, "SLURM_DISTRIBUTION", text, "distribution", read.unmet);
  return {};
}

Status read_cpu_binding(JobRequest& request, const std::string& text) {
  ALLOT_ASSIGN(request.step.cpu_binding, parse_cpu_binding(text));
  return {};
}

Status read_gpu_binding(JobRequest& request, const std::string& text) {
  ALLOT_ASSIGN(const PartlyMet<Binding> read, parse_gpu_binding(text));
  request.step.gpu_binding = read.value;
  pass_to_steps(request, "SLURM_GPU_BIND", text, "gpu-bind", read.unmet);
  return {};
}

Status read_container_image(JobRequest& request, const std::string& text) {
  ALLOT_ASSIGN(const std::string image, image_named(text));
  if (image.starts_with('/') && !posix::exists(image))
    request.warnings.push_back(
        fmt::format("there is no image {} here; the job fails unless its machine has one", image));
  request.ad.set(attr::kContainerImage, image);
  return {};
}

int list_mpi_types() {
  const bool has_pmix = posix::exists(fmt::format("{}/{}", posix::program_folder(), kPmixProgram));
  fmt::print("MPI plugin types are...\n\tnone\n\tpmi2\n{}", has_pmix ? "\tpmix\n" : "");
  return 0;
}

}  // namespace allot::tools::slurm
