#include <algorithm>

#include <fcntl.h>

#include "schema/base/host_list.h"
#include "schema/posix/descriptor.h"
#include "schema/posix/process.h"
#include "schema/posix/users.h"
#include "schema/proto/head.h"
#include "schema/proto/pool_calls.h"
#include "tools/slurm/commands.h"
#include "tools/slurm/control/job_changes.h"
#include "tools/slurm/control/pool_changes.h"
#include "tools/slurm/control/records.h"
#include "tools/slurm/control/top_jobs.h"
#include "tools/slurm/input_lines.h"
#include "tools/slurm/job_names.h"
#include "tools/slurm/jobs/job_choice.h"
#include "tools/slurm/layout.h"
#include "tools/slurm/submit/option_values.h"

namespace allot::tools::slurm {
namespace {

using Words = std::vector<std::string>;

struct ShownThing {
  std::string_view name;
  size_t shortest = 1;
  Status (*show)(const ShowRequest&) = nullptr;
};

constexpr ShownThing kShownThings[] = {
    {"assoc_mgr", 2, show_associations},
    {"cache", 2, show_associations},
    {"configuration", 1, show_configuration},
    {"jobs", 1, show_jobs},
    {"jobid", 4, show_jobs},
    {"licenses", 1, show_licences},
    {"nodes", 1, show_nodes},
    {"nodename", 5, show_nodes},
    {"partitions", 1, show_partitions},
    {"partitionname", 10, show_partitions},
    {"reservations", 1, show_reservations},
    {"reservationname", 12, show_reservations},
    {"steps", 1, show_steps},
};

Words after_first(const Words& words) {
  return {words.begin() + 1, words.end()};
}

// These need no pool.
Status show_hosts(const std::string& form, const Words& words) {
  const std::optional<std::string> list = words.empty() ? posix::environment_value("SLURM_JOB_NODELIST") : join(words);
  if (!list) return fail("host list is empty");
  const bool from_file = list->find('/') != std::string::npos;
  ALLOT_ASSIGN(Words names, from_file ? parse_node_names(*list) : expand_host_list(*list));
  if (iequals(form, "hostlistsorted")) std::sort(names.begin(), names.end(), host_name_less);
  if (istarts_with(form, "hostl")) names = {compress_host_list(names)};
  for (const std::string& name : names) fmt::print("{}\n", name);
  return {};
}

Status control_show(const Arguments& arguments, const Words& words) {
  if (words.empty()) return fail("too few arguments for keyword: show");
  // `show job=7` is `show job 7`.
  const size_t mark = words[0].find('=');
  const std::string thing = words[0].substr(0, mark);
  Words rest = after_first(words);
  if (mark != std::string::npos) rest.insert(rest.begin(), words[0].substr(mark + 1));
  if (abbreviates(thing, "hostnames", 5) || abbreviates(thing, "hostlistsorted", 5)) return show_hosts(thing, rest);
  for (const ShownThing& row : kShownThings) {
    if (!abbreviates(thing, row.name, row.shortest)) continue;
    ALLOT_ASSIGN(Client client, Client::connect());
    if (arguments.has("json") && row.show != show_jobs && row.show != show_nodes && row.show != show_partitions)
      return fail("--json shows only jobs, nodes and partitions");
    return row.show({.client = client,
                     .words = rest,
                     .one_line = arguments.has("oneliner"),
                     .json = arguments.has("json"),
                     .details = arguments.has("details")});
  }
  return fail(
      "invalid entity: {}. There are job, step, node, partition, licenses, reservation, config, assoc_mgr, hostnames "
      "and hostlist",
      thing);
}

Status control_update(const Arguments& /*arguments*/, const Words& typed) {
  // `update job 7 ...` is `update JobId=7 ...`.
  Words words = typed;
  if (words.size() > 1 && words[0].find('=') == std::string::npos) {
    if (words[1].find('=') == std::string::npos) words[1] = words[0] + "=" + words[1];
    words.erase(words.begin());
  }
  std::vector<Assignment> given;
  for (const std::string& word : words) {
    ALLOT_ASSIGN(given.emplace_back(), parse_assignment(iequals(word, "Nice") ? "Nice=100" : word));
  }
  const auto names = [&](std::string_view key, size_t shortest) {
    return std::any_of(given.begin(), given.end(),
                       [&](const Assignment& word) { return abbreviates(word.key, key, shortest); });
  };
  ALLOT_ASSIGN(Client client, Client::connect());
  if (names("JobId", 3) || names("JobName", 4)) return update_jobs(client, given);
  if (names("ReservationName", 3)) return edit_reservation(client, EditVerb::modify, words);
  if (names("NodeName", 4)) return update_nodes(client, given);
  if (names("PartitionName", 4)) return update_partition(client, given);
  return fail("an update needs JobId=, NodeName=, PartitionName= or ReservationName=");
}

template <EditVerb Verb>
Status control_reservation(const Arguments& /*arguments*/, const Words& typed) {
  const auto is_reservation = [](const std::string& word) {
    return abbreviates(word.substr(0, word.find('=')), "ReservationName", 3) || iequals(word, "reservations");
  };
  if (std::none_of(typed.begin(), typed.end(), is_reservation))
    return fail("only a reservation is created or deleted here; nodes and partitions are in the configuration");
  Words words = typed[0].find('=') == std::string::npos ? after_first(typed) : typed;
  if (!words.empty() && words[0].find('=') == std::string::npos) words[0].insert(0, "ReservationName=");
  ALLOT_ASSIGN(Client client, Client::connect());
  return edit_reservation(client, Verb, words);
}

template <JobAction Action, bool AsUser = false>
Status control_jobs(const Arguments& /*arguments*/, const Words& words) {
  ALLOT_ASSIGN(Client client, Client::connect());
  return act_on_listed_jobs(client, {.action = Action, .as_user = AsUser}, words);
}

Status control_top(const Arguments& /*arguments*/, const Words& words) {
  ALLOT_ASSIGN(Client client, Client::connect());
  return put_jobs_on_top(client, words);
}

template <MachineAction Action>
Status control_reboot(const Arguments& /*arguments*/, const Words& words) {
  ALLOT_ASSIGN(Client client, Client::connect());
  return reboot_nodes(client, Action, words);
}

Status control_completing(const Arguments& /*arguments*/, const Words& /*words*/) {
  ALLOT_ASSIGN(Client client, Client::connect());
  JobChoice choice;
  choice.require_states({&job_states().front()});
  ALLOT_ASSIGN(const std::vector<JobRow> jobs, fetch_rows(client, choice, {.queued = true}));
  for (const JobRow& job : jobs) fmt::print("JobId={} Nodes(COMPLETING)={}\n", job.raw_id(), job.node_list());
  return {};
}

// A job's machines are ready as soon as it runs.
Status control_wait_job(const Arguments& /*arguments*/, const Words& words) {
  ALLOT_ASSIGN(const JobChoice choice, JobChoice::from({}, words));
  if (choice.named.size() != 1) return fail("wait_job takes the id of one job");
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(const std::vector<JobRow> jobs, fetch_rows(client, choice, {.queued = true}));
  if (std::ranges::none_of(jobs, &JobRow::running)) return fail("job {} is not running", words[0]);
  return {};
}

Status control_help(const Arguments& /*arguments*/, const Words& /*words*/) {
  Command command = scontrol_command();
  command.borrowed = true;
  write_out(help_text(command));
  return {};
}

Status control_reconfigure(const Arguments& /*arguments*/, const Words& /*words*/) {
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_TRY(client.call<Done>(Reconfigure{}));
  return {};
}

Status control_ping(const Arguments& /*arguments*/, const Words& /*words*/) {
  ALLOT_ASSIGN(Client client, Client::connect());
  const Result<PoolHealth> health = client.call<PoolHealth>(GetHealth{});
  const Result<HeadList> list = health ? client.call<HeadList>(ListHeads{}) : health.error();
  std::vector<HeadStatus> heads = list ? list->heads : std::vector<HeadStatus>();
  if (heads.empty()) fmt::print("Slurmctld(primary) at {} is {}\n", posix::host_name(), health ? "UP" : "DOWN");
  std::stable_partition(heads.begin(), heads.end(), [](const HeadStatus& head) { return head.active; });
  for (const HeadStatus& head : heads) {
    fmt::print("Slurmctld({}) at {} is {}\n", head.active ? "primary" : "backup", head.address,
               head.active || (head.negotiator_ready && head.queue_ready) ? "UP" : "DOWN");
  }
  if (!health) return health.error();
  return {};
}

Status control_version(const Arguments& /*arguments*/, const Words& /*words*/) {
  print_version();
  return {};
}

Status control_write(const Arguments& /*arguments*/, const Words& words) {
  if (words.size() < 2 || words.size() > 3 || !abbreviates(words[0], "batch_script", 5))
    return fail("write: the form is `write batch_script JOB [FILE]`");
  ALLOT_ASSIGN(const std::vector<NamedJob> named, parse_job_names({words[1]}));
  if (named.size() != 1) return fail("'{}' is not the id of one job", words[1]);
  ALLOT_ASSIGN(Client client, Client::connect());
  const ListJobs request{.filter = {.ids = {named[0].jobs}},
                         .queued = true,
                         .ended = true,
                         .attributes = {std::string(attr::kBatchScript)},
                         .limit = 1};
  ALLOT_ASSIGN(const std::vector<ListedJobs> jobs, list_jobs(client, request));
  if (jobs.empty()) return fail("Invalid job id specified");
  const std::optional<std::string> script = jobs[0].ad->get_string(attr::kBatchScript);
  if (!script) return fail("job {} has no script that you may read", words[1]);
  const std::string file = words.size() > 2 ? words[2] : fmt::format("slurm-{}.sh", words[1]);
  if (file == "-") {
    write_out(*script);
    return {};
  }
  ALLOT_ASSIGN(const posix::Descriptor output, posix::open_file(file, O_WRONLY | O_CREAT | O_TRUNC, 0666));
  ALLOT_TRY(posix::write_all(output.get(), *script));
  fmt::print("batch script for job {} written to {}\n", words[1], file);
  return {};
}

struct ControlVerb {
  std::string_view name;
  size_t shortest = 1;
  Status (*run)(const Arguments&, const Words&) = nullptr;
};

constexpr ControlVerb kControlVerbs[] = {
    {"cancel_reboot", 3, control_reboot<MachineAction::cancel_reboot>},
    {"completing", 2, control_completing},
    {"create", 2, control_reservation<EditVerb::add>},
    {"delete", 3, control_reservation<EditVerb::remove>},
    {"help", 2, control_help},
    {"hold", 4, control_jobs<JobAction::hold>},
    {"ping", 2, control_ping},
    {"reboot", 3, control_reboot<MachineAction::reboot>},
    {"reconfigure", 3, control_reconfigure},
    {"release", 3, control_jobs<JobAction::release>},
    {"requeue", 3, control_jobs<JobAction::requeue>},
    {"requeuehold", 8, control_jobs<JobAction::requeue_held>},
    {"show", 2, control_show},
    {"top", 3, control_top},
    {"uhold", 2, control_jobs<JobAction::hold, true>},
    {"update", 1, control_update},
    {"version", 4, control_version},
    {"wait_job", 2, control_wait_job},
    {"write", 2, control_write},
};

// Slurm's other keywords, and what takes their place.
constexpr std::pair<std::string_view, std::string_view> kMissingVerbs[] = {
    {"suspend resume", "a job cannot be suspended; `scontrol requeuehold` stops one, and `scancel -s STOP` pauses it"},
    {"setdebug setdebugflags schedloglevel fsdampeningfactor",
     "change the configuration, and run `scontrol reconfigure`"},
    {"shutdown takeover", "stop the daemons with `allot down` or the service manager"},
    {"listjobs liststeps listpids pidinfo", "`squeue -w NODE` lists a machine's jobs, and with -s their steps"},
    {"power", "machines are not switched on and off"},
    {"token", "the API has tokens of its own"},
    {"notify errnumstr getaddrs", "Allot has nothing like it"},
};

Result<int> run_scontrol_words(const Arguments& arguments, const Words& words) {
  for (const auto& [verbs, instead] : kMissingVerbs) {
    if (contains(split_list(verbs), to_lower(words[0]))) return fail("`{}` is not available: {}", words[0], instead);
  }
  Words known;
  for (const ControlVerb& verb : kControlVerbs) {
    known.emplace_back(verb.name);
    if (!abbreviates(words[0], verb.name, verb.shortest)) continue;
    ALLOT_TRY(verb.run(arguments, after_first(words)));
    return 0;
  }
  return fail("invalid keyword: {}. There are {}", words[0], join(known, ", "));
}

Result<int> run_scontrol(const Arguments& arguments) {
  if (arguments.has("uid")) return fail("--uid is not available: run the command as that user");
  if (!arguments.operands.empty()) return run_scontrol_words(arguments, arguments.operands);
  return run_input_lines("scontrol", [&](const Words& words) { return run_scontrol_words(arguments, words); });
}

}  // namespace

Command scontrol_command() {
  return {.name = "scontrol",
          .summary = "Show and change jobs, machines and reservations, as Slurm's scontrol does",
          .usage =
              "show job|step|node|partition|licenses|reservation|config [NAME]\n"
              "show assoc_mgr [users=LIST] [accounts=LIST] [qos=LIST] [flags=users,assoc,qos]\n"
              "show hostnames|hostlist|hostlistsorted [NODES]\n"
              "hold|uhold|release|requeue|requeuehold|top JOBS\n"
              "reboot [ASAP] [nextstate=RESUME|DOWN] [reason=TEXT] NODES|ALL\n"
              "cancel_reboot NODES\n"
              "update JobId=JOBS|NodeName=NODES|PartitionName=NAME|ReservationName=NAME KEY=VALUE...\n"
              "create reservation KEY=VALUE...\n"
              "delete ReservationName=NAME\n"
              "write batch_script JOB [FILE]\n"
              "reconfigure|ping|version",
          .options = with_json_options({{"all", 'a'},
                                        {"federation"},
                                        {"future", 'F'},
                                        {"hide"},
                                        {"sibling"},
                                        {"uid", 'u', Takes::value},
                                        {"verbose", 'v'},
                                        {"details", 'd', Takes::nothing, "", "show what a job holds of each machine"},
                                        {"local"},
                                        {"oneliner", 'o', Takes::nothing, "", "print each record on one line"},
                                        {"quiet", 'Q'}}),
          .examples =
              "scontrol update JobId=7 TimeLimit=2:00:00\n"
              "scontrol update NodeName=n[1-4] State=DRAIN Reason='new fans'\n"
              "scontrol create reservation StartTime=now Duration=120 Nodes=n1 Accounts=lab",
          .run = as_slurm<run_scontrol>};
}

}  // namespace allot::tools::slurm
