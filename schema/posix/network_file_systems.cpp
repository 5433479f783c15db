#include "schema/posix/network_file_systems.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include "schema/base/text.h"
#include "schema/posix/files.h"

namespace allot::posix {
namespace {

constexpr uint32_t kFuseMagic = 0x65735546;
constexpr std::array<std::pair<uint32_t, std::string_view>, 15> kNetworkMagics{{{0x6969, "NFS"},
                                                                                {0x0bd00bd0, "Lustre"},
                                                                                {0x47504653, "GPFS"},
                                                                                {0xff534d42, "CIFS"},
                                                                                {0xfe534d42, "CIFS"},
                                                                                {0x517b, "CIFS"},
                                                                                {0x19830326, "BeeGFS"},
                                                                                {0x00c36400, "Ceph"},
                                                                                {0x5346414f, "AFS"},
                                                                                {0x6b414653, "AFS"},
                                                                                {0xaad7aaea, "PanFS"},
                                                                                {0x20030528, "OrangeFS"},
                                                                                {0x18031977, "WekaFS"},
                                                                                {0x01161970, "GFS2"},
                                                                                {0x7461636f, "OCFS2"}}};
constexpr std::array<std::string_view, 9> kNetworkFuseTypes{"sshfs",   "glusterfs", "ceph-fuse", "s3fs", "gcsfuse",
                                                            "juicefs", "rclone",    "quobyte",   "daos"};

// Every FUSE file system has the same magic number, and only the table of mounts tells them apart.
std::optional<std::string> network_fuse_type(const std::string& path) {
  struct stat status {};
  const Result<std::string> mounts = read_file("/proc/self/mountinfo");
  if (!mounts || ::stat(path.c_str(), &status) != 0) return std::nullopt;
  const std::string device = fmt::format(" {}:{} ", major(status.st_dev), minor(status.st_dev));
  for (const std::string& line : split_list(*mounts, "\n")) {
    if (line.find(device) == std::string::npos) continue;
    for (const std::string_view type : kNetworkFuseTypes) {
      if (line.find(fmt::format(" - fuse.{} ", type)) != std::string::npos) return std::string(type);
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> network_file_system(std::string path) {
  struct statfs status {};
  while (::statfs(path.c_str(), &status) != 0) {
    if (parent_folder(path) == path) return std::nullopt;
    path = parent_folder(path);
  }
  const auto magic = static_cast<uint32_t>(status.f_type);
  if (magic == kFuseMagic) return network_fuse_type(path);
  for (const auto& [known, name] : kNetworkMagics) {
    if (known == magic) return std::string(name);
  }
  return std::nullopt;
}

}  // namespace allot::posix
