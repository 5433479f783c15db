#include "startd_agent/pmix/pmix_host.h"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <span>

#include <pmix.h>
#include <pmix_server.h>
#include <unistd.h>

#include "schema/base/text.h"
#include "schema/jobs/step_layout.h"
#include "schema/posix/files.h"
#include "schema/posix/users.h"

namespace allot::agent {
namespace {

// The library's calls carry nothing of the caller's.
PmiProcess* g_process = nullptr;

PmiExchange& pmix_exchange() {
  return g_process->exchange();
}

std::string pmix_folder() {
  return fmt::format("{}/.{}", pmix_exchange().setup().folder, pmix_exchange().setup().name);
}

// Open MPI empties this one as it finalizes.
std::string session_folder() {
  return pmix_folder() + "/session";
}

// Open MPI names its shared memory after the host and a rank's number there, so two agents on one host must keep theirs
// apart. Empty where the machine is the host.
std::string shared_memory_folder() {
  const PmiSetup& setup = pmix_exchange().setup();
  const auto short_name = [](const std::string& name) { return name.substr(0, name.find('.')); };
  const bool is_host = short_name(posix::host_name()) == short_name(pmix_exchange().here().machine);
  return is_host || setup.place.shares.size() == 1 ? "" : fmt::format("/dev/shm/{}.{}", setup.name, setup.share);
}

Status pmix_checked(std::string_view call, pmix_status_t status) {
  if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED) return {};
  return fail("{}: {}", call, PMIx_Error_string(status));
}

class InfoList {
 public:
  InfoList() = default;
  InfoList(const InfoList&) = delete;
  ~InfoList() {
    PMIx_Data_array_destruct(&array_);
    PMIx_Info_list_release(list_);
  }

  void add(const char* key, const void* value, pmix_data_type_t type) { PMIx_Info_list_add(list_, key, value, type); }
  void text(const char* key, const std::string& value) { add(key, value.c_str(), PMIX_STRING); }
  void flag(const char* key) { number<bool>(key, true, PMIX_BOOL); }
  template <class Number = uint32_t>
  void number(const char* key, int64_t value, pmix_data_type_t type = PMIX_UINT32) {
    const auto narrow = static_cast<Number>(value);
    add(key, &narrow, type);
  }
  // Call it once.
  pmix_data_array_t* finish() {
    PMIx_Info_list_convert(list_, &array_);
    return &array_;
  }

