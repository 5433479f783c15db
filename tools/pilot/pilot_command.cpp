#include "tools/pilot/pilot_command.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <random>

#include <unistd.h>

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/base/units.h"
#include "schema/pool/address.h"
#include "schema/posix/files.h"
#include "schema/posix/process.h"
#include "tools/cli/table.h"
#include "tools/pilot/cluster.h"
#include "tools/pilot/keeper.h"
#include "tools/pilot/sites.h"
#include "tools/pool/local_pool.h"
#include "tools/pool/processes.h"

namespace allot::tools {
namespace {

constexpr size_t kLongestSiteName = 32;
constexpr int64_t kPilotMibPerCpu = 1024;

Result<int64_t> pilot_count(const Arguments& arguments, std::string_view option, int64_t otherwise, int64_t least) {
  const auto text = arguments.value(option);
  if (!text) return otherwise;
  const int64_t count = parse_integer(*text).value_or(-1);
  if (count < least || count > 100'000)
    return fail("--{}: '{}' is not a number from {} to 100000", option, *text, least);
  return count;
}

Result<Seconds> pilot_time(const Arguments& arguments, std::string_view option, const char* otherwise, Seconds least) {
  const auto time = parse_duration(arguments.value(option).value_or(otherwise), BareTime::seconds);
  if (!time) return located(fmt::format("--{}", option), time.error());
  if (*time < least) return fail("--{} must be at least {}", option, format_brief_duration(least));
  return *time;
}

// Allot's own command of the same name is passed over: a pool cannot grow on itself.
Result<std::string> cluster_commands_folder(const Arguments& arguments, const ClusterSystem& system) {
  const auto given = arguments.value("commands");
  for (const std::string& folder :
       given ? std::vector{*given} : split_list(posix::environment_value("PATH").value_or(""), ":")) {
    const std::string path = fmt::format("{}/{}", folder, system.submit_command);
    std::error_code failed;
    if (::access(path.c_str(), X_OK) == 0 && std::filesystem::canonical(path, failed).filename() != "allot") {
      return posix::absolute_path(folder);
    }
  }
  return fail("the cluster's own {} is not in {}: name its folder with --commands", system.submit_command,
              given.value_or("PATH"));
}

Result<PilotSite> site_from(const Arguments& arguments) {
  if (arguments.operands.size() != 2) {
    return fail("write `allot pilot add slurm` or `allot pilot add htcondor`; the cluster's own options go after --");
  }
  ALLOT_ASSIGN(const ClusterSystem* system, cluster_system(arguments.operands[1]));
  PilotSite site{.format = kPilotFormat,
                 .name = arguments.value("name").value_or(std::string(system->name)),
                 .tag = fmt::format("{:04x}", std::random_device()() & 0xffff),
                 .system = std::string(system->name),
                 .extra = arguments.after_dashes.value_or(std::vector<std::string>()),
                 .agent = arguments.value("agent").value_or(posix::program_folder() + "/allot-agent")};
  if (!is_daemon_name(site.name) || site.name.size() > kLongestSiteName) {
    return fail("--name: '{}' must be up to {} letters, digits, '.', '-' and '_'", site.name, kLongestSiteName);
  }
  ALLOT_ASSIGN(site.most, pilot_count(arguments, "max", 4, 1));
  ALLOT_ASSIGN(site.cpus, pilot_count(arguments, "cpus", 1, 1));
  ALLOT_ASSIGN(site.gpus, pilot_count(arguments, "gpus", 0, 0));
  ALLOT_ASSIGN(site.time, pilot_time(arguments, "time", "1h", Seconds{60}));
  ALLOT_ASSIGN(site.idle, pilot_time(arguments, "idle", "5m", Seconds{1}));
  ALLOT_ASSIGN(site.poll, pilot_time(arguments, "poll", "15s", Seconds{1}));
  const auto memory =
      parse_size(arguments.value("mem").value_or(std::to_string(site.cpus * kPilotMibPerCpu)), SizeUnit::mib);
  if (!memory) return located("--mem", memory.error());
  if (*memory < 1) return fail("--mem must be above 0");
  site.memory_mib = *memory;
  ALLOT_ASSIGN(site.commands, cluster_commands_folder(arguments, *system));
  site.environment = cluster_address_variables();
  return site;
}

Result<int> add_pilot_site(const PoolFolder& folder, const Arguments& arguments) {
  ALLOT_ASSIGN(const PilotSite site, site_from(arguments));
  if (!existing_pool(folder).submitter) return fail("{} has no submit daemon: run `allot up` first", folder.path);
  ALLOT_ASSIGN(const posix::Descriptor control, take_control(folder));
  if (contains(pilot_sites(folder), site.name)) {
    return fail("there is a site named {} already: give another --name, or run `allot pilot remove {}`", site.name,
                site.name);
  }
  if (const auto queue = cluster_system(site.system).value()->list(site); !queue) {
    return located("the cluster does not answer", queue.error());
  }
  ALLOT_TRY(write_pilot_site(folder, site));
  if (!arguments.has("no-start")) ALLOT_TRY(start_keeper(folder, site.name));
  if (const auto address = parse_address(remembered(folder, "negotiator-address").value_or(""));
      address && address->is_loopback()) {
    warn("the pool listens only on loopback, so pilots on other machines cannot join; see `allot up --listen`");
  }
  if (const auto names = ignored_submit_variables(); site.system == "slurm" && !names.empty())
    warn(fmt::format("pilots are submitted without {}; give sbatch's options after --", join(names, ", ")));
  fmt::print("Added {}: up to {} pilots of {} CPUs and {} for {} each, while jobs wait.\n", site.name, site.most,
             site.cpus, format_size(site.memory_mib, SizeUnit::mib), format_brief_duration(site.time));
  return 0;
}

Result<std::string> named_pilot_site(const PoolFolder& folder, const Arguments& arguments) {
  if (arguments.operands.size() != 2) return fail("name one site, as `allot pilot list` shows it");
  const std::string& name = arguments.operands[1];
  const std::vector<std::string> sites = pilot_sites(folder);
  if (!contains(sites, name)) return fail("{} has no site named '{}'{}", folder.path, name, suggestion(name, sites));
  return name;
}

Result<int> remove_pilot_site(const PoolFolder& folder, const Arguments& arguments) {
  ALLOT_ASSIGN(const std::string name, named_pilot_site(folder, arguments));
  ALLOT_ASSIGN(const posix::Descriptor control, take_control(folder));
  ALLOT_TRY(stop_keepers(folder, {name}, AndPilots::end));
  if (const auto book = read_pilot_book(folder, name); book && !book->pilots.empty()) {
    warn(fmt::format("{} pilots could not be cancelled, and will end when idle; see {}", book->pilots.size(),
                     folder.log_file(keeper_label(name))));
  }
  ALLOT_TRY(posix::remove_tree(folder.state(keeper_label(name))));
  fmt::print("Removed {}. Jobs that ran on its pilots are requeued.\n", name);
  return 0;
}

std::string pilot_site_state(const PilotBook& book, bool kept) {
  if (!kept) return "stopped; `allot up` starts its keeper";
  if (book.problem.empty()) return book.delay.empty() ? "ok" : book.delay;
  if (!book.delay.empty()) return fmt::format("{}; {}", book.problem, book.delay);
  if (book.not_before <= read_clocks().wall) return book.problem;
  return fmt::format("{}; next try at {}", book.problem, format_timestamp(book.not_before));
}

Result<int> list_pilot_sites(const PoolFolder& folder, const Arguments&) {
  Table rows = {{"SITE", "CPUS", "MEMORY", "TIME", "MAX", "JOINED", "QUEUED", "FAILURES", "STATE"}};
  for (const std::string& name : pilot_sites(folder)) {
    ALLOT_ASSIGN(const PilotSite site, read_pilot_site(folder, name));
    ALLOT_ASSIGN(const PilotBook book, read_pilot_book(folder, name));
    ALLOT_ASSIGN(const auto keeper, running_process(folder, keeper_label(name)));
    const auto joined = std::ranges::count_if(book.pilots, &Pilot::joined);
    const auto queued =
        std::ranges::count_if(book.pilots, [](const Pilot& one) { return !one.joined && !one.cancelled; });
    rows.push_back({name, std::to_string(site.cpus), format_size(site.memory_mib, SizeUnit::mib),
                    format_brief_duration(site.time), std::to_string(site.most), std::to_string(joined),
                    std::to_string(queued), std::to_string(book.failures), pilot_site_state(book, keeper.has_value())});
  }
  fmt::print("{}", rows.size() > 1 ? plain_table(rows) : "There is no site. `allot pilot add` adds one.\n");
  return 0;
}

Result<int> run_pilot_keeper(const PoolFolder& folder, const Arguments& arguments) {
  ALLOT_ASSIGN(const std::string name, named_pilot_site(folder, arguments));
  const int report = static_cast<int>(parse_integer(arguments.value("ready-fd").value_or("")).value_or(-1));
  ALLOT_TRY(keep_pilots(folder, name, posix::Descriptor(report)));
  return 0;
}

Result<int> run_pilot(const Arguments& arguments) {
  using Verb = Result<int> (*)(const PoolFolder&, const Arguments&);
  constexpr std::array<std::pair<std::string_view, Verb>, 4> kVerbs{
      {{"add", add_pilot_site}, {"list", list_pilot_sites}, {"remove", remove_pilot_site}, {"run", run_pilot_keeper}}};
  const std::string verb = arguments.operands.empty() ? "list" : arguments.operands[0];
  for (const auto& [name, run] : kVerbs) {
    if (name != verb) continue;
    for (const GivenOption& given : arguments.options) {
      if (verb != "add" && given.name != "dir" && given.name != "ready-fd") {
        return fail("--{} is only for `allot pilot add`; to change a site, remove it and add it again", given.name);
      }
    }
    return run(chosen_folder(arguments), arguments);
  }
  return fail("'{}' is not one of add, list, remove and run", verb);
}

}  // namespace

Command pilot_command() {
  return {.name = "pilot",
          .summary = "Grow onto a Slurm or HTCondor cluster, by running agents there as jobs while work waits",
          .usage =
              "add slurm [options] [-- SBATCH_OPTION...]\nadd htcondor [options] [-- 'KEY = VALUE'...]\nlist\n"
              "remove SITE\nrun SITE",
          .options = {kDirOption,
                      {"name", 0, Takes::value, "SITE", "what to call it (default: slurm or htcondor)"},
                      {"max", 0, Takes::value, "N", "the most pilots at once, queued or running (default: 4)"},
                      {"cpus", 0, Takes::value, "N", "CPUs of each pilot (default: 1)"},
                      {"mem", 0, Takes::value, "SIZE", "memory of each pilot (default: 1G for each CPU)"},
                      {"gpus", 0, Takes::value, "N", "GPUs of each pilot"},
                      {"time", 0, Takes::value, "TIME", "how long each pilot may run (default: 1h)"},
                      {"idle", 0, Takes::value, "TIME", "how long one waits for a job before it ends (default: 5m)"},
                      {"poll", 0, Takes::value, "TIME", "how often to look at both queues (default: 15s)"},
                      {"agent", 0, Takes::value, "PATH", "allot-agent on the cluster's machines (default: as here)"},
                      {"commands", 0, Takes::value, "FOLDER", "where the cluster's commands are (default: on PATH)"},
                      {"no-start", 0, Takes::nothing, "", "leave it to `allot pilot run` to start the site's keeper"},
                      {"ready-fd", 0, Takes::value}},
          .notes =
              "Each site has a keeper process, which `allot up` and `allot down` start and stop with the pool, and\n"
              "which `run` runs in the foreground. Pilots are submitted as you. The pool's limits hold on them.",
          .examples =
              "allot pilot add slurm --max 10 --cpus 16 --mem 64G --time 4h -- --partition=batch\n"
              "allot pilot add htcondor --cpus 4 -- 'requirements = HasAllot'\nallot pilot remove slurm",
          .run = run_pilot,
          .heading = Heading::admin};
}

}  // namespace allot::tools
