#include "startd_agent/core/gpu_reports.h"

#include <algorithm>
#include <array>
#include <cctype>

#include <fmt/format.h>

#include "schema/base/text.h"
#include "schema/classad/value.h"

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

constexpr std::string_view kAmdCard = "card";
constexpr std::string_view kMigWithoutInstances = "MIG is on, and it has no instances";

// Absent for "[N/A]", and for what no GPU has.
std::optional<int64_t> report_figure(std::string_view cell) {
  constexpr int64_t kLargestFigure = int64_t{1} << 42;
  cell = trim(cell);
  const std::optional<int64_t> figure = parse_integer(cell.substr(0, cell.find(' ')));
  return figure >= 0 && figure <= kLargestFigure ? figure : std::nullopt;
}

int64_t bytes_of_mib(std::string_view cell) {
  return std::min<int64_t>(report_figure(cell).value_or(0), INT32_MAX) << 20;
}

Gpu listed_gpu(GpuVendor vendor, std::string_view index, std::string_view product, std::string_view bus) {
  return {.vendor = vendor,
          .id = std::string(index),
          .type = gpu_type(product),
          .bus = kernel_bus_id(bus),
          .index = std::string(index),
          .properties = {{"DeviceName", classad::quote(printable(trim(product)))}}};
}

// nvidia-smi puts these in place of a figure.
bool tells_of_failure(std::string_view cell) {
  const std::string text = to_lower(cell);
  return std::ranges::any_of(std::array{"requires reset", "unknown error", "is lost", "err!"},
                             [&](const char* sign) { return text.find(sign) != std::string::npos; });
}

std::string uuid_in(std::string_view line) {
  constexpr std::string_view kMark = "(UUID: ";
  const size_t mark = line.find(kMark);
  if (mark == std::string_view::npos) return "";
  line.remove_prefix(mark + kMark.size());
  return std::string(line.substr(0, line.find(')')));
}

// Its profile is such as 1g.5gb, 1c.3g.20gb or 1g.10gb+me.
Gpu mig_instance(Gpu gpu, const std::string& profile, const std::string& uuid) {
  gpu.id = gpu.uuid = uuid;
  gpu.type = join(split_list(to_lower(profile), "+"), "_");
  if (gpu.fault == kMigWithoutInstances) gpu.fault.clear();
  gpu.properties["DeviceUuid"] = classad::quote(uuid);
  gpu.properties.erase("GlobalMemoryMb");
  for (const std::string& part : split_list(gpu.type, "._-")) {
    const auto gib = part.ends_with("gb") ? report_figure(part.substr(0, part.size() - 2)) : std::nullopt;
    if (gib) gpu.properties["GlobalMemoryMb"] = std::to_string(*gib * 1024);
  }
  return gpu;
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
      return name == gpu.id || ((name.starts_with("GPU-") || name.starts_with("MIG-")) && gpu.uuid.starts_with(name));
    });
  });
  return found;
}

std::vector<Gpu> read_nvidia_report(std::string_view csv) {
  std::vector<Gpu> gpus;
  for (const std::string& line : split_list(csv, "\r\n")) {
    const std::vector<std::string_view> cells = split_exact(line, ',');
    if (cells.size() < 3 || !parse_integer(trim(cells[0]))) continue;
    if (std::ranges::any_of(cells, tells_of_failure)) continue;
    Gpu& gpu = gpus.emplace_back(listed_gpu(GpuVendor::nvidia, trim(cells[0]), cells[2], cells[1]));
    if (cells.size() < 4 || !trim(cells.back()).starts_with("GPU-")) continue;
    gpu.uuid = trim(cells.back());
    gpu.properties["DeviceUuid"] = classad::quote(gpu.uuid);
  }
  return gpus;
}

bool add_nvidia_details(GpuSurvey& survey, std::string_view csv) {
  size_t without_mig = 0;
  for (const std::string& line : split_list(csv, "\r\n")) {
    std::vector<std::string_view> cells = split_exact(line, ',');
    const auto gpu = std::ranges::find(survey.gpus, trim(cells[0]), &Gpu::uuid);
    if (gpu == survey.gpus.end() || cells.size() < 5) continue;
    cells.resize(7);
    survey.sample.gpus.push_back({gpu->uuid, report_figure(cells[1]), bytes_of_mib(cells[2])});
    if (const auto mib = report_figure(cells[3])) gpu->properties["GlobalMemoryMb"] = std::to_string(*mib);
    gpu->properties["NvidiaDriver"] = classad::quote(trim(cells[4]));
    if (const auto level = parse_real(trim(cells[6])); level > 0 && level < 1000)
      gpu->properties["Capability"] = fmt::format("{:.1f}", level.value_or(0));
    if (trim(cells[5]) == "Enabled") {
      gpu->fault = kMigWithoutInstances;
    } else if (!cells[5].empty()) {
      ++without_mig;
    }
    const auto sign = std::ranges::find_if(cells, tells_of_failure);
    if (sign != cells.end()) gpu->fault = "nvidia-smi says " + printable(trim(*sign));
  }
  return without_mig < survey.gpus.size();
}

