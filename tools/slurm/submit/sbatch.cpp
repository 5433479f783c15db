#include <algorithm>
#include <cstdio>

#include <unistd.h>

#include "schema/jobs/argument_list.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_state.h"
#include "schema/posix/descriptor.h"
#include "schema/posix/files.h"
#include "schema/posix/process.h"
#include "tools/client/job_listing.h"
#include "tools/slurm/commands.h"
#include "tools/slurm/conventions.h"
#include "tools/slurm/submit/allocation.h"
#include "tools/slurm/submit/batch_script.h"
#include "tools/slurm/submit/exported_variables.h"
#include "tools/slurm/submit/submission.h"

namespace allot::tools::slurm {
namespace {

constexpr size_t kLargestScript = size_t{4} << 20;

// Slurm also looks for a script along PATH.
std::string find_script(const std::string& name) {
  if (name.find('/') != std::string::npos || posix::exists(name)) return name;
  for (const std::string& folder : split_list(posix::environment_value("PATH").value_or(""), ":")) {
    if (std::string path = fmt::format("{}/{}", folder, name); posix::exists(path)) return path;
  }
  return name;
}

Result<BatchScript> load_script(const Arguments& arguments, const std::vector<std::string>& words, classad::Ad& ad) {
  if (const std::optional<std::string> command = arguments.value("wrap")) {
    if (!words.empty()) return fail("--wrap takes the place of a script, but '{}' follows it", words[0]);
    ad.set(attr::kJobBatchName, "wrap");
    return BatchScript{.text = fmt::format("#!/bin/sh\n{}\n", *command)};
  }
  if (words.empty()) {
    ALLOT_ASSIGN(std::string text, posix::read_all(STDIN_FILENO, kLargestScript));
    ad.set(attr::kJobBatchName, "sbatch");
    return read_batch_script(std::move(text), "standard input");
  }
  const std::string path = find_script(words[0]);
  Result<std::string> text = posix::read_file(path, kLargestScript);
  if (!text) return fail("Unable to open file: {}", text.error().message);
  ad.set(attr::kJobBatchName, base_name(path));
  ad.set(attr::kCmd, posix::absolute_path(path));
  if (words.size() > 1) ad.set(attr::kArguments, join_arguments({words.begin() + 1, words.end()}));
  return read_batch_script(*std::move(text), words[0]);
}

Status add_batch_environment(JobRequest& request) {
  Variables own = posix::current_environment();
  drop_job_variables(own);
  ALLOT_ASSIGN(Variables variables, exported_variables(request.exported, own));
  if (request.has("get-user-env") || (!exports_all(request.exported) && !iequals(request.exported, "NIL"))) {
    if (Result<Variables> login = login_variables()) {
      variables = overlaid(*std::move(login), variables);
    } else {
      request.warnings.push_back("the job gets no variables from a login shell: " + login.error().message);
    }
  }
  // Scripts count on TMPDIR, and would take this machine's HOSTNAME for their own.
  std::erase_if(variables, [](const std::string& entry) { return entry.starts_with("HOSTNAME="); });
  variables = overlaid({"TMPDIR=/tmp"}, overlaid(std::move(variables), shape_variables(request.shape)));
  variables = overlaid(std::move(variables), request.step_variables);
  // The script's srun reads it. One that the user has set stands.
  if (!exports_all(request.exported)) variables = overlaid({"SLURM_EXPORT_ENV=" + request.exported}, variables);
  request.ad.set(attr::kEnvironment, join_arguments(variables));
  return {};
}

Result<JobRequest> batch_request(const Arguments& arguments) {
  JobRequest request{.submitter = Submitter::sbatch};
  ALLOT_ASSIGN(BatchScript script, load_script(arguments, command_words(arguments), request.ad));
  request.warnings = std::move(script.warnings);
  ALLOT_TRY(apply_options(request, script.options));
  ALLOT_TRY(apply_variables_and_arguments(request, arguments));
  if (!script.foreign_directive.empty() && !request.has("ignore-pbs"))
    request.warnings.push_back(script.foreign_directive);
  request.ad.set(attr::kBatchScript, std::move(script.text));
  request.ad.set(attr::kFilePatterns, true);
  request.ad.set(attr::kResourceLimits, posix::format_resource_limits(request.limits));
  if (request.limits.chosen) request.ad.set(attr::kResourceLimitsChosen, true);
  if (!request.ad.get_string(attr::kOut))
    request.ad.set(attr::kOut, request.array.empty() ? "slurm-%j.out" : "slurm-%A_%a.out");
  ALLOT_TRY(add_batch_environment(request));
  return request;
}

// The highest exit code among the tasks. Any other way to fail counts as 1.
Result<int> await_exit_code(Client& client, const Submitted& submitted) {
  const Call wait = make_call(WaitForJobs{.jobs = {.cluster = submitted.cluster}});
  Result<Answer> answer = client.exchange(wait);
  while (!answer) {
    ALLOT_TRY(client.reconnect());
    answer = client.exchange(wait);
  }
  int64_t worst = 0;
  int64_t unknown = submitted.count;
  for (;; answer = client.next_answer()) {
    if (!answer) return answer.error();
    ALLOT_ASSIGN(const JobList list, read_answer<JobList>(*answer));
    ALLOT_ASSIGN(const std::vector<ListedJobs> ended, read_job_list(list));
    unknown -= count_jobs(ended);
    for (const ListedJobs& jobs : ended) {
      const int64_t least = end_state_of(*jobs.ad) == EndState::completed ? 0 : 1;
      worst = std::max({worst, least, jobs.ad->get_integer(attr::kExitCode).value_or(0)});
    }
    if (!answer->more) break;
  }
  if (worst == 0 && unknown > 0) {
    return fail("job {} has ended, but the history has dropped {} of its tasks, which may have failed",
                submitted.cluster, unknown);
  }
  return static_cast<int>(worst);
}

Result<int> run_sbatch(const Arguments& arguments) {
  ALLOT_ASSIGN(JobRequest request, batch_request(arguments));
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(const Submitted submitted, submit_request(client, request));
  if (request.has("test-only")) return 0;
  if (request.has("parsable")) {
    fmt::print("{}\n", submitted.cluster);
  } else if (!request.has("quiet")) {
    fmt::print("Submitted batch job {}\n", submitted.cluster);
  }
  if (!request.has("wait")) return 0;
  std::fflush(stdout);
  return await_exit_code(client, submitted);
}

}  // namespace

Command sbatch_command() {
  return {.name = "sbatch",
          .summary = "Queue a job script, as Slurm's sbatch does",
          .usage = "[options] [SCRIPT [ARGUMENT...]]\n[options] --wrap COMMAND",
          .syntax = Syntax::gnu_ordered,
          .options = job_options(Submitter::sbatch),
          .notes =
              "Options also stand on #SBATCH lines before the script's first command. SBATCH_* variables override\n"
              "those, and the command line overrides both. With no SCRIPT, it is read from standard input.",
          .examples = "sbatch -c 4 --mem=16G -t 2:00:00 train.sh\nsbatch --array=0-99%8 -L matlab --wrap './fit'",
          .run = as_slurm<run_sbatch>};
}

}  // namespace allot::tools::slurm
