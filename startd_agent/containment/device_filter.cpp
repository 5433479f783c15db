#include "startd_agent/containment/device_filter.h"

#include <cstddef>
#include <cstring>

#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "schema/posix/descriptor.h"
#include "startd_agent/containment/cgroup_place.h"

namespace allot::agent {
namespace {

std::vector<dev_t> character_devices(const std::vector<std::string>& files) {
  std::vector<dev_t> devices;
  for (const std::string& file : files) {
    struct stat status {};
    if (stat(file.c_str(), &status) == 0 && S_ISCHR(status.st_mode)) devices.push_back(status.st_rdev);
  }
  return devices;
}

bpf_insn load_word(uint8_t target, int16_t offset) {
  return {BPF_LDX | BPF_MEM | BPF_W, target, BPF_REG_1, offset, 0};
}

bpf_insn skip_unless(uint8_t source, unsigned value, int16_t instructions) {
  return {BPF_JMP | BPF_JNE | BPF_K, source, 0, instructions, static_cast<int32_t>(value)};
}

void append_verdict(std::vector<bpf_insn>& program, bool allowed) {
  program.push_back({BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, allowed ? 1 : 0});
  program.push_back({BPF_JMP | BPF_EXIT, 0, 0, 0, 0});
}

// Version 2 has no list of devices: it asks a program about each.
std::vector<bpf_insn> program_refusing(const std::vector<dev_t>& devices) {
  std::vector<bpf_insn> program{load_word(BPF_REG_2, offsetof(bpf_cgroup_dev_ctx, access_type)),
                                {BPF_ALU | BPF_AND | BPF_K, BPF_REG_2, 0, 0, 0xffff},
                                load_word(BPF_REG_3, offsetof(bpf_cgroup_dev_ctx, major)),
                                load_word(BPF_REG_4, offsetof(bpf_cgroup_dev_ctx, minor))};
  for (const dev_t device : devices) {
    program.push_back(skip_unless(BPF_REG_2, BPF_DEVCG_DEV_CHAR, 4));
    program.push_back(skip_unless(BPF_REG_3, major(device), 3));
    program.push_back(skip_unless(BPF_REG_4, minor(device), 2));
    append_verdict(program, false);
  }
  append_verdict(program, true);
  return program;
}

}  // namespace

Status hide_devices_v1(const std::string& cgroup, const std::vector<std::string>& files) {
  for (const dev_t device : character_devices(files)) {
    ALLOT_TRY(write_cgroup_file(cgroup + "/devices.deny", fmt::format("c {}:{} rwm", major(device), minor(device))));
  }
  return {};
}

Status hide_devices_v2(const std::string& cgroup, const std::vector<std::string>& files) {
  const std::vector<bpf_insn> program = program_refusing(character_devices(files));
  bpf_attr request;
  std::memset(&request, 0, sizeof(request));
  request.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
  request.insns = reinterpret_cast<uintptr_t>(program.data());
  request.insn_cnt = program.size();
  request.license = reinterpret_cast<uintptr_t>("");
  const posix::Descriptor loaded(static_cast<int>(syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof(request))));
  if (!loaded) return system_failure("cannot load the filter that hides GPUs");

  ALLOT_ASSIGN(const posix::Descriptor folder, posix::open_file(cgroup, O_RDONLY | O_DIRECTORY));
  std::memset(&request, 0, sizeof(request));
  request.target_fd = folder.get();
  request.attach_bpf_fd = loaded.get();
  request.attach_type = BPF_CGROUP_DEVICE;
  request.attach_flags = BPF_F_ALLOW_MULTI;
  if (syscall(SYS_bpf, BPF_PROG_ATTACH, &request, sizeof(request)) != 0) return system_failure(cgroup);
  return {};
}

}  // namespace allot::agent
