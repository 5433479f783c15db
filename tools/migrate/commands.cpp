#include "tools/migrate/commands.h"

#include <filesystem>

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/base/units.h"
#include "schema/jobs/job_variables.h"
#include "schema/posix/files.h"
#include "tools/migrate/draft_pool.h"
#include "tools/migrate/site.h"
#include "tools/native/configuration_check.h"
#include "tools/native/wording.h"
#include "tools/pool/local_pool.h"

namespace allot::tools::migrate {
namespace {

namespace fs = std::filesystem;
using native::counted;

constexpr std::chrono::days kReplayedTime{30};

// All but the exports, and what holds the old scheduler's secrets.
Status copy_configuration(const std::string& from, const std::string& to) {
  ALLOT_TRY(posix::make_folders(to));
  ALLOT_ASSIGN(const std::vector<std::string> names, posix::list_folder(from));
  for (const std::string& name : names) {
    if (contains({"exports", "slurmdbd.conf", "passwords.d", "tokens.d"}, name) || name.ends_with(".key")) continue;
    std::error_code error;
    fs::copy(fs::path(from) / name, fs::path(to) / name, fs::copy_options::recursive, error);
    if (error) return fail("{}/{}: {}", from, name, error.message());
  }
  return {};
}

class Migration {
 public:
  Migration(std::string source, Site site, DraftPool draft)
      : source_(std::move(source)), site_(std::move(site)), draft_(std::move(draft)) {}

  Result<std::string> run(const std::string& target) {
    const Status brought = bring();
    // The copies are as the originals, and only those are there to be mended.
    if (!brought)
      return Error{with_all_replaced(brought.error().message, draft_.config_folder(), source_) + "\nNo pool was made."};
    std::string report = with_all_replaced(report_ + describe_notes() + replay(), draft_.config_folder(), source_);
    ALLOT_ASSIGN(const std::string earlier, draft_.publish(source_));
    if (!earlier.empty()) report += fmt::format("\nThe pool of the earlier migration is now in {}.", earlier);
    return report + fmt::format(
                        "\nThe pool is in {0}, and is not running. Its configuration is {0}/config/allot.conf.\n"
                        "To try it on this host: allot up --dir {0}\n",
                        target);
  }

 private:
  Status bring() {
    ALLOT_TRY(write_configuration());
    ALLOT_ASSIGN(const config::LoadedSettings loaded, native::load_and_check(draft_.config_file()));
    note_files_elsewhere(loaded);
    site_.notes.insert(site_.notes.end(), loaded.warnings.begin(), loaded.warnings.end());
    ALLOT_ASSIGN(Client client, draft_.start());
    ALLOT_TRY(bring_accounts(client));
    ALLOT_TRY(client.call<Done>(ImportUsage{site_.usage}));
    if (const int64_t dropped = site_.history.keep_newest(loaded.settings.jobs.history_jobs))
      site_.notes.push_back(
          fmt::format("The {} oldest jobs are past MAX_HISTORY_JOBS, and were not brought.", dropped));
    const int64_t jobs = site_.history.rows();
    for (ImportJobs batch; !(batch = site_.history.take_batch()).clusters.empty();) ALLOT_TRY(client.call<Done>(batch));

    ALLOT_ASSIGN(const Policy policy, client.call<Policy>(GetPolicy{}));
    const Accounts& accounts = policy.accounts;
    report_ =
        fmt::format("Brought {}, {}, {}, {}, {} QoS, {}, {} and {}.\nThe next job id is {}.\n",
                    counted(std::ssize(loaded.settings.nodes), "machine"),
                    counted(std::ssize(loaded.settings.partitions), "partition"),
                    counted(std::ssize(accounts.accounts), "account"), counted(std::ssize(accounts.users), "user"),
                    accounts.qos.size(), counted(std::ssize(accounts.reservations), "reservation"),
                    counted(std::ssize(site_.usage), "past total"), counted(jobs, "ended job"), site_.next_id);
    const std::string ignored = native::describe_ignored_keys(config::sort_ignored_keys(loaded), false);
    report_ += ignored.empty() ? "" : "\n" + ignored;
    return {};
  }

  Status write_configuration() const {
    if (posix::exists(source_ + "/allot.conf"))
      return fail("{} has an allot.conf, which is the name of the file to be written", source_);
    ALLOT_TRY(copy_configuration(source_, draft_.config_folder()));
    return posix::write_file_atomically(
        draft_.config_file(),
        fmt::format(
            "# The site's own configuration, and then what Allot needs beside it.\ninclude : {}\n\n{}\nFirstJobId={}\n",
            site_.root_file, join(site_.settings, "\n"), site_.next_id),
        0644);
  }

