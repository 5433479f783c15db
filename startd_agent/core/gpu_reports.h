// Reads what the vendors' tools print about GPUs. Lines that are not about one are passed over.
#pragma once

#include <string_view>
#include <vector>

#include "startd_agent/core/hardware.h"

namespace allot::agent {

// From nvidia-smi --query-gpu=index,pci.bus_id,name,uuid --format=csv,noheader.
std::vector<Gpu> read_nvidia_report(std::string_view csv);

// From rocm-smi --showbus --showproductname --csv.
std::vector<Gpu> read_amd_report(std::string_view csv);

// Those that a cluster gave to a pilot. `visible` is its list of their indexes or UUIDs, as in CUDA_VISIBLE_DEVICES,
// and `asked` is how many the pilot asked for.
std::vector<Gpu> gpus_given(std::vector<Gpu> found, std::string_view visible, int64_t asked);

// The word that users ask for: "a100" from "NVIDIA A100-SXM4-40GB", "rtx4090" from "NVIDIA GeForce RTX 4090".
std::string gpu_type(std::string_view product_name);

}  // namespace allot::agent
