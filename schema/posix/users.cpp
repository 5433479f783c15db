#include "schema/posix/users.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <optional>
#include <utility>

#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "schema/base/text.h"

namespace allot::posix {
namespace {

constexpr size_t kMaxEntryBytes = size_t{16} << 20;

// Calls a getpwnam_r-like function with a buffer that grows until the entry fits.
template <class Entry, class Key, class Lookup>
bool look_up(Lookup lookup, Key key, Entry& entry, std::vector<char>& buffer) {
  for (size_t size = 2048; size <= kMaxEntryBytes; size *= 4) {
    buffer.resize(size);
    Entry* found = nullptr;
    if (lookup(key, &entry, buffer.data(), buffer.size(), &found) != ERANGE) return found != nullptr;
  }
  return false;
}

User user_from(const passwd& entry) {
  User user{entry.pw_name, entry.pw_uid, entry.pw_gid, {}, entry.pw_dir, entry.pw_shell};
  int count = 32;
  do {
    user.groups.resize(count);
  } while (::getgrouplist(entry.pw_name, entry.pw_gid, user.groups.data(), &count) < 0 &&
           static_cast<size_t>(count) > user.groups.size());
  user.groups.resize(count);
  return user;
}

// glibc's setgroups() changes every thread.
bool set_thread_groups(const std::vector<uint32_t>& groups) {
  return ::syscall(SYS_setgroups, groups.size(), groups.data()) == 0;
}

}  // namespace

Result<User> find_user(const std::string& name) {
  passwd entry{};
  std::vector<char> buffer;
  if (look_up(::getpwnam_r, name.c_str(), entry, buffer)) return user_from(entry);
  if (name == std::to_string(::geteuid())) return current_user();
  return fail("there is no user {} on {}", printable(name), host_name());
}

User user_with_id(uint32_t uid, uint32_t gid) {
  passwd entry{};
  std::vector<char> buffer;
  if (look_up(::getpwuid_r, uid, entry, buffer)) return user_from(entry);
  return {std::to_string(uid), uid, gid, {gid}, "/", "/bin/sh"};
}

User current_user() {
  return user_with_id(::geteuid(), ::getegid());
}

std::string group_name(uint32_t gid) {
  group entry{};
  std::vector<char> buffer;
  return look_up(::getgrgid_r, gid, entry, buffer) ? entry.gr_name : std::to_string(gid);
}

std::string host_name() {
  std::array<char, 256> buffer{};
  ::gethostname(buffer.data(), buffer.size() - 1);
  const std::string name = buffer.data();
  return name.empty() ? "localhost" : name.substr(0, name.find('.'));
}

Result<ActingAs> ActingAs::user(const User& user) {
  ActingAs acting;
  if (user.uid == ::geteuid()) return acting;
  acting.own_groups_.resize(std::max(0, ::getgroups(0, nullptr)));
  const int count = ::getgroups(static_cast<int>(acting.own_groups_.size()), acting.own_groups_.data());
  acting.own_groups_.resize(std::max(0, count));
  const auto refusal = [&] {
    return fail("cannot act as {}: a pool started by an ordinary user serves only that user", user.name);
  };
  if (!set_thread_groups(user.groups)) return refusal();
  acting.switched_ = true;
  ::setfsgid(user.gid);
  ::setfsuid(user.uid);
  // These calls report no failure, but an invalid id makes them return the one in force.
  if (static_cast<uint32_t>(::setfsuid(-1)) != user.uid || static_cast<uint32_t>(::setfsgid(-1)) != user.gid) {
    return refusal();
  }
  return acting;
}

ActingAs::ActingAs(ActingAs&& other) noexcept
    : switched_(std::exchange(other.switched_, false)), own_groups_(std::move(other.own_groups_)) {}

ActingAs::~ActingAs() {
  if (!switched_) return;
  const int saved = errno;
  ::setfsuid(::geteuid());
  ::setfsgid(::getegid());
  ALLOT_INVARIANT(set_thread_groups(own_groups_));
  errno = saved;
}

Status become(const User& user) {
  if (user.uid == ::geteuid()) return {};
  if (::setgroups(user.groups.size(), user.groups.data()) != 0 || ::setgid(user.gid) != 0 || ::setuid(user.uid) != 0) {
    return system_failure("cannot become " + user.name);
  }
  return {};
}

}  // namespace allot::posix
