#include "schema/pool/pool_folder.h"

#include <algorithm>
#include <cctype>

#include "schema/pool/address.h"
#include "schema/pool/pool_place.h"
#include "schema/posix/files.h"
#include "schema/posix/network_file_systems.h"
#include "schema/posix/process.h"

namespace allot {

std::string daemon_label(Role role, std::string_view name) {
  if (role == Role::agent) return fmt::format("agent-{}", name);
  return program_role(role) == Role::submit ? "submitd" : "negotiator";
}

std::string daemon_program(Role role) {
  return role == Role::agent ? "allot-agent" : "allot-" + daemon_label(role, "");
}

std::string_view role_in_words(Role role) {
  switch (role) {
    case Role::negotiator:
      return "negotiator";
    case Role::submit:
      return "submit daemon";
    case Role::agent:
      return "agent";
    case Role::login:
      return "login node";
    default:
      return "stranger";
  }
}

bool is_daemon_name(std::string_view name) {
  if (name.empty() || name.size() > 64 || name[0] == '.' || name[0] == '-') return false;
  return std::all_of(name.begin(), name.end(),
                     [](unsigned char c) { return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_'; });
}

std::string PoolFolder::state(std::string_view label) const {
  return fmt::format("{}/state/{}", path, label);
}

std::string PoolFolder::lock_file(std::string_view label) const {
  return state(label) + "/lock";
}

std::string PoolFolder::pid_file(std::string_view label) const {
  return fmt::format("{}/run/{}.pid", path, label);
}

std::string PoolFolder::log_file(std::string_view label) const {
  return fmt::format("{}/log/{}.log", path, label);
}

std::string PoolFolder::socket(std::string_view label) const {
  return fmt::format("{}/run/{}.sock", path, label);
}

std::string PoolFolder::scratch(std::string_view label) const {
  return fmt::format("{}/scratch/{}", path, label);
}

PoolFolder default_pool_folder() {
  if (auto chosen = posix::environment_value("ALLOT_DIR")) return {posix::absolute_path(*chosen)};
  const PoolFolder in_home = pool_folder_in_home();
  const bool fits = posix::exists(in_home.path + "/state") || !posix::network_file_system(in_home.path);
  return fits ? in_home : stand_in_pool_folder();
}

std::vector<std::string> agents_in(const PoolFolder& folder) {
  const std::string prefix = daemon_label(Role::agent, "");
  std::vector<std::string> names;
  if (const auto labels = posix::list_folder(folder.path + "/state")) {
    for (const std::string& label : *labels) {
      // A join that was refused leaves a folder with no identity.
      if (label.starts_with(prefix) && posix::exists(folder.state(label) + "/identity.pem")) {
        names.push_back(label.substr(prefix.size()));
      }
    }
  }
  return names;
}

Status choose_listen_address(const PoolFolder& folder, std::string_view text) {
  if (text == "loopback") return posix::remove_tree(folder.listen_file());
  ALLOT_ASSIGN(const Address address, parse_address(text));
  if (address.port == 65535) return fail("the port must be below 65535, since the submit daemon takes the next");
  const std::string line = address.text() + "\n";
  if (const auto before = posix::read_file(folder.listen_file()); before && *before == line) return {};
  return posix::write_file_atomically(folder.listen_file(), line, 0644);
}

std::string tool_socket(const PoolFolder& folder) {
  std::string submit_socket = folder.socket();
  if (posix::exists(submit_socket) || posix::exists(folder.state("submitd"))) return submit_socket;
  if (const auto names = posix::list_folder(folder.path + "/run")) {
    for (const std::string& name : *names) {
      if (name.ends_with(".sock")) return folder.path + "/run/" + name;
    }
  }
  return submit_socket;
}

std::vector<std::string> tool_socket_candidates() {
  if (auto socket = posix::environment_value("ALLOT_SOCKET")) return {*socket};
  std::vector<std::string> sockets;
  if (const PoolFolder own = default_pool_folder(); check_stand_in(own)) sockets.push_back(tool_socket(own));
  if (!posix::environment_value("ALLOT_DIR")) sockets.push_back(tool_socket({std::string(kInstalledPoolFolder)}));
  return sockets;
}

}  // namespace allot
