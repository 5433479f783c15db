#include <algorithm>
#include <cstdio>

#include <sys/stat.h>
#include <unistd.h>

#include "schema/base/clock.h"
#include "schema/base/units.h"
#include "schema/jobs/argument_list.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_id.h"
#include "schema/jobs/job_state.h"
#include "schema/posix/files.h"
#include "schema/posix/process.h"
#include "schema/posix/resource_limits.h"
#include "schema/posix/users.h"
#include "tools/client/attach.h"
#include "tools/client/job_submission.h"
#include "tools/native/commands.h"
#include "tools/native/job_options.h"
#include "tools/submit_file/submit_command.h"

namespace allot::tools::native {
namespace {

bool is_runnable(const std::string& path) {
  return access(path.c_str(), X_OK) == 0 && !posix::is_folder(path);
}

// As a shell here would find it.
bool finds_program(const std::string& program) {
  if (program.find('/') != std::string::npos) return is_runnable(program);
  const std::vector<std::string> folders = split_list(posix::environment_value("PATH").value_or("/usr/bin:/bin"), ":");
  return std::any_of(folders.begin(), folders.end(),
                     [&](const auto& folder) { return is_runnable(folder + "/" + program); });
}

bool is_script(const std::string& path) {
  const Result<std::string> text = is_runnable(path) ? posix::read_file(path) : std::string();
  return text && text->starts_with("#!");
}

// A job that runs `words` as they would run here and now.
Result<classad::Ad> command_job(const Arguments& arguments, const std::vector<std::string>& words) {
  if (words.empty() || words.front().empty()) return fail("give the command to run after --, as in: -- sleep 60");
  ALLOT_ASSIGN(AdText given, job_attributes(arguments, read_clocks().wall));
  std::erase_if(given, [](const auto& attribute) { return attribute.second == "undefined"; });
  ALLOT_ASSIGN(classad::Ad ad, classad::Ad::from_text(given));
  const mode_t mask = umask(0);
  umask(mask);
  const std::string folder = posix::absolute_path(".");
  ad.set(attr::kDialect, "native");
  ad.set(attr::kCmd, words.front());
  ad.set(attr::kArguments, join_arguments({words.begin() + 1, words.end()}));
  ad.set(attr::kEnvironment, join_arguments(posix::current_environment()));
  ad.set(attr::kIwd, folder);
  ad.set(attr::kSubmitDir, folder);
  ad.set(attr::kSubmitHost, posix::host_name());
  ad.set(attr::kUmask, mask);
  ad.set(attr::kResourceLimits, posix::format_resource_limits(posix::own_resource_limits()));
  return ad;
}

Result<int64_t> count_of_jobs(const Arguments& arguments) {
  Result<int64_t> count = parse_count(arguments.value("count").value_or("1"));
  if (!count) return located("--count", count.error());
  if (*count > kProcLimit)
    return fail("--count: {} jobs are too many; one submission has at most {}", *count, kProcLimit);
  return count;
}

std::vector<Option> own_submit_options() {
  std::vector<Option> options = job_options();
  options.insert(options.end(),
                 {
                     {"count", 0, Takes::value, "N", "queue N jobs, which see their ids in ALLOT_JOB_ID"},
                     {"output", 0, Takes::value, "FILE", "where output goes, with %i for the id (allot-%i.out)"},
                     {"error", 0, Takes::value, "FILE", "where errors go (the same file)"},
                     {"hold", 0, Takes::nothing, "", "queue it held, until `allot release`"},
                     {"terse", 0, Takes::nothing, "", "print only the ids"},
                 });
  return options;
}

bool has_row(const std::vector<Option>& options, std::string_view name) {
  const auto first_spelling = [](std::string_view spellings) { return spellings.substr(0, spellings.find('|')); };
  return std::any_of(options.begin(), options.end(),
                     [&](const Option& option) { return first_spelling(option.name) == first_spelling(name); });
}

void add_submit_attributes(const Arguments& arguments, AdText& ad) {
  for (const auto& [option, attribute] : {std::pair("output", attr::kOut), std::pair("error", attr::kErr)}) {
    const std::optional<std::string> file = arguments.value(option);
    if (!file) continue;
    ad[std::string(attribute)] = classad::quote(*file);
    ad[std::string(attr::kFilePatterns)] = "true";
  }
  if (arguments.has("hold")) ad[std::string(attr::kJobStatus)] = std::to_string(static_cast<int>(JobStatus::held));
}

Result<int> submit_from_file(Arguments arguments) {
  const auto is_file = [](const std::string& word) { return word.find('=') == std::string::npos; };
  const auto named = std::find_if(arguments.operands.begin(), arguments.operands.end(), is_file);
  const std::string file = named == arguments.operands.end() ? "-" : *named;
  if (arguments.operands.empty() && !arguments.has("file") && isatty(STDIN_FILENO) != 0)
    return fail("give a submit file, or a command after --, as in: allot submit -- sleep 60");
  if (!posix::exists(file) && finds_program(file))
    return fail("there is no submit file {}; to run a command, write: allot submit -- {}", file,
                join(arguments.operands, " "));
  ALLOT_ASSIGN(AdText overrides, job_attributes(arguments, read_clocks().wall));
  add_submit_attributes(arguments, overrides);
  if (arguments.has("count")) {
    if (arguments.has("queue")) return fail("give --count or -queue, not both");
    ALLOT_ASSIGN(const int64_t count, count_of_jobs(arguments));
    arguments.options.push_back({"append", {fmt::format("queue {}", count)}});
  }
  Result<int> code = run_submit_file(arguments, overrides);
  if (code || code.error().retry_may_help || !is_script(file)) return code;
  return fail("{}\nTo run {} as a script, write: allot submit -- {}", code.error().message, file,
              file.find('/') == std::string::npos ? "./" + file : file);
}

Result<int> submit_main(const Arguments& arguments) {
  if (!arguments.after_dashes) return submit_from_file(arguments);
  if (!arguments.operands.empty())
    return fail("'{}' stands before --; give a submit file or a command, not both", arguments.operands.front());
  const std::vector<Option> own = own_submit_options();
  for (const GivenOption& given : arguments.options) {
    if (!has_row(own, given.name)) return fail("-{} is for a submit file, and does not apply to a command", given.name);
  }
  ALLOT_ASSIGN(classad::Ad ad, command_job(arguments, *arguments.after_dashes));
  ALLOT_ASSIGN(const int64_t count, count_of_jobs(arguments));
  AdText more = {{std::string(attr::kOut), classad::quote("allot-%i.out")}, {std::string(attr::kFilePatterns), "true"}};
  add_submit_attributes(arguments, more);
  for (const auto& [name, text] : more) ALLOT_TRY(ad.set_text(name, text));

  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(const Submitted submitted, submit_jobs(client, like_jobs(ad, {{0, count, 1}})));
  if (const std::string& program = arguments.after_dashes->front(); !finds_program(program))
    warn(fmt::format("there is no program {} here; the job is held if its machine lacks it too", printable(program)));
  if (arguments.has("terse")) {
    fmt::print("{}\n", count == 1 ? to_string(JobId{submitted.cluster, 0}) : std::to_string(submitted.cluster));
  } else if (count == 1) {
    fmt::print("Submitted job {}.0\n", submitted.cluster);
  } else {
    fmt::print("Submitted {1} jobs, {0}.0 to {0}.{2}\n", submitted.cluster, count, count - 1);
  }
  return 0;
}

Result<int> run_main(const Arguments& arguments) {
  ALLOT_ASSIGN(const int64_t count, count_of_jobs(arguments));
  if (count > 1)
    return fail("--count: one job runs in the foreground; queue several with `allot submit --count {}`", count);
  WaitOptions wait;
  if (const auto patience = arguments.value("wait-at-most")) {
    const Result<Seconds> length = parse_duration(*patience, BareTime::seconds);
    if (!length) return located("--wait-at-most", length.error());
    wait.patience = *length;
  }
  const bool terminal = arguments.has("pty");
  std::vector<std::string> words = arguments.after_dashes.value_or(arguments.operands);
  if (words.empty() && terminal) words = {posix::environment_value("SHELL").value_or("/bin/sh")};
  ALLOT_ASSIGN(classad::Ad ad, command_job(arguments, words));
  ad.set(attr::kAttached, true);
  if (terminal) ad.set(attr::kTerminal, true);

  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(const Submitted submitted, submit_jobs(client, like_jobs(ad, {{0, 1, 1}})));
  const JobId job = {submitted.cluster, 0};
  // A script that reads the command's errors is not told.
  if (isatty(STDERR_FILENO) != 0)
    wait.on_waiting = [job] {
      fmt::print(stderr, "allot run: job {0} is waiting; `allot why {0}` says why\n", to_string(job));
    };
  ALLOT_ASSIGN(const Outcome outcome, attach_to_job(client, job, terminal, wait));
  if (!outcome.detail.empty()) fmt::print(stderr, "allot run: job {}: {}\n", to_string(job), printable(outcome.detail));
  return shell_status(outcome);
}

}  // namespace

Command submit_command() {
  std::vector<Option> options = own_submit_options();
  for (const Option& option : submit_file_options()) {
    if (!has_row(options, option.name)) options.push_back(option);
  }
  return {
      .name = "submit",
      .summary = "Queue a command or a submit file",
      .usage = "[options] -- COMMAND...\n[options] FILE [KEY=VALUE...]",
      .syntax = Syntax::condor,
      .options = std::move(options),
      .notes =
          "A command runs in this folder, with this environment. FILE is in HTCondor's submit language, and an\n"
          "option overrides what it says. An option takes one dash or two.\n"
          "A refusal exits 75 if trying again may help, and 1 if it cannot.",
      .examples =
          "allot submit --limit matlab --time 2:00:00 -- matlab -batch solve\n"
          "allot submit --count 100 --at-most 10 -- ./sweep.sh\n"
          "allot submit --gpus a100:2 --mem 64G --dependency afterok:12 -- ./train\n"
          "allot submit jobs.sub -a 'concurrency_limits = db'",
      .run = submit_main,
  };
}

Command run_command() {
  std::vector<Option> options = job_options();
  options.insert(
      options.end(),
      {
          {"pty", 0, Takes::nothing, "", "give it a terminal; with no command, run your shell"},
          {"wait-at-most", 0, Takes::value, "TIME", "give up, with exit code 75, if it has not started by then"},
          {"count", 0, Takes::value},
      });
  return {
      .name = "run",
      .summary = "Run a command in the pool, and wait for it",
      .usage = "[options] -- COMMAND...",
      .syntax = Syntax::gnu_ordered,
      .options = std::move(options),
      .notes = "Input, output and the exit code are the command's. Interrupting `allot run` removes the job.",
      .examples = "allot run --limit db -- ./load-tables <rows.csv\nallot run --gpus 1 --pty",
      .run = run_main,
  };
}

}  // namespace allot::tools::native
