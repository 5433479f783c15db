// The machine's users, and doing file work with a user's rights.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "schema/base/result.h"
#include "schema/proto/call.h"

namespace allot::posix {

struct User {
  std::string name;
  uint32_t uid = 0;
  uint32_t gid = 0;
  std::vector<uint32_t> groups;  // the primary one included
  std::string home;
  std::string shell;
};

Result<User> find_user(const std::string& name);
// A uid with no entry, as in a container, is a user named by its number whose group is `gid`.
User user_with_id(uint32_t uid, uint32_t gid);
User current_user();
// The number, if the group has no name.
std::string group_name(uint32_t gid);
// Without the domain.
std::string host_name();

// While it lives, this thread opens and creates files with the user's rights and no others. Other threads are not
// affected. It does not nest. Open a user's path with O_NONBLOCK, as it may be a FIFO.
class ActingAs {
 public:
  // Does nothing for the process's own user, and fails if the process may not take the rights of another.
  static Result<ActingAs> user(const User& user);
  ActingAs(ActingAs&& other) noexcept;
  ActingAs& operator=(ActingAs&&) = delete;
  ~ActingAs();

 private:
  ActingAs() = default;

  bool switched_ = false;
  std::vector<uint32_t> own_groups_;
};

// Makes the whole process the user for good, as a child does before exec. Does nothing if it is that user already.
Status become(const User& user);

}  // namespace allot::posix
