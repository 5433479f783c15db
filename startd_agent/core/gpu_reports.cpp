#include "startd_agent/core/gpu_reports.h"

#include <algorithm>
#include <cctype>

#include "schema/base/text.h"

namespace allot::agent {
namespace {

// nvidia-smi prints eight digits of the PCI domain, and the kernel four.
std::string kernel_bus_id(std::string_view bus) {
  constexpr size_t kLength = std::string_view("0000:3b:00.0").size();
  bus = trim(bus);
  return to_lower(bus.substr(bus.size() - std::min(bus.size(), kLength)));
}

std::string_view report_cell(const std::vector<std::string_view>& header, const std::vector<std::string_view>& row,
                             std::string_view column) {
  for (size_t i = 0; i < std::min(header.size(), row.size()); ++i) {
    if (iequals(trim(header[i]), column)) return row[i];
  }
  return {};
}

}  // namespace

std::string gpu_type(std::string_view product_name) {
  const std::vector<std::string> words = split_list(to_lower(product_name), " -_/()[]\"");
  const auto is_digit = [](unsigned char c) { return std::isdigit(c) != 0; };
  for (size_t i = 0; i < words.size(); ++i) {
    if (std::none_of(words[i].begin(), words[i].end(), is_digit)) continue;
    return i > 0 && is_digit(words[i].front()) ? words[i - 1] + words[i] : words[i];
  }
  return words.empty() ? "" : words.back();
}

std::vector<Gpu> gpus_given(std::vector<Gpu> found, std::string_view visible, int64_t asked) {
  // A cluster that hides the other devices may number these in either way, or not at all.
  if (std::ssize(found) == asked) return found;
  const std::vector<std::string> names = split_list(visible);
  std::erase_if(found, [&](const Gpu& gpu) {
    return std::none_of(names.begin(), names.end(), [&](const std::string& name) {
      return name == gpu.id || (name.starts_with("GPU-") && gpu.uuid.starts_with(name));
    });
  });
  return found;
}

std::vector<Gpu> read_nvidia_report(std::string_view csv) {
  std::vector<Gpu> gpus;
  for (const std::string& line : split_list(csv, "\r\n")) {
    const std::vector<std::string_view> cells = split_exact(line, ',');
    if (cells.size() < 3 || !parse_integer(trim(cells[0]))) continue;
    gpus.push_back({GpuVendor::nvidia, std::string(trim(cells[0])), gpu_type(cells[2]), kernel_bus_id(cells[1])});
    if (cells.size() > 3) gpus.back().uuid = trim(cells.back());
  }
  return gpus;
}

std::vector<Gpu> read_amd_report(std::string_view csv) {
  constexpr std::string_view kCard = "card";
  const std::vector<std::string> lines = split_list(csv, "\r\n");
  std::vector<std::string_view> header;
  std::vector<Gpu> gpus;
  for (const std::string& line : lines) {
    const std::vector<std::string_view> cells = split_exact(line, ',');
    if (iequals(cells[0], "device")) header = cells;
    if (!cells[0].starts_with(kCard) || !parse_integer(cells[0].substr(kCard.size()))) continue;
    gpus.push_back({GpuVendor::amd, std::string(cells[0].substr(kCard.size())),
                    gpu_type(report_cell(header, cells, "Card series")),
                    kernel_bus_id(report_cell(header, cells, "PCI Bus"))});
  }
  return gpus;
}

}  // namespace allot::agent