 private:
  void* list_ = PMIx_Info_list_start();
  pmix_data_array_t array_{};
};

pmix_proc_t process_named(pmix_rank_t rank) {
  pmix_proc_t process{.rank = rank};
  pmix_exchange().setup().name.copy(process.nspace, PMIX_MAX_NSLEN);
  return process;
}

int local_task_of(const pmix_proc_t& process) {
  const std::vector<int> ranks = ranks_of(pmix_exchange().here());
  return static_cast<int>(std::ranges::find(ranks, static_cast<int>(process.rank)) - ranks.begin());
}

bool is_our_rank(const pmix_proc_t& process) {
  return pmix_exchange().setup().name == process.nspace && process.rank < pmix_exchange().shares_by_rank().size();
}

PmiExchange::Delivery delivery_to(pmix_modex_cbfunc_t callback, void* context) {
  return [callback, context](std::string data) {
    const auto* kept = new std::string(std::move(data));
    callback(
        PMIX_SUCCESS, kept->data(), kept->size(), context, [](void* own) { delete static_cast<std::string*>(own); },
        const_cast<std::string*>(kept));
  };
}

pmix_status_t on_pmix_connected(const pmix_proc_t* process, void*, pmix_op_cbfunc_t, void*) {
  const auto held = g_process->lock();
  pmix_exchange().tell_shepherd({.joined = local_task_of(*process)});
  return PMIX_OPERATION_SUCCEEDED;
}

pmix_status_t on_pmix_finalized(const pmix_proc_t* process, void*, pmix_op_cbfunc_t, void*) {
  const auto held = g_process->lock();
  pmix_exchange().tell_shepherd({.finalized = local_task_of(*process)});
  return PMIX_OPERATION_SUCCEEDED;
}

pmix_status_t on_pmix_abort(const pmix_proc_t* process, void*, int status, const char*, pmix_proc_t*, size_t,
                            pmix_op_cbfunc_t callback, void* context) {
  const auto held = g_process->lock();
  pmix_exchange().abort(static_cast<int>(process->rank), status);
  if (callback != nullptr) callback(PMIX_SUCCESS, context);
  return PMIX_SUCCESS;
}

pmix_status_t on_pmix_fence(const pmix_proc_t* processes, size_t count, const pmix_info_t*, size_t, char* data,
                            size_t size, pmix_modex_cbfunc_t callback, void* context) {
  const auto held = g_process->lock();
  std::set<pmix_rank_t> ranks;
  std::set<int> shares;
  for (const pmix_proc_t& process : std::span(processes, count)) {
    if (process.rank != PMIX_RANK_WILDCARD && !is_our_rank(process)) return PMIX_ERR_BAD_PARAM;
    ranks.insert(process.rank);
    if (is_our_rank(process)) shares.insert(pmix_exchange().shares_by_rank()[process.rank]);
  }
  if (ranks.empty() || ranks.contains(PMIX_RANK_WILDCARD)) shares = pmix_exchange().all_shares();
  std::string name = "pmix";
  for (const pmix_rank_t rank : ranks) name += fmt::format(" {}", rank);
  pmix_exchange().fence(name, shares, size > 0 ? std::string(data, size) : "", delivery_to(callback, context));
  return PMIX_SUCCESS;
}

pmix_status_t on_pmix_question(const pmix_proc_t* process, const pmix_info_t*, size_t, pmix_modex_cbfunc_t callback,
                               void* context) {
  const auto held = g_process->lock();
  if (!is_our_rank(*process) || local_task_of(*process) < pmix_exchange().here().tasks) return PMIX_ERR_NOT_FOUND;
  pmix_exchange().ask(static_cast<int>(process->rank), delivery_to(callback, context));
  return PMIX_SUCCESS;
}

// Open MPI asks to have its files removed. They are in the job's scratch folder, which is cleared anyway.
pmix_status_t on_pmix_job_control(const pmix_proc_t*, const pmix_proc_t*, size_t, const pmix_info_t*, size_t,
                                  pmix_info_cbfunc_t, void*) {
  return PMIX_ERR_NOT_SUPPORTED;
}

void publish_rank(int rank, PmiExchange::Delivery delivery) {
  const auto answer = [](pmix_status_t status, char* data, size_t size, void* context) {
    const std::unique_ptr<PmiExchange::Delivery> deliver(static_cast<PmiExchange::Delivery*>(context));
    const auto held = g_process->lock();
    (*deliver)(status == PMIX_SUCCESS && size > 0 ? std::string(data, size) : "");
  };
  const pmix_proc_t process = process_named(rank);
  auto* context = new PmiExchange::Delivery(std::move(delivery));
  const pmix_status_t status = PMIx_server_dmodex_request(&process, answer, context);
  if (status != PMIX_SUCCESS) answer(status, nullptr, 0, context);
}

Status start_pmix_server() {
  static pmix_server_module_t calls{};
  calls.client_connected = on_pmix_connected;
  calls.client_finalized = on_pmix_finalized;
  calls.abort = on_pmix_abort;
  calls.fence_nb = on_pmix_fence;
  calls.direct_modex = on_pmix_question;
  calls.job_control = on_pmix_job_control;
  // The stores in shared memory work only with a client of nearly the same version, which a container's may not be.
  setenv("PMIX_MCA_gds", "hash", 0);
  // These open every GPU and display, or read large files, for names that no rank needs. Linux lists the devices
  // anyway.
  setenv("HWLOC_PLUGINS_BLACKLIST",
         "hwloc_pci,hwloc_gl,hwloc_opencl,hwloc_cuda,hwloc_nvml,hwloc_rsmi,hwloc_levelzero,hwloc_xml_libxml", 0);
  InfoList settings;
  settings.text(PMIX_SERVER_TMPDIR, pmix_folder());
  settings.text(PMIX_SYSTEM_TMPDIR, pmix_folder());
  settings.text(PMIX_HOSTNAME, pmix_exchange().here().machine);
  settings.flag(PMIX_HOSTNAME_KEEP_FQDN);
  // Otherwise every rank explores the hardware for itself.
  settings.flag(PMIX_SERVER_SHARE_TOPOLOGY);
  const pmix_data_array_t* array = settings.finish();
  return pmix_checked("PMIx_server_init",
                      PMIx_server_init(&calls, static_cast<pmix_info_t*>(array->array), array->size));
}

std::string rank_list(const StepShare& share) {
  std::vector<std::string> ranks;
  for (const int rank : ranks_of(share)) ranks.push_back(std::to_string(rank));
  return join(ranks);
}

Status add_maps(InfoList& job, const StepPlace& place) {
  std::vector<std::string> machines, ranks;
  for (const StepShare& share : place.shares) {
    machines.push_back(share.machine);
    ranks.push_back(rank_list(share));
  }
  const auto add = [&](const char* key, auto generate, const std::string& list) {
    char* packed = nullptr;
    Status made = pmix_checked(key, generate(list.c_str(), &packed));
    if (made) job.add(key, packed, PMIX_REGEX);
    std::free(packed);
    return made;
  };
  ALLOT_TRY(add(PMIX_NODE_MAP, PMIx_generate_regex, join(machines)));
  return add(PMIX_PROC_MAP, PMIx_generate_ppn, join(ranks, ";"));
}

void add_ranks(InfoList& job, const StepPlace& place) {
  for (int machine = 0; machine < std::ssize(place.shares); ++machine) {
    const StepShare& share = place.shares[machine];
    for (int task = 0; task < share.tasks; ++task) {
      InfoList rank;
      for (const char* key : {PMIX_RANK, PMIX_GLOBAL_RANK, PMIX_APP_RANK})
        rank.number(key, rank_of(share, task), PMIX_PROC_RANK);
      for (const char* key : {PMIX_LOCAL_RANK, PMIX_NODE_RANK}) rank.number<uint16_t>(key, task, PMIX_UINT16);
      rank.number(PMIX_APPNUM, 0);
      rank.number(PMIX_NODEID, machine);
      rank.text(PMIX_HOSTNAME, share.machine);
      job.add(PMIX_PROC_DATA, rank.finish(), PMIX_DATA_ARRAY);
    }
  }
}

Status register_step() {
  const PmiSetup& setup = pmix_exchange().setup();
  const StepShare& here = pmix_exchange().here();
  InfoList job;
  job.text(PMIX_JOBID, setup.name);
  for (const char* key : {PMIX_UNIV_SIZE, PMIX_JOB_SIZE, PMIX_MAX_PROCS}) job.number(key, count_tasks(setup.place));
  for (const char* key : {PMIX_LOCAL_SIZE, PMIX_NODE_SIZE}) job.number(key, here.tasks);
  job.number(PMIX_JOB_NUM_APPS, 1);
  job.number(PMIX_NUM_NODES, std::ssize(setup.place.shares));
  job.text(PMIX_LOCAL_PEERS, rank_list(here));
  job.number(PMIX_LOCALLDR, rank_of(here, 0), PMIX_PROC_RANK);
  for (const char* key : {PMIX_TMPDIR, PMIX_NSDIR}) job.text(key, session_folder());
  job.flag(PMIX_TDIR_RMCLEAN);
  ALLOT_TRY(add_maps(job, setup.place));
  add_ranks(job, setup.place);
  const pmix_data_array_t* array = job.finish();
  return pmix_checked(
      "PMIx_server_register_nspace",
      PMIx_server_register_nspace(process_named(0).nspace, here.tasks, static_cast<pmix_info_t*>(array->array),
                                  array->size, nullptr, nullptr));
}

}  // namespace

