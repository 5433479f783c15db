#include <doctest/doctest.h>

#include "config/settings.h"
#include "schema/resources/amount.h"
#include "startd_agent/containment/cgroup_place.h"
#include "startd_agent/core/cpu_pins.h"
#include "startd_agent/core/gpu_reports.h"
#include "startd_agent/core/machine_shape.h"

namespace allot::agent {
namespace {

const Hardware kServer{
    .cpus = 16, .memory_mib = 64'000, .gpus = {{.id = "0", .type = "a100"}, {.id = "1", .type = "a100"}}};

Settings settings_from(std::string_view text) {
  return config::parse_settings(text).value().settings;
}

int64_t capacity(const Slot& slot, std::string_view resource) {
  return amount_of(slot.capacity, resource).floor();
}

TEST_CASE("with no configuration, one slot has all the hardware") {
  const Machine machine = shape_machine("n1", settings_from("RESERVED_MEMORY = 4000"), kServer);
  REQUIRE(machine.slots.size() == 1);
  CHECK(machine.slots[0].partitionable);
  CHECK(capacity(machine.slots[0], "cpu") == 16);
  CHECK(capacity(machine.slots[0], "mem") == 60'000);
  CHECK(capacity(machine.slots[0], "gres/gpu") == 2);
  CHECK(capacity(machine.slots[0], "gres/gpu:a100") == 2);
}

TEST_CASE("a NodeName line is believed, and its GPUs are numbered across types") {
  const Machine machine = shape_machine("n1", settings_from("NodeName=n1 CPUs=99 Gres=gpu:v100:1,gpu:h100:1"), kServer);
  CHECK(capacity(machine.slots[0], "cpu") == 99);
  CHECK(machine.slots[0].devices == std::vector<Device>{{"gres/gpu", "v100", "0"}, {"gres/gpu", "h100", "1"}});
}

TEST_CASE("fixed slots share everything, and the first get what is left over") {
  const Machine machine = shape_machine("n1", settings_from("NUM_SLOTS = 3\nMACHINE_RESOURCE_fpga = 4"), kServer);
  REQUIRE(machine.slots.size() == 3);
  CHECK(capacity(machine.slots[0], "cpu") == 6);
  CHECK(capacity(machine.slots[2], "cpu") == 5);
  CHECK(capacity(machine.slots[0], "gres/fpga") == 2);
  CHECK(machine.slots[1].devices.size() == 1);
  CHECK(machine.slots[2].devices.empty());
}

TEST_CASE("a machine's own settings replace the pool's shape and hooks, and nothing else") {
  const Settings merged = with_own_settings(settings_from("NodeName=n1 CPUs=2\nProlog=/a\nEpilog=/b\nKillWait=7"),
                                            settings_from("NUM_CPUS = 5\nProlog=/c"), "n1");
  CHECK(capacity(shape_machine("n1", merged, kServer).slots[0], "cpu") == 5);
  CHECK(merged.hooks.prolog == std::vector<std::string>{"/c"});
  CHECK(merged.hooks.epilog == std::vector<std::string>{"/b"});
  CHECK(merged.kill_wait == Seconds{7});
}

TEST_CASE("the vendors' reports") {
  const std::vector<Gpu> nvidia = read_nvidia_report(
      "0, 00000000:3B:00.0, NVIDIA A100-SXM4-40GB\r\n1, 00000000:AF:00.0, NVIDIA GeForce RTX 4090\nNo more\n");
  REQUIRE(nvidia.size() == 2);
  CHECK(nvidia[0].type == "a100");
  CHECK(nvidia[0].bus == "0000:3b:00.0");
  CHECK(nvidia[1].type == "rtx4090");
  CHECK(read_nvidia_report("No devices were found\n").empty());

  const std::vector<Gpu> amd = read_amd_report(
      "WARNING: slow\ndevice,PCI Bus,Card Series,Card Vendor\ncard1,0000:C1:00.0,AMD Instinct MI250X,AMD\n\n");
  REQUIRE(amd.size() == 1);
  CHECK(amd[0].id == "1");
  CHECK(amd[0].type == "mi250x");
}

TEST_CASE("pins keep a job within one NUMA node where they can, and are never shared") {
  CpuPins pins({{0, 1, 2, 3}, {4, 5, 6, 7}});
  CHECK(pins.take(ClaimId{1}, 3) == std::vector{0, 1, 2});
  CHECK(pins.take(ClaimId{2}, 2) == std::vector{4, 5});
  CHECK(pins.take(ClaimId{3}, 4).empty());
  CHECK(pins.take(ClaimId{3}, 3) == std::vector{6, 7, 3});
  pins.release(ClaimId{2});
  CHECK(pins.take(ClaimId{4}, 1) == std::vector{4});
}

TEST_CASE("cgroups are made beneath the agent's own") {
  const std::string unified = "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n";
  CHECK(own_cgroups(unified, "0::/system.slice/a.service\n").parents.at("unified") ==
        "/sys/fs/cgroup/system.slice/a.service");

  const CgroupPlace hybrid = own_cgroups(unified +
                                             "31 24 0:27 /box /cg/memory rw - cgroup cgroup rw,memory\n"
                                             "32 24 0:28 / /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct\n",
                                         "2:memory:/box/in\n1:cpu,cpuacct:/\n0::/\n");
  CHECK(cgroup_folders(hybrid, 4) == std::vector<std::string>{"/cg/cpu/4", "/cg/memory/in/4"});
  CHECK(own_cgroups("", "").parents.empty());
}

}  // namespace
TEST_CASE("a pilot has the GPUs that its cluster names, or all of them where the others are hidden") {
  const std::vector<Gpu> found = read_nvidia_report(
      "0, 00000000:3B:00.0, A100, GPU-aa11-0\n1, 00000000:4B:00.0, A100, GPU-bb22-0\n"
      "2, 00000000:5B:00.0, A100, GPU-cc33-0\n");
  const auto ids = [&](std::string_view visible, int64_t asked) {
    std::string text;
    for (const Gpu& gpu : gpus_given(found, visible, asked)) text += gpu.id;
    return text;
  };
  CHECK(ids("2,0", 2) == "02");
  CHECK(ids("GPU-bb22", 1) == "1");
  CHECK(ids("5,6,7", 3) == "012");
  CHECK(ids("1", 0) == "1");
  for (const std::string_view none : {"", "-1", "10000", "NoDevFiles"}) CHECK(ids(none, 0).empty());
}

}  // namespace allot::agent
