#include "tests/unit/policy/random_policy.h"

#include "schema/base/text.h"

namespace allot::testing {

std::string RandomPolicy::one_of(std::string_view words) {
  const std::vector<std::string> all = split_list(words, " ");
  return all.at(between(0, static_cast<int>(all.size()) - 1));
}

Site RandomPolicy::site() {
  return Site(
      configuration(),
      "add qos a,b,house\nadd account top QosList=a,b\nadd account left,right Parent=top\nadd account leaf "
      "Parent=left\n"
      "add user u1,u2 Account=leaf\nadd user u2,u3 Account=right\nsacctmgr add user u1 Account=leaf Partition=p2");
}

// Braced lists are evaluated in order, which the arguments of a call are not, so a seed means the same to any compiler.
std::string RandomPolicy::configuration() {
  return join(
      {"NodeName=n1 CPUs=16 RealMemory=16G Gres=gpu:a100:2,gpu:k80:2",
       "NodeName=n2 CoresPerSocket=8 ThreadsPerCore=2 RealMemory=16G Gres=gpu:a100:4",
       "PartitionName=p1 Nodes=ALL Default=YES",
       "PartitionName=p2 Nodes=n2 QOS=house " + one_of("Hidden=NO DefCpuPerGPU=3 DefMemPerGPU=1G"),
       one_of("DefCpuPerGPU=0 DefCpuPerGPU=2 DefMemPerGPU=700"), "SelectTypeParameters=" + one_of("CR_CPU CR_Core"),
       "SLOT_WEIGHT = " + one_of("Cpus Cpus+2*GPUs max({Cpus,Memory/1024})"), "BURST_BUFFER_SIZE = " + one_of("3G 8G"),
       "MAX_JOBS_PER_OWNER = " + one_of("unlimited 25"), "VCS_LIMIT = " + one_of("1 2.5 4"),
       "QOS_COVERS = " + one_of("same-name nothing"), "EARMARK_AFTER = " + one_of("0 600"),
       "LimitName=named Per=user Qos=a AlsoCounts=b Max=" + one_of("cpu:6 cpu:50% jobs:3 gres/gpu:2")},
      "\n");
}

std::string RandomPolicy::resource_limit() {
  return one_of(
      "cpu=4 cpu=9 cpu=-1 mem=4G gres/gpu=3 gres/gpu:a100=1 node=3 billing=8 license/vcs=2 "
      "bb/generic=2G cpu=12,gres/gpu=2");
}

std::string RandomPolicy::limit_word(std::string_view counts, std::string_view resources, std::string_view times) {
  const int kind = between(0, 4);
  if (kind < 2) return join({one_of(counts), one_of("1 2 3 6 20 -1")}, "=");
  if (kind < 4) return join({one_of(resources), resource_limit()}, "=");
  return join({one_of(times), one_of("1:00:00 3:00:00 -1")}, "=");
}

std::string RandomPolicy::command() {
  const std::string qos = "modify qos " + one_of("a b house");
  const std::string member =
      between(0, 1) == 0 ? "modify account " + one_of("top left right leaf") : "modify user " + one_of("u1 u2 u3");
  switch (between(0, 9)) {
    case 0:
    case 1:
      return qos + " set " +
             limit_word("MaxJobs MaxJobsPerUser MaxJobsPerAccount MaxSubmitJobs MaxCpusPerUser",
                        "MaxTres MaxTresPerUser MaxTresPerAccount", "MaxWall MaxTimeLimitPerJob");
    case 2:
      return "sacctmgr " + qos + " set " +
             limit_word("GrpJobs MaxJobs MaxJobsPA MaxJobsAccrue", "GrpTRES MaxTRES MaxTRESPU MaxTRESPA MaxTRESPerNode",
                        "GrpWall MaxWall");
    case 3:
    case 4:
      return join({member, "Partition=" + one_of("p1 p2"), "set",
                   limit_word("MaxJobs MaxSubmitJobs", "MaxTres MaxTresPerJob", "MaxWall MaxWallPerJob")},
                  " ");
    case 5:
    case 6:
      return "sacctmgr " + member + " set " +
             limit_word("GrpJobs MaxJobs MaxSubmitJobs", "GrpTRES MaxTRES", "GrpWall MaxWall");
    case 7:
      return "sacctmgr " + member + " set " +
             one_of(
                 "GrpTRESMins=cpu=900 GrpTRESMins=energy=3000 GrpTRESRunMins=cpu=300 "
                 "Fairshare=3 Fairshare=parent Priority=2 DefaultQos=b "
                 "QOS=b,a");
    case 8:
      return join({one_of("sacctmgr cacctmgr"), qos, "set",
                   one_of("Flags=OverPartQOS Flags+=DenyOnLimit Flags=None Priority=7 UsageFactor=0.5 "
                          "UsageFactor=2 GraceTime=5")},
                  " ");
    default:
      return join({"modify account", one_of("leaf right left"), "set",
                   one_of("Parent=top Parent=left Parent=right AllowedPartition-=p2 AllowedPartition+=p2")},
                  " ");
  }
}

Job RandomPolicy::job() {
  Job job{.user = one_of("u1 u2 u3"), .qos = one_of("a b"), .partition = one_of("p1 p1 p2")};
  if (job.user == "u2") job.account = one_of("leaf right");
  job.resources = join({one_of("cpu:1 cpu:2 cpu:4"), one_of("mem:512 mem:2G"),
                        one_of("gres/gpu:0 gres/gpu:0 gres/gpu:1 gres/gpu:1,gres/gpu:a100:1"),
                        one_of("license/vcs:0 license/vcs:0 license/vcs:0.5 license/vcs:1")});
  if (between(0, 5) > 0) job.time_limit = Seconds{600 * between(1, 6)};
  job.count = between(1, 4);
  job.default_cpus = between(0, 1) == 0;
  job.default_memory = between(0, 2) == 0;
  if (between(0, 4) == 0) job.memory_per_cpu = 300;
  if (between(0, 4) == 0) job.burst_buffer = 1024 * between(1, 2);
  job.watts = 50 * between(0, 3);
  return job;
}

}  // namespace allot::testing
