#include "tools/pilot/sites.h"

#include <csignal>

#include "schema/posix/files.h"
#include "schema/wire/message.h"
#include "tools/pool/processes.h"

namespace allot::tools {
namespace {

template <class Stored>
Result<Stored> read_pilot_file(const std::string& path) {
  ALLOT_ASSIGN(const std::string bytes, posix::read_file(path));
  Stored stored = wire::decode<Stored>(bytes).value_or(Stored{});
  if (stored.format < 1)
    return fail("{} is damaged: cancel its pilots, delete its folder and add the site again", path);
  if (stored.format > kPilotFormat) {
    return fail("{} has format {}, from a newer Allot: run that release again", path, stored.format);
  }
  return stored;
}

}  // namespace

std::string keeper_label(std::string_view site) {
  return fmt::format("pilots-{}", site);
}

std::vector<std::string> pilot_sites(const PoolFolder& folder) {
  const std::string prefix = keeper_label("");
  std::vector<std::string> names;
  if (const auto labels = posix::list_folder(folder.path + "/state")) {
    for (const std::string& label : *labels) {
      if (label.starts_with(prefix)) names.push_back(label.substr(prefix.size()));
    }
  }
  return names;
}

Result<PilotSite> read_pilot_site(const PoolFolder& folder, const std::string& name) {
  return read_pilot_file<PilotSite>(folder.state(keeper_label(name)) + "/site");
}

Status write_pilot_site(const PoolFolder& folder, const PilotSite& site) {
  const std::string state = folder.state(keeper_label(site.name));
  ALLOT_TRY(posix::make_folders(state, 0700));
  return posix::write_file_atomically(state + "/site", wire::encode(site));
}

Result<PilotBook> read_pilot_book(const PoolFolder& folder, const std::string& name) {
  const std::string path = folder.state(keeper_label(name)) + "/pilots";
  if (!posix::exists(path)) return PilotBook{.format = kPilotFormat};
  return read_pilot_file<PilotBook>(path);
}

Status write_pilot_book(const PoolFolder& folder, const std::string& name, const PilotBook& book) {
  return posix::write_file_atomically(folder.state(keeper_label(name)) + "/pilots", wire::encode(book));
}

Status start_keeper(const PoolFolder& folder, const std::string& name) {
  ALLOT_ASSIGN(const auto running, running_process(folder, keeper_label(name)));
  if (running) return {};
  ALLOT_ASSIGN(const StartingProcess keeper,
               start_process(folder, keeper_label(name), {posix::program_folder() + "/allot", "pilot", "run", name}));
  return await_start(folder, keeper);
}

Status stop_keepers(const PoolFolder& folder, const std::vector<std::string>& names, AndPilots pilots) {
  std::vector<std::string> labels;
  for (const std::string& name : names) {
    labels.push_back(keeper_label(name));
    if (pilots == AndPilots::stay) continue;
    // Only a keeper cancels pilots, so one that has died is started for that.
    if (const auto book = read_pilot_book(folder, name); book && !book->pilots.empty()) {
      ALLOT_TRY(start_keeper(folder, name));
    }
  }
  ALLOT_TRY(stop_processes(folder, labels, pilots == AndPilots::end ? SIGUSR1 : SIGTERM, std::chrono::minutes(3)));
  return {};
}

}  // namespace allot::tools
