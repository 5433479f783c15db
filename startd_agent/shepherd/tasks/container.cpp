#include "startd_agent/shepherd/tasks/container.h"

#include <sys/stat.h>

#include "schema/jobs/job_variables.h"
#include "schema/posix/files.h"
#include "schema/transfer/file_names.h"

namespace allot::agent {
namespace {

// Unlike --bind, --mount takes a path with a comma or a colon.
std::string mount_in_place(const std::string& path) {
  return fmt::format(R"(type=bind,"src={0}","dst={0}")", with_all_replaced(path, "\"", "\"\""));
}

// Where they may not, Apptainer cannot mount an image for them, and must be told to unpack it.
bool users_may_use_fuse() {
  struct stat facts {};
  return stat("/dev/fuse", &facts) == 0 && (facts.st_mode & S_IWOTH) != 0;
}

}  // namespace

void plan_container(ProcessPlan& plan, const Container& container, const Order& order, const Surroundings& surroundings,
                    std::vector<std::string> files) {
  const std::string& runtime = order.hooks.container_runtime;
  std::vector<std::string> words{runtime.empty() ? "apptainer" : runtime, "--quiet", "exec"};
  // One from conda-forge finds the programs that came with it only so.
  if (runtime.starts_with('/'))
    plan.variables.set("PATH",
                       fmt::format("{}:{}", plan.variables.get("PATH").value_or(""), posix::parent_folder(runtime)));
  if (!users_may_use_fuse()) plan.variables.set_if_absent("APPTAINER_UNSQUASH", "1");
  if (!visible_gpus(order, surroundings).empty() && order.gpu_runtime != GpuRuntime::unknown)
    words.emplace_back(order.gpu_runtime == GpuRuntime::rocm ? "--rocm" : "--nv");
  // The socket's folder, since a restarted agent makes a new socket.
  files.insert(files.begin(), {surroundings.scratch, posix::parent_folder(order.agent_socket)});
  if (plan.folder != surroundings.scratch && plan.folder.size() > 1) files.insert(files.begin(), plan.folder);
  for (const std::string& path : files) words.insert(words.end(), {"--mount", mount_in_place(path)});
  for (const std::string& mount : container.mounts) words.insert(words.end(), {"--bind", mount});
  const std::string& folder = container.folder.empty() ? plan.folder : container.folder;
  const bool in_scratch = container.transferred && order.launch.transfer && order.part == 0;
  words.insert(words.end(),
               {"--pwd", folder.empty() ? "/" : folder,
                in_scratch ? surroundings.scratch + "/" + transfer::last_name(container.image) : container.image});
  plan.words.insert(plan.words.begin(), words.begin(), words.end());
}

}  // namespace allot::agent
