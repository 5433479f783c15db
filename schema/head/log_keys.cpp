#include "schema/head/log_keys.h"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include "schema/net/certificates.h"
#include "schema/posix/descriptor.h"

namespace allot::head {

std::string pack_part(std::string_view bytes) {
  uLongf length = compressBound(bytes.size());
  std::string packed(length, '\0');
  ALLOT_INVARIANT(compress2(reinterpret_cast<Bytef*>(packed.data()), &length,
                            reinterpret_cast<const Bytef*>(bytes.data()), bytes.size(), Z_BEST_SPEED) == Z_OK);
  packed.resize(length);
  return packed;
}

Result<std::optional<std::string>> read_part(Etcd& etcd, const std::string& key) {
  ALLOT_ASSIGN(const auto packed, etcd.get(key));
  if (!packed) return packed;
  uLongf length = kPartBytes;
  std::string bytes(length, '\0');
  if (uncompress(reinterpret_cast<Bytef*>(bytes.data()), &length, reinterpret_cast<const Bytef*>(packed->data()),
                 packed->size()) != Z_OK) {
    return fail("the key {} in etcd is damaged", key);
  }
  bytes.resize(length);
  return std::optional(std::move(bytes));
}

Result<std::optional<LogPosition>> read_position(store::Database& database) {
  ALLOT_ASSIGN(const auto is_copy,
               database.query_integer("SELECT 1 FROM sqlite_schema WHERE name = ?", {store::CommitLog::kTable}));
  if (!is_copy) return std::optional<LogPosition>();
  ALLOT_ASSIGN(const auto bytes, database.query_bytes("SELECT position FROM log_position"));
  if (auto position = wire::decode<LogPosition>(bytes.value_or(""))) return position;
  return database.damaged("its place in the log cannot be read");
}

Status write_position(store::Database& database, const LogPosition& position) {
  return database.transaction([&]() -> Status {
    ALLOT_TRY(database.run("CREATE TABLE IF NOT EXISTS log_position (id INTEGER PRIMARY KEY, position BLOB NOT NULL)"));
    return database.run("REPLACE INTO log_position VALUES (1, ?)", {store::Blob{wire::encode(position)}});
  });
}

Result<LogSnapshot> upload_snapshot(Etcd& etcd, const LogKeys& keys, const std::string& file,
                                    const LogPosition& position, const Transaction& guard,
                                    const std::function<bool()>& go_on) {
  ALLOT_ASSIGN(const posix::Descriptor source, posix::open_file(file, O_RDONLY));
  LogSnapshot snapshot{position, fmt::format("{:016x}-{}", position.entry, net::random_secret())};
  std::string block(kPartBytes, '\0');
  while (go_on()) {
    const ssize_t count = ::read(source.get(), block.data(), block.size());
    if (count < 0) return system_failure(file);
    if (count == 0) return snapshot;
    Transaction step = guard;
    step.put.push_back({LogKeys::part(keys.snapshots(), snapshot.name, snapshot.parts++),
                        pack_part(std::string_view(block).substr(0, count))});
    snapshot.bytes += std::ssize(step.put.back().value);
    ALLOT_ASSIGN(const bool done, etcd.commit(step));
    if (!done) break;
  }
  return Error{"the snapshot was given up", true};
}

void remove_database(const std::string& path) {
  // Without its log the file is an earlier state, but a log beside another file would be damage.
  for (const char* suffix : {"-wal", "-shm", "-journal", ""}) ::unlink((path + suffix).c_str());
}

}  // namespace allot::head
