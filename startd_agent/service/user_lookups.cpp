#include "startd_agent/service/user_lookups.h"

#include <memory>
#include <optional>

#include "schema/base/clock.h"
#include "schema/base/text.h"

namespace allot::agent {
namespace {

// Asking the name service costs more than a short job does.
constexpr Seconds kUserMemory{30};
constexpr Seconds kLookupPatience{60};

// The name decides. A user whom neither machine has a name for keeps their number.
std::optional<posix::User> local_user(const std::string& name, uint32_t uid, uint32_t gid) {
  if (Result<posix::User> named = posix::find_user(name)) return *std::move(named);
  if (name != std::to_string(uid)) return std::nullopt;
  posix::User numbered = posix::user_with_id(uid, gid);
  if (numbered.name != name) return std::nullopt;
  return numbered;
}

}  // namespace

void UserLookups::find(const Launch& launch, Found found) {
  const auto known = known_.find(launch.user);
  if (known != known_.end() && read_clocks().boot < known->second.expires) return found(known->second.user);
  if (!under_way_.contains(launch.user)) look_up(launch);
  Lookup& lookup = under_way_.at(launch.user);
  lookup.waiting.push_back(std::move(found));
  if (lookup.patience.running()) return;
  lookup.patience.start(kLookupPatience, [this, name = launch.user] {
    answer(name, fail("the name service on {} has not answered for the user {} in {} seconds", machine_,
                      printable(name), kLookupPatience.count()));
  });
}

void UserLookups::expect(const std::string& user) {
  // A number is no user without the ids that come with the job.
  if (!parse_integer(user)) find({.user = user}, [](const Result<posix::User>&) {});
}

void UserLookups::look_up(const Launch& launch) {
  under_way_.emplace(launch.user, Lookup{net::Timer(loop_)});
  const auto user = std::make_shared<std::optional<posix::User>>();
  loop_.in_background(
      [user, name = launch.user, uid = launch.uid, gid = launch.gid] { *user = local_user(name, uid, gid); },
      [this, user, name = launch.user] {
        const std::optional<posix::User>& found = *user;
        if (found) known_[name] = {*found, read_clocks().boot + kUserMemory};
        answer(name,
               found ? Result<posix::User>(*found) : fail("there is no user {} on {}", printable(name), machine_));
        under_way_.erase(name);
      });
}

void UserLookups::answer(const std::string& name, const Result<posix::User>& user) {
  for (const Found& found : std::exchange(under_way_.at(name).waiting, {})) found(user);
}

}  // namespace allot::agent
