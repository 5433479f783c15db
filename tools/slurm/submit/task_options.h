// Reads the options that say how tasks are launched: MPI, their layout and binding, and their container.
#pragma once

#include <string>

#include "tools/slurm/submit/job_request.h"

namespace allot::tools::slurm {

Status read_mpi(JobRequest& request, const std::string& text);
Status read_distribution(JobRequest& request, const std::string& text);
Status read_cpu_binding(JobRequest& request, const std::string& text);
Status read_gpu_binding(JobRequest& request, const std::string& text);
Status read_container_image(JobRequest& request, const std::string& text);

// For srun --mpi=list. Returns the exit code.
int list_mpi_types();

}  // namespace allot::tools::slurm
