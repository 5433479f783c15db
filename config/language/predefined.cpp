#include "config/language/predefined.h"

#include <array>
#include <map>

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "config/language/condition.h"
#include "schema/base/text.h"
#include "schema/posix/files.h"
#include "schema/posix/users.h"

namespace allot::config {
namespace {

using Predefined = std::vector<std::pair<std::string, std::string>>;

// That of the first interface that is up and is not loopback.
std::string own_ipv4_address() {
  std::array<char, INET_ADDRSTRLEN> text{"127.0.0.1"};
  ifaddrs* all = nullptr;
  if (getifaddrs(&all) != 0) return text.data();
  for (const ifaddrs* one = all; one != nullptr; one = one->ifa_next) {
    if (one->ifa_addr == nullptr || one->ifa_addr->sa_family != AF_INET ||
        (one->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP)
      continue;
    inet_ntop(AF_INET, &reinterpret_cast<const sockaddr_in*>(one->ifa_addr)->sin_addr, text.data(), text.size());
    break;
  }
  freeifaddrs(all);
  return text.data();
}

std::string release_value(const std::string& release, std::string_view key) {
  for (const std::string& line : split_list(release, "\n")) {
    const std::vector<std::string> words = split_list(line, "=\"");
    if (words.size() == 2 && words[0] == key) return words[1];
  }
  return "";
}

void add_system_macros(Predefined& macros) {
  static const std::map<std::string, std::string> spellings = {
      {"almalinux", "AlmaLinux"}, {"centos", "CentOS"}, {"debian", "Debian"}, {"fedora", "Fedora"},
      {"rhel", "RedHat"},         {"rocky", "Rocky"},   {"ubuntu", "Ubuntu"}};
  const Result<std::string> file = posix::read_file("/etc/os-release");
  const std::string release = file ? *file : "";
  const auto spelling = spellings.find(release_value(release, "ID"));
  const std::string name = spelling != spellings.end() ? spelling->second : "LINUX";
  const std::vector<std::string> version = split_list(release_value(release, "VERSION_ID") + ".0.0", ".");
  const int64_t major = parse_integer(version[0]).value_or(0);
  utsname system{};
  uname(&system);
  const std::string machine = system.machine;
  macros.insert(macros.end(),
                {{"ARCH", machine == "x86_64" ? "X86_64" : machine},
                 {"UNAME_ARCH", machine},
                 {"OPSYS", "LINUX"},
                 {"UNAME_OPSYS", "Linux"},
                 {"OPSYSLEGACY", "LINUX"},
                 {"OPSYSNAME", name},
                 {"OPSYSSHORTNAME", name},
                 {"OPSYSLONGNAME", release_value(release, "NAME") + " " + release_value(release, "VERSION_ID")},
                 {"OPSYSMAJORVER", std::to_string(major)},
                 {"OPSYSVER", std::to_string(major * 100 + parse_integer(version[1]).value_or(0))},
                 {"OPSYSANDVER", name + std::to_string(major)}});
}

}  // namespace

Predefined predefined_macros(std::string_view subsystem) {
  const std::string cpus = std::to_string(sysconf(_SC_NPROCESSORS_ONLN));
  std::array<char, 256> full_name{};
  gethostname(full_name.data(), full_name.size() - 1);
  Predefined macros = {
      {"DETECTED_CPUS", cpus},
      {"DETECTED_CORES", cpus},
      {"DETECTED_PHYSICAL_CPUS", cpus},
      {"DETECTED_CPUS_LIMIT", cpus},
      {"DETECTED_MEMORY", std::to_string((sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)) >> 20)},
      {"HOSTNAME", posix::host_name()},
      {"FULL_HOSTNAME", full_name.data()},
      {"FILESYSTEM_DOMAIN", "$(FULL_HOSTNAME)"},
      {"UID_DOMAIN", "$(FULL_HOSTNAME)"},
      {"IP_ADDRESS", own_ipv4_address()},
      {"IPV4_ADDRESS", "$(IP_ADDRESS)"},
      {"IP_ADDRESS_IS_V6", "false"},
      {"SUBSYSTEM", subsystem.empty() ? "TOOL" : std::string(subsystem)},
      {"PID", std::to_string(getpid())},
      {"PPID", std::to_string(getppid())},
      {"REAL_UID", std::to_string(getuid())},
      {"REAL_GID", std::to_string(getgid())},
      {"USERNAME", posix::current_user().name},
      {"MINUTE", "60"},
      {"HOUR", "3600"},
      {"NUM_CPUS", "$(DETECTED_CPUS_LIMIT)"},
      {"LOCALNAME", "$(SUBSYSTEM)"},
      {"TILDE", "/var/lib/condor"},
      {"CondorIsAdmin", geteuid() == 0 ? "true" : "false"},
      {"CONDOR_VERSION", std::string(kLanguageVersion)},
  };
  add_system_macros(macros);
  return macros;
}

}  // namespace allot::config