  void note_files_elsewhere(const config::LoadedSettings& loaded) {
    for (const std::string& file : loaded.files) {
      if (!file.starts_with(draft_.config_folder()))
        site_.notes.push_back(fmt::format("{} is included by its full path, so the pool reads it where it is.", file));
    }
  }

  Status edit_accounts(Client& client, const EditAccounts& edits) {
    if (edits.edits.empty()) return {};
    ALLOT_ASSIGN(const Answer answer, client.exchange(make_call(edits)));
    ALLOT_TRY(read_answer<AccountsEdited>(answer));
    site_.notes.insert(site_.notes.end(), answer.warnings.begin(), answer.warnings.end());
    return {};
  }

  Status bring_accounts(Client& client) {
    ALLOT_TRY(edit_accounts(client, {site_.qos}));
    if (!site_.accounts.empty()) {
      ALLOT_ASSIGN(const Policy policy, client.call<Policy>(GetPolicy{}));
      ALLOT_ASSIGN(const EditAccounts edits, load_edits(site_.accounts, policy, {}, site_.notes));
      ALLOT_TRY(edit_accounts(client, edits));
    }
    return edit_accounts(client, {site_.reservations});
  }

  std::string describe_notes() const {
    std::string text = site_.notes.empty() ? "" : "\nNote:\n";
    for (const std::string& note : site_.notes) text += fmt::format("  {}\n", printable(note));
    return text;
  }

  // The pool is whole without it, so a failure is only told.
  std::string replay() const {
    if (site_.last_end == 0) return "\nThere is no history to replay.\n";
    const std::string file = draft_.config_folder() + "/replay.conf";
    const std::string since = format_timestamp(from_unix_seconds(site_.last_end) - kReplayedTime);
    const Status written =
        posix::write_file_atomically(file, "include : allot.conf\n" + join(site_.replay_machines, "\n") + "\n");
    const Result<std::string> text =
        written ? draft_.run({"simulate", "--history", "--since", since, "--present-config", file}) : written.error();
    (void)posix::remove_tree(file);
    if (!text) return fmt::format("\nThe last month could not be replayed: {}\n", text.error().message);
    return fmt::format("\nThe month since {}, replayed under Allot beside what happened:\n\n{}", since.substr(0, 10),
                       *text);
  }

  std::string source_;
  Site site_;
  DraftPool draft_;
  std::string report_;
};

Result<int> run_migrate(const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.operands;
  const std::string system = words.empty() ? "" : to_lower(words[0]);
  if (!contains({"slurm", "htcondor", "condor"}, system)) return fail("say what the site runs: slurm or htcondor");
  if (arguments.has("script")) {
    fmt::print("{}", system == "slurm" ? kSlurmExportScript : kCondorExportScript);
    return 0;
  }
  if (words.size() != 2) return fail("give one folder, as the script of `allot migrate {} --script` fills it", system);
  const auto plain = [](const std::string& path) {
    return (fs::absolute(path) / "").lexically_normal().parent_path().string();
  };
  const std::string source = plain(words[1]);
  const std::string target = plain(chosen_folder(arguments).path);
  if ((target + "/").starts_with(source + "/"))
    return fail("{} is inside {}, which is not to be changed", target, source);
  ALLOT_ASSIGN(DraftPool draft, DraftPool::beside(target));
  Result<Site> site = system == "slurm" ? read_slurm_site(source) : read_condor_site(source);
  if (!site) return Error{site.error().message + "\nNo pool was made."};
  ALLOT_ASSIGN(const std::string report, Migration(source, *std::move(site), std::move(draft)).run(target));
  fmt::print("{}", report);
  return 0;
}

}  // namespace
}  // namespace allot::tools::migrate

namespace allot::tools {

std::vector<Command> migrate_commands() {
  return {{
      .name = "migrate",
      .summary = "Make a pool from a Slurm or HTCondor site's configuration, accounts and history",
      .usage = "slurm|htcondor --script\nslurm|htcondor FOLDER [--dir FOLDER]",
      .options = {kDirOption,
                  {"script", 0, Takes::nothing, "", "print the script that exports the site into a folder"}},
      .notes =
          "It changes nothing in the site's folder. It makes the whole pool or none, and ends with a replay of the\n"
          "site's last month. Run again, it moves the pool that it made before aside.",
      .examples = "allot migrate slurm --script >export.sh && bash export.sh site\nallot migrate slurm site --dir "
                  "/var/lib/allot",
      .run = migrate::run_migrate,
      .heading = Heading::admin,
  }};
}

}  // namespace allot::tools
