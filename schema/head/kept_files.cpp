#include "schema/head/kept_files.h"

#include <array>

#include "schema/posix/files.h"

namespace allot::head {
namespace {

constexpr size_t kKeptPieceBytes = 8192;
constexpr std::array<std::string_view, 3> kKeptNames{"members", "web-token", "web-proxy-secret"};

}  // namespace

Result<KeptFiles> KeptFiles::open(const std::string& path, store::CommitLog* log) {
  const store::Migrations steps{
      "CREATE TABLE pieces (name TEXT NOT NULL, start INTEGER NOT NULL, bytes BLOB NOT NULL, PRIMARY KEY (name, "
      "start))"};
  ALLOT_ASSIGN(store::Database database, store::Database::open(path, steps, {}, log));
  return KeptFiles(std::move(database));
}

Result<std::optional<std::string>> KeptFiles::read(std::string_view name) {
  std::optional<std::string> contents;
  ALLOT_TRY(database_.query_while("SELECT bytes FROM pieces WHERE name = ? ORDER BY start", {name},
                                  [&](const store::Row& row) {
                                    (contents ? *contents : contents.emplace()) += row.bytes(0);
                                    return true;
                                  }));
  return contents;
}

Status KeptFiles::keep(std::string_view name, std::string_view contents) {
  ALLOT_ASSIGN(const auto kept, read(name));
  if (kept == contents) return {};
  const std::string_view before = kept ? *kept : std::string_view();
  return database_.transaction([&]() -> Status {
    for (size_t start = 0; start < contents.size(); start += kKeptPieceBytes) {
      const std::string_view piece = contents.substr(start, kKeptPieceBytes);
      if (start < before.size() && before.substr(start, kKeptPieceBytes) == piece) continue;
      ALLOT_TRY(database_.run("REPLACE INTO pieces VALUES (?, ?, ?)", {name, start, store::Blob{piece}}));
    }
    return database_.run("DELETE FROM pieces WHERE name = ? AND start >= ?", {name, contents.size()});
  });
}

Status KeptFiles::take_from(const std::string& folder) {
  for (const std::string_view name : kKeptNames) {
    const std::string path = fmt::format("{}/{}", folder, name);
    if (!posix::exists(path)) continue;
    ALLOT_ASSIGN(const std::string contents, posix::read_file(path));
    ALLOT_TRY(keep(name, contents));
  }
  return {};
}

Status KeptFiles::put_into(const std::string& folder) {
  for (const std::string_view name : kKeptNames) {
    ALLOT_ASSIGN(const auto contents, read(name));
    if (contents) ALLOT_TRY(posix::write_file_atomically(fmt::format("{}/{}", folder, name), *contents));
  }
  return {};
}

}  // namespace allot::head
