// Reads what the vendors' tools print about GPUs. Lines that are not about one are passed over.
#pragma once

#include <string_view>
#include <vector>

#include "startd_agent/core/hardware.h"

namespace allot::agent {

// From nvidia-smi --query-gpu=index,pci.bus_id,name,uuid --format=csv,noheader.
std::vector<Gpu> read_nvidia_report(std::string_view csv);

// From --query-gpu=uuid,utilization.gpu,memory.used,memory.total,driver_version,mig.mode.current,compute_cap with no
// header or units, in which the last two may be missing. Returns false if no GPU can have MIG instances.
bool add_nvidia_details(GpuSurvey& survey, std::string_view csv);
// From nvidia-smi -L. A GPU that has instances is replaced by them.
std::vector<Gpu> with_mig_instances(const std::vector<Gpu>& gpus, std::string_view listing);
// From --query-compute-apps=pid,used_memory with no header or units.
void add_nvidia_processes(GpuSample& sample, std::string_view csv);
// "12040" from the table that has "CUDA Version: 12.4". Empty if it has none.
std::string read_cuda_version(std::string_view table);
// The first line that is no row of a report.
std::string complaint_in(std::string_view output);

// From rocm-smi --showuse --showmeminfo vram --csv.
void add_amd_details(GpuSurvey& survey, std::string_view csv);

// From rocm-smi --showbus --showproductname --csv.
std::vector<Gpu> read_amd_report(std::string_view csv);

// Those that a cluster gave to a pilot. `visible` is its list of their indexes or UUIDs, as in CUDA_VISIBLE_DEVICES,
// and `asked` is how many the pilot asked for.
std::vector<Gpu> gpus_given(std::vector<Gpu> found, std::string_view visible, int64_t asked);

// The word that users ask for: "a100" from "NVIDIA A100-SXM4-40GB", "rtx4090" from "NVIDIA GeForce RTX 4090".
std::string gpu_type(std::string_view product_name);

}  // namespace allot::agent