std::vector<Gpu> with_mig_instances(const std::vector<Gpu>& gpus, std::string_view listing) {
  const std::vector<std::string> lines = split_list(listing, "\r\n");
  std::vector<Gpu> offered;
  for (const Gpu& gpu : gpus) {
    const size_t before = offered.size();
    auto line =
        std::ranges::find_if(lines, [&](const std::string& one) { return one.starts_with("GPU " + gpu.index + ":"); });
    while (line != lines.end() && ++line != lines.end() && line->starts_with("MIG ")) {
      const std::vector<std::string> words = split_list(*line, " ");
      if (words.size() > 2 && uuid_in(*line).starts_with("MIG-"))
        offered.push_back(mig_instance(gpu, words[1], uuid_in(*line)));
    }
    if (offered.size() == before) offered.push_back(gpu);
  }
  return offered;
}

void add_nvidia_processes(GpuSample& sample, std::string_view csv) {
  for (const std::string& line : split_list(csv, "\r\n")) {
    const std::vector<std::string_view> cells = split_exact(line, ',');
    const std::optional<int64_t> pid = report_figure(cells[0]);
    if (cells.size() != 2 || !pid || *pid > INT32_MAX) continue;
    int64_t& bytes = sample.bytes_by_process[static_cast<int32_t>(*pid)];
    bytes = std::min(bytes + bytes_of_mib(cells[1]), int64_t{INT32_MAX} << 20);
  }
}

std::string read_cuda_version(std::string_view table) {
  constexpr std::string_view kMark = "CUDA Version:";
  const size_t mark = table.find(kMark);
  if (mark == std::string_view::npos) return "";
  const std::vector<std::string> parts = split_list(table.substr(mark + kMark.size(), 12), ". |\n");
  const std::optional<int64_t> first = parts.size() < 2 ? std::nullopt : report_figure(parts[0]);
  return first ? std::to_string(*first * 1000 + report_figure(parts[1]).value_or(0) * 10) : "";
}

std::string complaint_in(std::string_view output) {
  for (const std::string& line : split_list(output, "\r\n")) {
    if (!parse_integer(line.substr(0, line.find(','))) || tells_of_failure(line)) return line;
  }
  return "";
}

void add_amd_details(GpuSurvey& survey, std::string_view csv) {
  const std::vector<std::string> lines = split_list(csv, "\r\n");
  std::vector<std::string_view> header;
  for (const std::string& line : lines) {
    const std::vector<std::string_view> cells = split_exact(line, ',');
    if (iequals(cells[0], "device")) header = cells;
    const auto gpu = std::ranges::find_if(
        survey.gpus, [&](const Gpu& one) { return cells[0] == std::string(kAmdCard) + one.index; });
    const auto figure = [&](std::string_view column) { return report_figure(report_cell(header, cells, column)); };
    const std::optional<int64_t> bytes = figure("VRAM Total Memory (B)");
    if (gpu == survey.gpus.end() || !bytes) continue;
    gpu->properties["GlobalMemoryMb"] = std::to_string(*bytes >> 20);
    survey.sample.gpus.push_back({gpu->key(), figure("GPU use (%)"), figure("VRAM Total Used Memory (B)").value_or(0)});
  }
}

std::vector<Gpu> read_amd_report(std::string_view csv) {
  const std::vector<std::string> lines = split_list(csv, "\r\n");
  std::vector<std::string_view> header;
  std::vector<Gpu> gpus;
  for (const std::string& line : lines) {
    const std::vector<std::string_view> cells = split_exact(line, ',');
    if (iequals(cells[0], "device")) header = cells;
    if (!cells[0].starts_with(kAmdCard) || !parse_integer(cells[0].substr(kAmdCard.size()))) continue;
    gpus.push_back(listed_gpu(GpuVendor::amd, cells[0].substr(kAmdCard.size()),
                              report_cell(header, cells, "Card series"), report_cell(header, cells, "PCI Bus")));
  }
  return gpus;
}

}  // namespace allot::agent
