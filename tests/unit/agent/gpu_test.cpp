#include <doctest/doctest.h>

#include "config/settings.h"
#include "schema/base/text.h"
#include "startd_agent/core/gpu_access.h"
#include "startd_agent/core/gpu_reports.h"
#include "startd_agent/core/gpu_watch.h"
#include "startd_agent/core/machine_shape.h"
#include "startd_agent/shepherd/gpu_meter.h"
#include "startd_agent/shepherd/variables.h"

namespace allot::agent {
namespace {

// A card for each letter, numbered in that order.
GpuSurvey survey_of(std::string_view cards, bool with_uuids = true) {
  std::string csv;
  for (size_t i = 0; i < cards.size(); ++i)
    csv += fmt::format("{0}, 00000000:{1}0:00.0, A100{2}\n", i, cards[i],
                       with_uuids ? fmt::format(", GPU-{}", cards[i]) : "");
  GpuSurvey survey{read_nvidia_report(csv)};
  for (Gpu& gpu : survey.gpus) gpu.file = gpu.bus.substr(5, 1);
  return survey;
}

std::string in_service(const GpuWatch& watch) {
  std::vector<std::string> words;
  for (const Gpu& gpu : watch.gpus()) {
    if (gpu.fault.empty()) words.push_back(gpu.id + "=" + gpu.uuid);
  }
  return join(words, " ");
}

// What a confined job sees in CUDA_VISIBLE_DEVICES, and the files that are hidden from it.
std::string confined(const std::vector<Gpu>& gpus, const std::string& id, std::string_view files) {
  Order order{.claim = {.parts = {{.devices = {{"gres/gpu", "", id}}}}}};
  const GpuAccess access = plan_gpu_access(
      gpus, order.claim.parts[0], [&](const std::string& file) { return files.find(file) != std::string_view::npos; });
  order.gpus = access.given;
  return join(visible_gpus(order, {.devices_hidden = !access.to_hide.empty()})) + " without " + join(access.to_hide);
}

TEST_CASE("a GPU keeps its id when the others are numbered anew") {
  GpuWatch watch;
  watch.on_survey(survey_of("abc"), {}, {});
  watch.on_survey({.failure = "timed out"}, {}, {});
  CHECK(in_service(watch) == "0=GPU-a 1=GPU-b 2=GPU-c");
  watch.on_survey(survey_of("bcd"), {}, {});
  CHECK(in_service(watch) == "1=GPU-b 2=GPU-c 3=GPU-d");
  CHECK(confined(watch.gpus(), "2", "abcd") == "GPU-c without a,b,d");
  for (int i = 0; i < 2; ++i) watch.on_survey({.failure = "timed out"}, {}, {});
  CHECK(in_service(watch) == "");
  CHECK(watch.gpus()[1].fault == "timed out");

  GpuWatch restarted;
  restarted.adopt({"CUDA1", "1", "GPU-b"});
  restarted.on_survey(survey_of("bc"), {"CUDA1"}, {});
  CHECK(in_service(restarted) == "1=GPU-b 0=GPU-c");
}

TEST_CASE("a GPU whose device file is missing is never taken for a job's own") {
  CHECK(confined(survey_of("abc").gpus, "1", "abc") == "0 without a,c");
  CHECK(confined(survey_of("abc").gpus, "CUDA1", "bc") == "GPU-b without c");
  CHECK(confined(survey_of("abc").gpus, "GPU-b", "") == "1 without ");
  CHECK(confined(survey_of("abc", false).gpus, "1", "bc") == "1 without ");
  CHECK(confined(survey_of("abc").gpus, "CUDA7", "abc") == "7 without ");
}

TEST_CASE("MIG instances take their card's place, once no job holds it whole") {
  GpuSurvey divided = survey_of("ab");
  CHECK(add_nvidia_details(
      divided, "GPU-a, [N/A], 13, 40960, 550.54.15, Enabled, 8.0\r\nGPU-b, 3, 1, 40960, 550.54.15, Disabled, 8.0\n"));
  CHECK(!divided.gpus[0].fault.empty());
  divided.gpus = with_mig_instances(divided.gpus,
                                    "GPU 0: NVIDIA A100 (UUID: GPU-a)\n  MIG 3g.20gb     Device  0: (UUID: MIG-x)\n"
                                    "  MIG 1g.5gb+me   Device  1: (UUID: MIG-y)\nGPU 1: NVIDIA A100 (UUID: GPU-b)\n");
  GpuWatch watch;
  watch.on_survey(survey_of("ab"), {}, {});
  watch.on_survey(divided, {"0"}, {});
  CHECK(in_service(watch) == "1=GPU-b");
  watch.on_survey(divided, {}, {});
  CHECK(in_service(watch) == "1=GPU-b MIG-x=MIG-x MIG-y=MIG-y");
  CHECK(confined(watch.gpus(), "MIG-y", "ab") == "MIG-y without b");

  Settings settings = config::default_settings();
  const Slot slot = shape_machine("n1", settings, {.gpus = watch.gpus()}).slots[0];
  CHECK(slot.devices.at(2) == Device{"gres/gpu", "1g.5gb_me", "MIG-y"});
  CHECK(slot.gpu_ads.at(1).ad.at("GlobalMemoryMb") == "20480");
  CHECK(slot.ad.at("GPUs_Capability") == "8.0");
  CHECK(!slot.ad.contains("GPUs_GlobalMemoryMb"));
  settings.nodes = {{.name = "n1", .gres = {{"gpu", "a100_3g.20gb", 2}, {"gpu", "a100", 1}}}};
  CHECK(shape_machine("n1", settings, {.gpus = watch.gpus()}).slots[0].devices ==
        std::vector<Device>{{"gres/gpu", "a100_3g.20gb", "MIG-x"}, {"gres/gpu", "a100", "1"}});
}

TEST_CASE("AMD's figures are read by the names of their columns") {
  GpuSurvey survey{read_amd_report("device,PCI Bus,Card series\ncard0,0000:C1:00.0,AMD Instinct MI210\n")};
  add_amd_details(survey,
                  "device,GPU use (%),VRAM Total Memory (B),VRAM Total Used Memory (B)\ncard0,42,68702699520,1024\n");
  CHECK(survey.gpus[0].properties.at("GlobalMemoryMb") == "65520");
  CHECK(survey.sample.gpus == std::vector<GpuReading>{{"0000:c1:00.0", 42, 1024}});
}

TEST_CASE("a job is charged its GPUs' load, and on a shared one only its own processes' memory") {
  Order order{.claim = {.parts = {{.resources = {{"gres/gpu", Amount::whole(2)}}}}},
              .gpus = {{"0", "0", "GPU-a"}, {"1", "1", "GPU-b"}}};
  const GpuSample busy{{{"GPU-a", 100, 500}, {"GPU-b", 50, 200}, {"GPU-c", 99, 900}}, {{10, 300}, {11, 200}}};
  GpuMeter whole;
  whole.add(busy, order, {});
  whole.add({{{"GPU-a", 10, 1}, {"GPU-b", 0, 1}}}, order, {});
  CHECK(whole.added_to({}).usage_in.at("gres/gpuutil") == 80);
  CHECK(whole.added_to({}).usage_in.at("gres/gpumem") == 700);
  order.gpus.pop_back();
  order.claim.parts[0].resources["gres/gpu"] = {Amount::whole(1).ticks / 4};
  GpuMeter part;
  part.add(busy, order, {11, 12});
  CHECK(part.added_to({}).usage_in.at("gres/gpumem") == 200);
}

}  // namespace
}  // namespace allot::agent
