#include "schema/head/log_follower.h"

#include <cstdio>

#include <fcntl.h>
#include <unistd.h>

#include "schema/daemon/log.h"
#include "schema/net/certificates.h"
#include "schema/posix/descriptor.h"
#include "schema/posix/files.h"
#include "schema/store/state_file.h"

namespace allot::head {
namespace {

Error not_yet(std::string why) {
  return {std::move(why), true};
}

}  // namespace

LogFollower::LogFollower(Etcd& etcd, std::string name, std::string path)
    : etcd_(etcd), keys_{std::move(name)}, path_(std::move(path)) {}

Result<LogPosition> LogFollower::own_position() {
  if (!copy_) {
    ALLOT_ASSIGN(store::Database opened, store::Database::open_copy(path_));
    copy_.emplace(std::move(opened));
  }
  ALLOT_ASSIGN(const auto position, read_position(*copy_));
  return position.value_or(LogPosition{});
}

Result<LogPosition> LogFollower::catch_up(bool may_begin) {
  ALLOT_ASSIGN(const auto tip, read_record<LogPosition>(etcd_, keys_.tip()));
  if (!tip && !may_begin) return not_yet(fmt::format("the first head has yet to put its {} into etcd", keys_.name));
  ALLOT_ASSIGN(LogPosition own, own_position());
  if (!tip) {
    ALLOT_TRY(begin_log(own));
    return catch_up(false);
  }
  ALLOT_TRY(check_replaceable(own, *tip));
  bool reloaded = false;
  while (own.origin != tip->origin || (own.entry <= tip->entry && own != *tip)) {
    ALLOT_ASSIGN(const bool replayed, own.origin == tip->origin && own.entry > 0 ? replay_after(own) : false);
    if (!replayed && std::exchange(reloaded, true)) return not_yet("the log in etcd changed while it was read");
    if (!replayed) ALLOT_TRY(load_snapshot());
    ALLOT_ASSIGN(own, own_position());
  }
  return own;
}

Status LogFollower::check_replaceable(const LogPosition& own, const LogPosition& tip) {
  if (own.origin == tip.origin && own.entry > tip.entry) {
    return fail(
        "{} holds {} more commits than etcd, which must have been restored from a backup. To keep them, start this "
        "head once with HEAD_ETCD = none. To drop them, move the file aside",
        path_, own.entry - tip.entry);
  }
  if (own.origin == tip.origin || own.entry > 0) return {};
  ALLOT_ASSIGN(const auto tables,
               copy_->query_integer("SELECT count(*) FROM sqlite_schema WHERE name != ?", {store::CommitLog::kTable}));
  if (tables == 0) return {};
  return fail(
      "{0} was written by a single head, and etcd holds another history of this pool. To follow etcd, move {0}* aside. "
      "To keep the file, stop the other heads and choose a new HEAD_ETCD_PREFIX",
      path_);
}

Status LogFollower::begin_log(const LogPosition& own) {
  if (own.entry > 0) {
    return fail(
        "etcd has lost the log of {}. Start the head that was last active with HEAD_ETCD = none, and then again "
        "with etcd",
        path_);
  }
  ALLOT_ASSIGN(const auto tables, copy_->query_integer("SELECT count(*) FROM sqlite_schema"));
  if (const store::StateFile file(path_); tables == 0 && file.is_expected()) return file.damaged("it holds no tables");
  // The mark comes first, so that a head which dies before it has the answer knows the log for its own.
  const LogPosition first{own.origin.empty() ? net::random_secret() : own.origin, 1, net::random_secret()};
  ALLOT_TRY(write_position(*copy_, {first.origin}));
  const std::string file = path_ + ".snapshot";
  remove_database(file);
  ALLOT_TRY(copy_->back_up(file));
  {
    ALLOT_ASSIGN(store::Database marked, store::Database::open_copy(file));
    ALLOT_TRY(write_position(marked, first));
  }
  Transaction publish{.if_created = {{keys_.tip(), 0}}};
  ALLOT_TRY(etcd_.commit({.if_created = publish.if_created, .erase = {keys_beneath(keys_.snapshots())}}));
  const Result<LogSnapshot> snapshot = upload_snapshot(etcd_, keys_, file, first, publish, [] { return true; });
  remove_database(file);
  if (!snapshot) return snapshot.error();
  publish.put = {{keys_.snapshot(), wire::encode(*snapshot)}, {keys_.tip(), wire::encode(first)}};
  ALLOT_TRY(etcd_.commit(publish));
  log::info("put {} into etcd, as {} bytes", path_, snapshot->bytes);
  return {};
}

Result<bool> LogFollower::replay_after(const LogPosition& own) {
  ALLOT_ASSIGN(const auto page, etcd_.read({keys_.entry(own.entry + 1), keys_.entry(INT64_MAX)}, kEntriesInOneRead));
  LogPosition reached = own;
  ALLOT_TRY(copy_->transaction([&]() -> Status {
    for (const KeyValue& stored : page) {
      const auto entry = wire::decode<LogEntry>(stored.value);
      if (!entry) return fail("the key {} in etcd is damaged", stored.key);
      if (entry->after != reached.stamp) break;
      ALLOT_ASSIGN(const bool whole, replay(*entry));
      if (!whole) break;
      reached = entry->position;
    }
    return reached == own ? Status() : write_position(*copy_, reached);
  }));
  return reached != own;
}

Result<bool> LogFollower::replay(const LogEntry& entry) {
  std::string commit = entry.commit;
  for (int64_t index = 0; index < entry.parts; ++index) {
    ALLOT_ASSIGN(const auto part,
                 read_part(etcd_, LogKeys::part(keys_.entry_parts(entry.position.entry), entry.position.stamp, index)));
    if (!part) return false;
    commit += *part;
  }
  ALLOT_TRY(copy_->replay(commit));
  return true;
}

Status LogFollower::load_snapshot() {
  ALLOT_ASSIGN(const auto snapshot, read_record<LogSnapshot>(etcd_, keys_.snapshot()));
  if (!snapshot) return not_yet(fmt::format("etcd has no snapshot of the {}", keys_.name));
  const std::string file = path_ + ".snapshot";
  remove_database(file);
  const auto download = [&]() -> Status {
    ALLOT_ASSIGN(const posix::Descriptor target, posix::open_file(file, O_WRONLY | O_CREAT));
    for (int64_t index = 0; index < snapshot->parts; ++index) {
      ALLOT_ASSIGN(const auto part, read_part(etcd_, LogKeys::part(keys_.snapshots(), snapshot->name, index)));
      if (!part) return fail("the snapshot was replaced while it was read");
      ALLOT_TRY(posix::write_all(target.get(), *part));
    }
    if (::fsync(target.get()) != 0) return system_failure(file);
    return {};
  };
  if (const Status whole = download(); !whole) {
    remove_database(file);
    return not_yet(fmt::format("cannot copy {} from etcd: {}", path_, whole.error().message));
  }
  close();
  for (const char* suffix : {"-wal", "-shm"}) ::unlink((path_ + suffix).c_str());
  if (std::rename(file.c_str(), path_.c_str()) != 0) return system_failure(path_);
  log::info("copied {} from etcd, as of commit {}", path_, snapshot->position.entry);
  return posix::sync_folder(posix::parent_folder(path_));
}

}  // namespace allot::head
