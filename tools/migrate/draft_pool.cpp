#include "tools/migrate/draft_pool.h"

#include <cstdio>
#include <cstdlib>

#include <sys/stat.h>
#include <unistd.h>

#include "schema/base/text.h"
#include "schema/posix/files.h"
#include "tools/pool/local_pool.h"
#include "tools/pool/processes.h"

namespace allot::tools::migrate {
namespace {

constexpr std::string_view kMigratedFrom = "migrated-from";

bool is_filled(const std::string& folder) {
  const auto names = posix::list_folder(folder);
  return posix::exists(folder) && (!names || !names->empty());
}

Status check_replaceable(const PoolFolder& target) {
  if (!is_filled(target.path)) return {};
  if (!remembered(target, kMigratedFrom))
    return fail("{} is not empty, and no migration made it; name another folder with --dir", target.path);
  for (const std::string& label : existing_pool(target).labels()) {
    ALLOT_ASSIGN(const auto running, running_process(target, label));
    if (running) return fail("the pool in {0} is running; stop it with `allot down --dir {0}`", target.path);
  }
  return {};
}

}  // namespace

Result<DraftPool> DraftPool::beside(const std::string& target) {
  ALLOT_TRY(check_replaceable({target}));
  ALLOT_TRY(posix::make_folders(posix::parent_folder(target)));
  std::string path = target + ".partial-XXXXXX";
  if (::mkdtemp(path.data()) == nullptr) return system_failure(path);
  return DraftPool(target, std::move(path));
}

DraftPool::DraftPool(DraftPool&& other) noexcept
    : target_(std::move(other.target_)),
      path_(std::exchange(other.path_, "")),
      started_(std::exchange(other.started_, false)) {}

DraftPool::~DraftPool() {
  if (started_) (void)run({"down", "--dir", path_});
  if (!path_.empty()) (void)posix::remove_tree(path_);
}

Result<std::string> DraftPool::run(std::vector<std::string> words) const {
  words.insert(words.begin(), posix::program_folder() + "/allot");
  std::vector<std::string> environment = posix::current_environment();
  std::erase_if(environment, [](const std::string& entry) { return entry.starts_with("ALLOT_"); });
  environment.push_back("ALLOT_DIR=" + path_);
  ALLOT_ASSIGN(const posix::Finished finished, posix::run_program({words, environment}, std::chrono::hours(24)));
  if (!finished.succeeded()) return Error{std::string(trim(finished.errors))};
  return finished.output;
}

Result<Client> DraftPool::start() {
  started_ = true;
  ALLOT_TRY(run({"up", "--dir", path_, "--config", config_file(), "--agents", "none"}));
  return Client::connect_to(PoolFolder{path_}.socket());
}

Result<std::string> DraftPool::publish(const std::string& source) {
  ALLOT_TRY(run({"down", "--dir", path_}));
  started_ = false;
  const PoolFolder draft{path_};
  ALLOT_TRY(remember(draft, "config-path", target_ + "/config/allot.conf"));
  ALLOT_TRY(remember(draft, "local-agents", ""));
  ALLOT_TRY(remember(draft, kMigratedFrom, source));
  ::unlink(draft.env_file().c_str());
  ALLOT_TRY(check_replaceable({target_}));
  std::string earlier;
  for (int number = 1; is_filled(target_) && (earlier.empty() || posix::exists(earlier)); ++number)
    earlier = fmt::format("{}.replaced-{}", target_, number);
  if (!earlier.empty() && ::rename(target_.c_str(), earlier.c_str()) != 0) return system_failure(target_);
  if (::chmod(path_.c_str(), 0755) != 0 || ::rename(path_.c_str(), target_.c_str()) != 0)
    return system_failure(target_);
  path_.clear();
  ALLOT_TRY(posix::sync_folder(posix::parent_folder(target_)));
  return earlier;
}

}  // namespace allot::tools::migrate
