#include "schema/daemon/placement.h"

#include <array>

#include <unistd.h>

#include "schema/base/text.h"
#include "schema/net/tcp.h"
#include "schema/posix/files.h"

namespace allot {
namespace {

Result<Address> address_in_file(const std::string& path) {
  ALLOT_ASSIGN(const std::string text, posix::read_file(path, 1024));
  auto address = parse_address(text);
  if (!address) return located(path, address.error());
  return address;
}

std::string full_host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

Result<posix::Descriptor> listen_where_free(Address address, const std::string& remembered_in) {
  if (const auto before = address_in_file(remembered_in)) address.port = before->port;
  if (auto socket = net::listen_tcp(address)) return socket;
  return net::listen_tcp({address.host, 0});
}

}  // namespace

bool has_joined(const PoolFolder& folder) {
  return posix::exists(folder.joined_file());
}

Result<Address> negotiator_address(const PoolFolder& folder) {
  return address_in_file(folder.negotiator_address_file());
}

std::vector<std::string> known_heads(const PoolFolder& folder) {
  const auto text = posix::read_file(folder.heads_file());
  return text ? split_list(*text, ", \t\r\n") : std::vector<std::string>{};
}

Status note_heads(const PoolFolder& folder, const std::vector<std::string>& heads) {
  if (heads == known_heads(folder)) return {};
  if (heads.empty()) return posix::remove_tree(folder.heads_file());
  return posix::write_file_atomically(folder.heads_file(), join(heads, "\n") + "\n", 0644);
}

Result<std::optional<Address>> chosen_listen_address(const PoolFolder& folder) {
  if (!posix::exists(folder.listen_file())) return std::optional<Address>();
  ALLOT_ASSIGN(Address address, address_in_file(folder.listen_file()));
  return std::optional(std::move(address));
}

Result<PeerSocket> open_peer_socket(const PoolFolder& folder, Role role) {
  const std::string record =
      role == Role::negotiator ? folder.negotiator_address_file() : folder.state(daemon_label(role, "")) + "/address";
  ALLOT_ASSIGN(const std::optional<Address> chosen, chosen_listen_address(folder));
  Address address = chosen.value_or(Address{"127.0.0.1"});
  PeerSocket opened;
  if (chosen) {
    if (role == Role::submit) ++address.port;
    ALLOT_ASSIGN(opened.socket, net::listen_tcp(address));
  } else {
    if (has_joined(folder)) {
      ALLOT_ASSIGN(const Address negotiator, negotiator_address(folder));
      ALLOT_ASSIGN(address.host, net::own_host_towards(negotiator));
      if (!address.is_loopback()) address.port = kDefaultPoolPort + 1;
    }
    ALLOT_ASSIGN(opened.socket, listen_where_free(address, record));
  }
  opened.advertised = {address.is_wildcard() ? full_host_name() : address.host,
                       net::local_address(opened.socket.get()).port};
  // Left alone if it is right, so that a daemon can restart on a full disk.
  if (const auto before = address_in_file(record); !before || before->text() != opened.advertised.text()) {
    ALLOT_TRY(posix::write_file_atomically(record, opened.advertised.text() + "\n", 0644, posix::Durability::unsynced));
  }
  return opened;
}

}  // namespace allot
