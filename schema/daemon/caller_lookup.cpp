#include "schema/daemon/caller_lookup.h"

#include <utility>

#include <unistd.h>

#include "schema/base/clock.h"
#include "schema/posix/users.h"

namespace allot {

Caller look_up_caller(uint32_t uid, uint32_t gid) {
  const posix::User user = posix::user_with_id(uid, gid);
  Caller caller{.user = user.name, .uid = uid, .gid = gid, .owner = uid == 0 || uid == ::geteuid()};
  for (const uint32_t group : user.groups) caller.groups.push_back(posix::group_name(group));
  return caller;
}

void CallerLookup::find(uint32_t uid, uint32_t gid, Found found) {
  Entry& entry = entries_.try_emplace({uid, gid}, loop_).first->second;
  entry.uid = uid;
  entry.waiting.push_back(std::move(found));
  if (entry.asking ? !entry.timer.running() : knows(entry, times_.fresh)) return answer_waiting(entry);
  if (!entry.asking) ask(entry, gid);
}

void CallerLookup::ask(Entry& entry, uint32_t gid) {
  entry.asking = true;
  const bool has_fallback = knows(entry, times_.usable - times_.slow);
  entry.timer.start(has_fallback ? times_.slow : times_.patience, [this, &entry] { answer_waiting(entry); });
  const auto caller = std::make_shared<Caller>();
  work_.add(
      entry.uid, [caller, names = names_, uid = entry.uid, gid] { *caller = names(uid, gid); },
      [this, &entry, caller] {
        entry.known = std::move(*caller);
        entry.known_at = read_clocks().boot;
        entry.asking = false;
        entry.timer.cancel();
        answer_waiting(entry);
      });
}

bool CallerLookup::knows(const Entry& entry, Millis longest_age) const {
  return entry.known && read_clocks().boot - entry.known_at < longest_age;
}

void CallerLookup::answer_waiting(Entry& entry) const {
  Result<Caller> answer = Error{
      fmt::format("the name service of {} does not answer for uid {}; try again", posix::host_name(), entry.uid), true};
  if (entry.known && knows(entry, times_.usable)) answer = *entry.known;
  for (const Found& found : std::exchange(entry.waiting, {})) found(answer);
}

}  // namespace allot
