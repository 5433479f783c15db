#include <doctest/doctest.h>

#include "schema/jobs/job_attributes.h"
#include "tools/slurm/control/job_changes.h"
#include "tools/slurm/submit/batch_script.h"
#include "tools/slurm/submit/exported_variables.h"
#include "tools/slurm/submit/submission.h"

namespace allot::tools::slurm {
namespace {

Result<JobRequest> request_from(const std::string& directives) {
  ALLOT_ASSIGN(BatchScript script, read_batch_script("#!/bin/sh\n" + directives + "\ntrue\n", "job.sh"));
  JobRequest request{.warnings = script.warnings};
  ALLOT_TRY(apply_options(request, script.options));
  ALLOT_ASSIGN(const MachineShare share, share_among(request.shape, fewest_machines(request.shape)));
  write_share(request.ad, request.shape, share);
  return request;
}

std::string attribute_from(const std::string& options, attr::Name name) {
  const Result<JobRequest> request = request_from("#SBATCH " + options);
  return request ? request->ad.get(name).display() : request.error().message;
}

bool mentions(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

TEST_CASE("options are read as people write them") {
  struct Case {
    std::string options;
    attr::Name attribute;
    std::string value;
  };
  for (const Case& c : std::vector<Case>{
           {"-c12", attr::kRequestCpus, "12"},
           {"--time 10", attr::kTimeLimit, "600"},
           {"-t 1-6:30", attr::kTimeLimit, "109800"},
           {"--out log.txt", attr::kOut, "log.txt"},
           {"-J a -n 2 -c 3  # six CPUs", attr::kRequestCpus, "6"},
           {"--comment='two # words'", attr::kComment, "two # words"},
           {"--mem=16gb", attr::kRequestMemory, "16384"},
           {"--mem 16GB", attr::kRequestMemory, "16384"},
           {"--mem-per-cpu=0", attr::kRequestMemory, "0"},
           {"--gres=gpu", attr::kGres, "gpu:1"},
           {"--gres=gpu:A100", attr::kGres, "gpu:a100:1"},
           {"--gres=gpu:2080ti:2,scratch:1k", attr::kGres, "gpu:2080ti:2,scratch:1024"},
           {"--gres=gpu:0", attr::kGres, "undefined"},
           {"-L matlab@server:2,db:0,x", attr::kConcurrencyLimits, "matlab@server:2,x"},
           {"--signal B:USR2@30", attr::kWarningSignal, "B:12@30"},
           {"--signal=TERM", attr::kWarningSignal, "15@60"},
           {"--mail-type=end --mail-type=FAIL", attr::kMailEvents, "END,FAIL"},
           {"--mail-type=ALL", attr::kMailEvents, "BEGIN,END,FAIL,REQUEUE"},
           {"--array=0-9%2", attr::kMaxRunning, "2"},
           {"--tasks-per-node=4 -N 2", attr::kNumTasks, "8"},
           {"-n 8 --ntasks-per-node=3", attr::kNumNodes, "3"},
           {"-N 2 -n 5", attr::kRequestCpus, "3"},
           {"-N 4 -n 2", attr::kNumNodes, "2"},
           {"-w n[1-3]", attr::kNumNodes, "3"},
           {"-N 2 --gpus=a100:4", attr::kGres, "gpu:a100:2"},
           {"--gpus=8 --gpus-per-node=4", attr::kNumNodes, "2"},
           {"-n 3 --gpus-per-task=1", attr::kGres, "gpu:3"},
           {"--gpus=2 --cpus-per-gpu=4", attr::kRequestCpus, "8"},
           {"--gres=gpu:2 --mem-per-gpu=1G", attr::kRequestMemory, "2048"},
           {"--gres=gpu:a100:1 -n 2 --gpus-per-task=1", attr::kGres, "gpu:a100:2"},
           {"-N 1 -n 8 --ntasks-per-node=4", attr::kRequestCpus, "8"},
           {"-n 16 -O", attr::kRequestCpus, "1"},
       }) {
    CAPTURE(c.options);
    CHECK_EQ(attribute_from(c.options, c.attribute), c.value);
  }
}

TEST_CASE("a bad directive is refused with its line") {
  for (const char* options :
       {"-t soon", "-c 0", "-c 99999999999", "--mem=1,024", "--mem=1G --mem-per-cpu=1G", "-N 3-2", "--array=5-1",
        "--array=1-3%x", "--gres=gpu:a:b:1", "--gres=gpu:-1", "-L db:x", "--time = 10", "--comment='open", "--no-such",
        "--mail-type=SOMETIMES", "--container=x", "hetjob", "-C 'a&'"}) {
    CAPTURE(options);
    CHECK(attribute_from(options, attr::kOut).starts_with("job.sh:2: "));
  }
  CHECK(mentions(attribute_from("--mem=1.5G", attr::kOut), "write 1536M"));
  CHECK(mentions(attribute_from("--time=2h", attr::kOut), "write 02:00:00"));
  CHECK(mentions(attribute_from("-c 2 --cpus-per-gpu=2", attr::kOut), "mutually exclusive"));
  CHECK(mentions(attribute_from("--mem-per-gpu=1G", attr::kOut), "needs GPUs"));
}

TEST_CASE("what cannot take effect is reported") {
  const auto warnings = [](const std::string& lines) { return join(request_from(lines).value().warnings, "\n"); };
  CHECK(mentions(warnings("set -e\n#SBATCH -c 2"), "job.sh:3: this #SBATCH line is ignored"));
  CHECK(mentions(warnings("  #SBATCH -c 2"), "job.sh:2"));
  CHECK(mentions(warnings("#SBATCH --hint=nomultithread"), "job.sh:2: --hint=nomultithread is a hint"));
  CHECK_EQ(warnings("##SBATCH -c 2\n# SBATCH -c 2\n#SBATCH --wait-all-nodes=1"), "");
  CHECK_EQ(warnings("cat >next.sh <<'END'\n#SBATCH -c 2\nEND"), "");
}

TEST_CASE("a script saved on Windows reads as a clean one") {
  const BatchScript script = read_batch_script("\xEF\xBB\xBF#!/bin/sh\r\n#SBATCH -J a\r\ntrue\r\n", "s").value();
  CHECK_EQ(script.text, "#!/bin/sh\n#SBATCH -J a\ntrue\n");
  CHECK_EQ(script.options.at(0).option.values.at(0), "a");
  CHECK_EQ(script.warnings.size(), 1);
  CHECK_EQ(read_batch_script("#!/bin/sh\r#SBATCH -J a\rtrue\r", "s").value().text, script.text);
}

TEST_CASE("--export chooses variables") {
  const auto chosen = [](const char* list) {
    return join(exported_variables(list, {"A=1", "B=2", "SLURM_X=3"}).value(), " ");
  };
  CHECK_EQ(chosen("ALL,A=9"), "B=2 SLURM_X=3 A=9");
  CHECK_EQ(chosen("B,C='x,y'"), "B=2 SLURM_X=3 C=x,y");
  CHECK_EQ(chosen("NONE"), "SLURM_X=3");
  Variables within_a_job = {"SLURM_JOB_ID=4", "SLURM_NTASKS=8", "SLURM_ARRAY_TASK_ID=1", "SLURM_TIME_FORMAT=%s"};
  drop_job_variables(within_a_job);
  CHECK_EQ(join(within_a_job), "SLURM_TIME_FORMAT=%s");
}

TEST_CASE("scontrol update edits what sbatch sets") {
  const JobRow job{.ad = std::make_shared<classad::Ad>(classad::Ad::parse("[TimeLimit = 600; NumTasks = 2]").value()),
                   .procs = {{0, 1, 1}}};
  const auto edits = [&](const char* word) { return job_edits(job, {parse_assignment(word).value()}).value(); };
  CHECK_EQ(edits("TimeLimit+=5").at("TimeLimit"), "900");
  CHECK_EQ(edits("time=-5").at("TimeLimit"), "300");
  CHECK_EQ(edits("TimeLimit=UNLIMITED").at("TimeLimit"), "undefined");
  CHECK_EQ(edits("Dependency=").at("Dependency"), "undefined");
  CHECK_EQ(edits("CPUsPerTask=3").at("RequestCpus"), "6");
  CHECK_EQ(edits("MinMemoryNode=2G").at("MemoryPerCpu"), "undefined");
  CHECK(mentions(job_edits(job, {{"TimeLimt", "5"}}).error().message, "did you mean TimeLimit"));
}

TEST_CASE("scontrol update lets a job that overcommits have fewer CPUs than tasks") {
  const auto cpus_after = [](const classad::Ad& ad, const char* word) {
    const JobRow job{.ad = std::make_shared<classad::Ad>(ad), .procs = {{0, 1, 1}}};
    const Result<AdText> edits = job_edits(job, {parse_assignment(word).value()});
    return edits ? edits->at("RequestCpus") : edits.error().message;
  };
  classad::Ad job = request_from("#SBATCH -n 8 --mincpus 8 --overcommit").value().ad;
  CHECK_EQ(cpus_after(job, "NumCPUs=2"), "2");
  CHECK_EQ(cpus_after(job, "NumTasks=16"), "1");
  job.erase(attr::kOvercommit);
  CHECK(mentions(cpus_after(job, "NumCPUs=2"), "lower NumTasks first"));
  // As release 0.1.0 stored it.
  job.set(attr::kRequestCpus, 1);
  CHECK_EQ(cpus_after(job, "NumCPUs=2"), "2");
}

TEST_CASE("Slurm's phrase follows from a refusal's cause, and never from its words") {
  CHECK_EQ(refusal_in_slurm_words({.message = "no", .cause = RefusalCause::invalid_qos}),
           "Invalid qos specification: no");
  CHECK_EQ(refusal_in_slurm_words({.message = "there is no QoS"}), "there is no QoS");
  CHECK_EQ(refusal_in_slurm_words({.message = "no", .code = "ERR_INVALID_ARRAY"}),
           "Invalid job array specification: no");
  CHECK_EQ(
      refusal_in_slurm_words({.message = "no", .code = "ERR_NO_SUITABLE_NODE", .cause = RefusalCause::unknown_machine}),
      "Invalid node name specified: no");
}

}  // namespace
}  // namespace allot::tools::slurm