Status start_pmix_host(PmiProcess& process) {
  g_process = &process;
  pmix_exchange().set_publisher(publish_rank);
  ALLOT_TRY(posix::make_folders(pmix_folder(), 0700));
  ALLOT_TRY(posix::make_folders(session_folder(), 0700));
  ALLOT_TRY(start_pmix_server());
  ALLOT_TRY(register_step());
  for (const int rank : ranks_of(pmix_exchange().here())) {
    const pmix_proc_t client = process_named(rank);
    ALLOT_TRY(pmix_checked("PMIx_server_register_client",
                           PMIx_server_register_client(&client, getuid(), getgid(), nullptr, nullptr, nullptr)));
  }
  return {};
}

Result<std::vector<std::string>> pmix_variables(int task) {
  const pmix_proc_t client = process_named(rank_of(pmix_exchange().here(), task));
  char** entries = nullptr;
  ALLOT_TRY(pmix_checked("PMIx_server_setup_fork", PMIx_server_setup_fork(&client, &entries)));
  std::vector<std::string> variables;
  for (char** entry = entries; *entry != nullptr; ++entry) {
    variables.emplace_back(*entry);
    std::free(*entry);
  }
  std::free(entries);
  const std::string folder = shared_memory_folder();
  if (folder.empty() || !posix::make_folders(folder, 0700)) return variables;
  for (const char* name : {"OMPI_MCA_btl_vader_backing_directory", "OMPI_MCA_btl_sm_backing_directory"}) {
    if (std::getenv(name) == nullptr) variables.push_back(fmt::format("{}={}", name, folder));
  }
  return variables;
}

void stop_pmix_host() {
  if (const std::string folder = shared_memory_folder(); !folder.empty()) (void)posix::remove_tree(folder);
  PMIx_server_finalize();
  (void)posix::remove_tree(pmix_folder());
}

}  // namespace allot::agent
