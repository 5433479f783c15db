#include "schema/head/log_appender.h"

#include <algorithm>

#include "schema/daemon/log.h"
#include "schema/net/certificates.h"

namespace allot::head {
namespace {

constexpr Millis kAppendPause{50};
// What etcd stores for an entry beside its commit: two keys, and the tip once more.
constexpr int64_t kEntryOverhead = 400;

}  // namespace

LogAppender::LogAppender(Term& term, std::unique_ptr<Etcd> etcd, std::unique_ptr<Etcd> second, std::string name,
                         std::string path, LogPosition tip, int64_t shortest_trimmed)
    : term_(term),
      etcd_(std::move(etcd)),
      trimmers_etcd_(std::move(second)),
      keys_{std::move(name)},
      path_(std::move(path)),
      tip_(std::move(tip)),
      shortest_trimmed_(shortest_trimmed) {}

LogAppender::~LogAppender() {
  stopping_ = true;
  if (trimmer_.joinable()) trimmer_.join();
}

Transaction LogAppender::guard() const {
  return {.if_created = {{kActiveKey, term_.number()}}, .if_value = {{keys_.tip(), wire::encode(tip_)}}};
}

Status LogAppender::append(store::Database& database, std::string_view commit) {
  LogEntry entry{{tip_.origin, tip_.entry + 1, net::random_secret(), tip_.bytes + kEntryOverhead}, tip_.stamp};
  if (commit.size() <= kLongestWholeEntry) {
    entry.commit = commit;
    entry.position.bytes += std::ssize(commit);
  } else {
    ALLOT_TRY(store_parts(entry, commit));
  }
  ALLOT_TRY(write_position(database, entry.position));
  Transaction step = guard();
  step.put = {{keys_.entry(entry.position.entry), wire::encode(entry)}, {keys_.tip(), wire::encode(entry.position)}};
  ALLOT_TRY(settle(step, entry.position));
  tip_ = entry.position;
  term_.set_writing(true);
  return {};
}

Status LogAppender::store_parts(LogEntry& entry, std::string_view commit) {
  for (size_t start = 0; start < commit.size(); start += kPartBytes) {
    Transaction step = guard();
    step.put.push_back({LogKeys::part(keys_.entry_parts(entry.position.entry), entry.position.stamp, entry.parts++),
                        pack_part(commit.substr(start, kPartBytes))});
    entry.position.bytes += std::ssize(step.put.back().value);
    ALLOT_TRY(settle(step, entry.position));
  }
  return {};
}

Status LogAppender::settle(const Transaction& transaction, const LogPosition& landed) {
  std::string problem = "its time ran out";
  for (; term_.holds(); std::this_thread::sleep_for(kAppendPause)) {
    const Result<bool> done = etcd_->commit(transaction);
    if (done && *done) return {};
    if (!done) problem = done.error().message;
    if (!done && !is_out_of_space(done.error())) continue;
    // An earlier try may have landed, and so may the write that fills etcd.
    const auto tip = read_record<LogPosition>(*etcd_, keys_.tip());
    if (!tip) continue;
    if (*tip == landed) return {};
    if (!done && *tip == tip_) return done.error();
    return give_up("another head has taken over");
  }
  return give_up(problem);
}

Error LogAppender::give_up(std::string_view why) {
  const std::string words = fmt::format("the {} cannot be replicated: {}", keys_.name, why);
  term_.abandon(words);
  return {words, true};
}

void LogAppender::on_committed(const Status& outcome) {
  term_.set_writing(false);
  if (!outcome) return term_.abandon(outcome.error().message);
  if (tip_.bytes < trim_at_ || trimming_.exchange(true)) return;
  if (trimmer_.joinable()) trimmer_.join();
  trimmer_ = std::thread([this, bytes = tip_.bytes] {
    if (const Status trimmed = trim(bytes); !trimmed && !stopping_) {
      log::warning("cannot shorten the log of the {} in etcd: {}", keys_.name, trimmed.error().message);
      trim_at_ = bytes + shortest_trimmed_ / 8;
    }
    remove_database(path_ + ".snapshot");
    trimming_ = false;
  });
}

Status LogAppender::trim(int64_t bytes_at_tip) {
  Etcd& etcd = *trimmers_etcd_;
  const auto due_after = [&](const LogSnapshot& snapshot) {
    return snapshot.position.bytes + std::max(shortest_trimmed_, snapshot.bytes);
  };
  ALLOT_ASSIGN(const auto last, read_record<LogSnapshot>(etcd, keys_.snapshot()));
  if (!last) return fail("its snapshot is missing");
  trim_at_ = due_after(*last);
  if (bytes_at_tip < trim_at_) return {};

  const std::string file = path_ + ".snapshot";
  remove_database(file);
  ALLOT_ASSIGN(store::Database reader, store::Database::open_reader(path_));
  ALLOT_TRY(reader.back_up(file));
  ALLOT_ASSIGN(store::Database copy, store::Database::open_reader(file));
  ALLOT_ASSIGN(const auto position, read_position(copy));
  if (!position) return copy.damaged("it has no place in the log");

  const KeyRange all = keys_beneath(keys_.snapshots());
  const auto all_but = [&](const LogSnapshot& kept) {
    const KeyRange own = keys_beneath(keys_.snapshots() + "/" + kept.name);
    return std::vector<KeyRange>{{all.first, own.first}, {own.end, all.end}};
  };
  Transaction step{.if_created = {{kActiveKey, term_.number()}}, .if_value = {{keys_.snapshot(), wire::encode(*last)}}};
  // An attempt that was cut short has left its parts.
  ALLOT_TRY(etcd.commit({.if_created = step.if_created, .if_value = step.if_value, .erase = all_but(*last)}));
  ALLOT_ASSIGN(const LogSnapshot snapshot,
               upload_snapshot(etcd, keys_, file, *position, step, [this] { return !stopping_; }));
  step.put = {{keys_.snapshot(), wire::encode(snapshot)}};
  step.erase = all_but(snapshot);
  // The entries since the last snapshot stay for now, so that a standby which is just behind need not load this one.
  step.erase.push_back({keys_.entry(0), keys_.entry(last->position.entry + 1)});
  step.erase.push_back({keys_.entry_parts(0), keys_.entry_parts(last->position.entry + 1)});
  ALLOT_TRY(etcd.commit(step));
  trim_at_ = 0;  // the next commit looks at which snapshot stands
  // It fails if something else has compacted etcd further.
  (void)etcd.compact();
  return {};
}

}  // namespace allot::head
