#include "schema/head/enrolment.h"

#include <algorithm>
#include <thread>

#include "schema/base/clock.h"
#include "schema/daemon/identity.h"
#include "schema/daemon/placement.h"
#include "schema/head/election.h"
#include "schema/head/http_client.h"
#include "schema/head/kept_files.h"
#include "schema/head/log_follower.h"
#include "schema/posix/files.h"
#include "schema/posix/process_lock.h"

namespace allot::head {
namespace {

constexpr int kHeadFormat = 1;
constexpr const char* kPoolKey = "pool";
constexpr const char* kQueueNameKey = "queue-name";
constexpr Millis kEnrolmentPause{200};

std::string kept_files_path(const PoolFolder& folder) {
  return folder.state("negotiator") + "/files.db";
}

Status check_head_format(std::string_view what, int format) {
  if (format <= kHeadFormat) return {};
  return fail("{} has format {}, and this release of Allot ({}) reads formats up to {}: upgrade this head", what,
              format, ALLOT_VERSION, kHeadFormat);
}

Result<std::optional<PoolRecord>> read_pool_record(Etcd& etcd) {
  ALLOT_ASSIGN(auto pool, read_record<PoolRecord>(etcd, kPoolKey));
  if (pool) ALLOT_TRY(check_head_format("the pool in etcd", pool->format));
  return pool;
}

Error another_pool(const HeadSettings& settings) {
  return fail(
      "etcd holds another pool under {}: give this one its own HEAD_ETCD_PREFIX, or use an empty folder for a standby "
      "of that one",
      settings.prefix);
}

// A mistake in the settings must show while the folder is still a single head's.
Status make_first_contact(const PoolFolder& folder, const HeadSettings& settings) {
  ALLOT_ASSIGN(const auto pool, read_pool_record(*patient_etcd(settings)));
  if (!pool) return {};
  if (!posix::exists(authority_file(folder)))
    return posix::write_file_atomically(authority_file(folder), pool->authority);
  ALLOT_ASSIGN(const std::string authority, posix::read_file(authority_file(folder)));
  return authority == pool->authority ? Status() : another_pool(settings);
}

Result<bool> has_followed(const std::string& path) {
  if (!posix::exists(path)) return false;
  ALLOT_ASSIGN(store::Database database, store::Database::open_copy(path));
  ALLOT_ASSIGN(const auto position, read_position(database));
  return position && position->entry > 0;
}

Status found_pool(Etcd& etcd, const PoolFolder& folder, const HeadFile& head, const std::string& authority) {
  // Another head may have a later copy than this one.
  ALLOT_ASSIGN(const bool is_copy, has_followed(kept_files_path(folder)));
  if (is_copy) {
    return fail(
        "etcd has no pool under {}, though this head has followed one. If etcd was lost, start the head that was last "
        "active with HEAD_ETCD = none, and then again with etcd; start the other heads after that",
        head.settings.prefix);
  }
  ALLOT_ASSIGN(KeptFiles files, KeptFiles::open(kept_files_path(folder), nullptr));
  ALLOT_TRY(files.take_from(folder.state("negotiator")));
  ALLOT_TRY(etcd.commit({.if_created = {{kPoolKey, 0}},
                         .put = {{kPoolKey, wire::encode(PoolRecord{kHeadFormat, authority, head.address})}}}));
  return {};
}

Status check_queue_name(Etcd& etcd, const PoolFolder& folder, bool is_founder, const std::string& name) {
  if (is_founder) ALLOT_TRY(etcd.commit({.if_created = {{kQueueNameKey, 0}}, .put = {{kQueueNameKey, name}}}));
  ALLOT_ASSIGN(const auto agreed, etcd.get(kQueueNameKey));
  if (!agreed) return Error{"the first head's submit daemon has yet to start", true};
  if (*agreed == name) return {};
  return fail("the heads' submit daemon is named {}, and this one {}: delete {}", *agreed, name,
              identity_file(folder, "submitd"));
}

// A head that has just been killed holds its keys for a moment longer.
Status await_no_other_head(Etcd& etcd, const HeadFile& head) {
  const BootTime until = read_clocks().boot + 2 * head.settings.timeout;
  for (;; std::this_thread::sleep_for(kEnrolmentPause)) {
    ALLOT_ASSIGN(const Roster roster, read_roster(etcd));
    const auto other = std::ranges::find_if(roster.heads, [&](const HeadStatus& each) {
      return each.address != head.address && (each.active || each.negotiator_ready);
    });
    if (other == roster.heads.end()) return {};
    if (read_clocks().boot > until) return fail("HEAD_ETCD = none: stop the head at {} first", other->address);
  }
}

// Takes the last commits from etcd, and then removes the pool from it, so that no other head can take over.
Status withdraw_from_etcd(Etcd& etcd, const PoolFolder& folder, const HeadFile& head, const PoolRecord& pool) {
  ALLOT_ASSIGN(const std::string authority, posix::read_file(authority_file(folder)));
  if (authority != pool.authority) return {};
  ALLOT_TRY(await_no_other_head(etcd, head));
  for (const Role role : {Role::negotiator, Role::submit}) {
    for (const Replicated& each : replicated_by(folder, role)) {
      ALLOT_ASSIGN(const auto tip, etcd.get(LogKeys{each.name}.tip()));
      if (!tip) continue;
      const auto caught_up = LogFollower(etcd, each.name, each.path).catch_up(false);
      if (!caught_up && caught_up.error().retry_may_help) return caught_up.error();
    }
  }
  ALLOT_TRY(etcd.commit({.erase = {{kPoolKey, std::string(kPoolKey) + '\0'},
                                   {kQueueNameKey, std::string(kQueueNameKey) + '\0'},
                                   keys_beneath("logs"),
                                   keys_beneath("heads")}}));
  return {};
}

// A folder that was restored from a backup does not know its etcd.
Status become_single(const PoolFolder& folder, const std::optional<HeadFile>& head) {
  if (const auto holder = posix::lock_holder(folder.lock_file("submitd")); holder && *holder)
    return fail("HEAD_ETCD = none: stop this head's submit daemon first");
  if (head) {
    const auto etcd = patient_etcd(head->settings);
    const auto pool = read_pool_record(*etcd);
    if (!pool && !pool.error().retry_may_help) return pool.error();
    if (pool && *pool) ALLOT_TRY(withdraw_from_etcd(*etcd, folder, *head, **pool));
  }
  if (const std::string path = kept_files_path(folder); posix::exists(path)) {
    ALLOT_ASSIGN(KeptFiles files, KeptFiles::open(path, nullptr));
    ALLOT_TRY(files.put_into(folder.state("negotiator")));
  }
  ALLOT_TRY(posix::remove_tree(kept_files_path(folder) + ".made"));
  remove_database(kept_files_path(folder));
  ALLOT_TRY(note_heads(folder, {}));
  return posix::remove_tree(folder.head_file());
}

}  // namespace

std::vector<Replicated> replicated_by(const PoolFolder& folder, Role role) {
  if (role == Role::submit) return {{"queue", folder.state("submitd") + "/queue.db"}};
  return {{"ledger", folder.state("negotiator") + "/negotiator.db"}, {"files", kept_files_path(folder)}};
}

std::unique_ptr<Etcd> patient_etcd(const HeadSettings& settings) {
  return connect_etcd(settings, Millis(settings.timeout) / 2);
}

Result<std::optional<HeadFile>> read_head_file(const PoolFolder& folder) {
  if (!posix::exists(folder.head_file())) return std::optional<HeadFile>();
  ALLOT_ASSIGN(const std::string bytes, posix::read_file(folder.head_file()));
  auto head = wire::decode<HeadFile>(bytes);
  if (!head || head->settings.etcd.empty())
    return fail("{} is damaged: delete it, and start the negotiator with HEAD_ETCD set", folder.head_file());
  ALLOT_TRY(check_head_format(folder.head_file(), head->format));
  return head;
}

Result<std::optional<HeadFile>> enrol_negotiator(const PoolFolder& folder, const HeadSettings& settings) {
  ALLOT_ASSIGN(const auto before, read_head_file(folder));
  if (settings.etcd.empty()) {
    const bool is_one_of_several = before || posix::exists(kept_files_path(folder));
    if (is_one_of_several && !settings.alone) {
      return fail(
          "{} is one of several heads, and its configuration has no HEAD_ETCD. Put that back. Or, to make this the "
          "only "
          "head, stop the others and write HEAD_ETCD = none",
          folder.path);
    }
    if (is_one_of_several) ALLOT_TRY(become_single(folder, before));
    return std::optional<HeadFile>();
  }
  ALLOT_ASSIGN(const auto listen, chosen_listen_address(folder));
  if (!listen) return fail("HEAD_ETCD needs --listen, with an address at which the other machines reach this head");
  if (const auto holder = posix::lock_holder(folder.lock_file("submitd")); !before && holder && *holder)
    return fail("HEAD_ETCD is new here: stop the submit daemon first, or run `allot up --restart`");
  ALLOT_TRY(check_tls_files(settings));
  if (!before || !posix::exists(authority_file(folder))) ALLOT_TRY(make_first_contact(folder, settings));
  // A standby does not listen, but should not learn only as it takes over that it cannot.
  ALLOT_ASSIGN(const PeerSocket tried, open_peer_socket(folder, Role::negotiator));
  const HeadFile head{kHeadFormat, settings, tried.advertised.text()};
  if (head != before) ALLOT_TRY(posix::write_file_atomically(folder.head_file(), wire::encode(head)));
  return std::optional(head);
}

Result<std::optional<std::string>> fetch_queue_name(Etcd& etcd, const HeadFile& head) {
  const BootTime until = read_clocks().boot + 6 * head.settings.timeout;
  for (;; std::this_thread::sleep_for(kEnrolmentPause)) {
    ALLOT_ASSIGN(const auto pool, read_pool_record(etcd));
    ALLOT_ASSIGN(auto name, etcd.get(kQueueNameKey));
    if (name || (pool && pool->founder == head.address)) return name;
    if (read_clocks().boot > until)
      return fail("the pool's first head has not started its submit daemon: do that first");
  }
}

Result<bool> check_enrolment(Etcd& etcd, const PoolFolder& folder, const HeadFile& head, Role role,
                             const std::string& name) {
  ALLOT_ASSIGN(const std::string authority, posix::read_file(authority_file(folder)));
  ALLOT_ASSIGN(auto pool, read_pool_record(etcd));
  if (!pool && role == Role::negotiator) {
    ALLOT_TRY(found_pool(etcd, folder, head, authority));
    ALLOT_ASSIGN(pool, read_pool_record(etcd));
  }
  if (!pool) return Error{"etcd does not hold the pool yet", true};
  if (pool->authority != authority) return another_pool(head.settings);
  const bool is_founder = pool->founder == head.address;
  if (role == Role::submit) ALLOT_TRY(check_queue_name(etcd, folder, is_founder, name));
  return is_founder;
}

}  // namespace allot::head
