// Where the log of one database lies in etcd, and how what is too long for one request is cut up.
#pragma once

#include "schema/head/etcd.h"
#include "schema/proto/head.h"
#include "schema/store/database.h"

namespace allot::head {

// etcd takes 1.5 MiB in a request, and its gateway gives 4 MiB in an answer.
inline constexpr size_t kPartBytes = size_t{512} << 10;
inline constexpr size_t kLongestWholeEntry = size_t{32} << 10;
inline constexpr int64_t kEntriesInOneRead = 100;

struct LogKeys {
  std::string name;

  // The LogPosition of the last entry.
  std::string tip() const { return fmt::format("logs/{}/tip", name); }
  std::string snapshot() const { return fmt::format("logs/{}/snapshot", name); }
  std::string entry(int64_t number) const { return fmt::format("logs/{}/entries/{:016x}", name, number); }
  // The folder of one entry's parts has a folder for each attempt at it.
  std::string entry_parts(int64_t number) const { return fmt::format("logs/{}/parts/{:016x}", name, number); }
  std::string snapshots() const { return fmt::format("logs/{}/snapshots", name); }
  static std::string part(const std::string& folder, const std::string& attempt, int64_t index) {
    return fmt::format("{}/{}/{:08}", folder, attempt, index);
  }
};

std::string pack_part(std::string_view bytes);
// Absent if the key is gone.
Result<std::optional<std::string>> read_part(Etcd& etcd, const std::string& key);

template <class Message>
Result<std::optional<Message>> read_record(Etcd& etcd, const std::string& key) {
  ALLOT_ASSIGN(const auto bytes, etcd.get(key));
  if (!bytes) return std::optional<Message>();
  if (auto message = wire::decode<Message>(*bytes)) return message;
  return fail("the key {} in etcd is not Allot's, or is damaged", key);
}

// The last entry that a database holds. Absent if it is the copy of no log.
Result<std::optional<LogPosition>> read_position(store::Database& database);
Status write_position(store::Database& database, const LogPosition& position);

// Puts a database's file into etcd in parts, each under the conditions of `guard`. `go_on` is asked before each.
Result<LogSnapshot> upload_snapshot(Etcd& etcd, const LogKeys& keys, const std::string& file,
                                    const LogPosition& position, const Transaction& guard,
                                    const std::function<bool()>& go_on);

// Removes a database with SQLite's files beside it.
void remove_database(const std::string& path);

}  // namespace allot::head
