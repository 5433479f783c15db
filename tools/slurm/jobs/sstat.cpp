#include <algorithm>

#include "schema/base/text.h"
#include "tools/slurm/commands.h"
#include "tools/slurm/conventions.h"
#include "tools/slurm/jobs/accounting_fields.h"
#include "tools/slurm/jobs/job_choice.h"

namespace allot::tools::slurm {
namespace {

constexpr std::string_view kUsualStepFields =
    "JobID,MaxVMSize,MaxVMSizeNode,MaxVMSizeTask,AveVMSize,MaxRSS,MaxRSSNode,MaxRSSTask,AveRSS,MaxPages,MaxPagesNode,"
    "MaxPagesTask,AvePages,MinCPU,MinCPUNode,MinCPUTask,AveCPU,NTasks,AveCPUFreq,ReqCPUFreqMin,ReqCPUFreqMax,"
    "ReqCPUFreqGov,ConsumedEnergy,MaxDiskRead,MaxDiskReadNode,MaxDiskReadTask,AveDiskRead,MaxDiskWrite,"
    "MaxDiskWriteNode,MaxDiskWriteTask,AveDiskWrite,TRESUsageInAve,TRESUsageInMax,TRESUsageInMaxNode,"
    "TRESUsageInMaxTask,TRESUsageInMin,TRESUsageInMinNode,TRESUsageInMinTask,TRESUsageInTot,TRESUsageOutAve,"
    "TRESUsageOutMax,TRESUsageOutMaxNode,TRESUsageOutMaxTask,TRESUsageOutMin,TRESUsageOutMinNode,TRESUsageOutMinTask,"
    "TRESUsageOutTot";

// With no step named, the first srun that runs, or else the script.
std::vector<StepRecord> steps_to_show(const JobRow& job, const JobChoice& choice, bool all) {
  std::vector<StepRecord> steps = steps_of(job);
  std::erase_if(steps, [&](const StepRecord& step) { return step.ended || !choice.takes(job, step.number); });
  if (all || !choice.takes(job, std::nullopt) || steps.size() < 2) return steps;
  return {steps[steps.front().number == kBatchStep ? 1 : 0]};
}

Result<int> run_sstat(const Arguments& arguments) {
  const std::vector<FieldLabel> labels = labels_of(accounting_fields());
  if (arguments.has("helpformat")) {
    write_out(field_names(labels));
    return 0;
  }
  std::vector<std::string> ids = arguments.values("jobs");
  ids.insert(ids.end(), arguments.operands.begin(), arguments.operands.end());
  ALLOT_ASSIGN(const JobChoice choice, JobChoice::from(arguments, ids));
  if (choice.named.empty()) return fail("You didn't give me any jobs to stat. Name them with -j");
  const std::string format = join(arguments.values("format"));
  ALLOT_ASSIGN(const Layout layout, ruled_layout(format.empty() ? kUsualStepFields : format, labels, arguments));
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(const std::vector<JobRow> jobs, fetch_rows(client, choice, {.queued = true, .with_steps = true}));
  const AccountingStyle style;
  if (!arguments.has("noheader")) write_out(layout.heading());
  bool any = false;
  for (const JobRow& job : jobs) {
    if (!job.running()) continue;
    for (const StepRecord& step : steps_to_show(job, choice, arguments.has("allsteps"))) {
      write_out(layout.line(accounting_fields(), AccountingRow{&style, &job, &step}));
      any = true;
      if (step.by_task.empty()) warn(fmt::format("step {} has not been measured yet", step_id(job.id(), step)));
    }
  }
  if (!any) warn(fmt::format("no steps running for job {}; sacct shows those that have ended", join(ids)));
  return 0;
}

}  // namespace

Command sstat_command() {
  return {.name = "sstat",
          .summary = "Show what the steps of a running job have used, as Slurm's sstat does",
          .usage = "[options] -j ID[.STEP]",
          .options = with_ruled_options({{"allsteps", 'a', Takes::nothing, "", "every step that runs, and the script"},
                                         {"format|fields", 'o', Takes::value, "LIST", "columns, as in JobID,MaxRSS"},
                                         {"helpformat", 'e', Takes::nothing, "", "list the columns"},
                                         {"jobs", 'j', Takes::value, "LIST", "jobs or steps, as in 7, 7.0 or 7.batch"},
                                         {"noconvert"}}),
          .notes = "A machine reports a job's use every 30 seconds, and more often at first.",
          .examples = "sstat -j 7 -o JobID,AveCPU,MaxRSS\nsstat -a -P -j 7",
          .run = as_slurm<run_sstat>};
}

}  // namespace allot::tools::slurm
