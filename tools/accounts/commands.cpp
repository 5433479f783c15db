#include "tools/accounts/commands.h"

#include "tools/accounts/manage.h"
#include "tools/accounts/sacctmgr.h"

namespace allot::tools {
namespace {

constexpr Option kStoreJson{"json", 'J', Takes::nothing, "", "print JSON"};
constexpr Option kStoreDryRun{"dry-run", 0, Takes::nothing, "", "check it, and change nothing"};
constexpr Option kPartitionLimits{"partition-limit", 'P', Takes::nothing, "", "also show each partition's limits"};

constexpr std::string_view kStoreFieldNotes =
    "qos       Description Priority Flags=DenyOnLimit|None MaxTimeLimitPerJob\n"
    "          for each user: MaxJobsPerUser MaxSubmitJobsPerUser MaxCpusPerUser MaxTresPerUser\n"
    "          for each account: MaxJobsPerAccount MaxSubmitJobsPerAccount MaxTresPerAccount\n"
    "          for the whole QoS: MaxJobs MaxSubmitJobs MaxTres MaxWall\n"
    "account   Description Parent AllowedPartition DefaultPartition QosList DefaultQos Fairshare\n"
    "user      Account DefaultAccount AllowedPartition QosList DefaultQos Coordinator AdminLevel\n"
    "          both, where Partition=P: MaxJobs MaxSubmitJobs MaxTres MaxTresPerJob MaxWall MaxWallPerJob\n"
    "pool      Weight Name\n"
    "template  Pool MinPriority MaxPriority DefaultPriority Users Groups Nodes Features CopyFrom\n\n"
    "A bare time is in seconds. Resources are written cpu:4,mem:8G,gres/gpu:a100:2, and `unlimited` clears a limit.\n"
    "Lists take += and -=. A command with one bad part changes nothing.";

std::vector<Command> own_store_commands() {
  return {
      {.name = "add",
       .summary = "add a QoS, account, user, resource pool or job template",
       .usage = "qos|account|user|pool|template NAME[,NAME...] [FIELD=VALUE...]",
       .options = {kStoreDryRun, kStoreJson},
       .notes = kStoreFieldNotes,
       .examples = "allot add qos short MaxTimeLimitPerJob=1:00:00 MaxTresPerUser=gres/gpu:4\n"
                   "allot add account lab QosList=normal,short\nallot add user alice Account=lab",
       .run = [](const Arguments& arguments) { return run_cacctmgr(arguments, "add"); },
       .heading = Heading::accounts},
      {.name = "modify",
       .summary = "change a QoS, account, user, resource pool or job template",
       .usage = "qos|account|user|pool|template where Name=NAME [Account=A] [Partition=P] set FIELD=VALUE...",
       .options = {kStoreDryRun, kStoreJson},
       .notes = kStoreFieldNotes,
       .examples = "allot modify qos where Name=short set MaxJobsPerUser=10\n"
                   "allot modify account where Name=lab Partition=gpu set MaxTres=gres/gpu:8\n"
                   "allot modify user alice set QosList+=high",
       .run = [](const Arguments& arguments) { return run_cacctmgr(arguments, "modify"); },
       .heading = Heading::accounts},
      {.name = "show",
       .summary = "list QoS, accounts, users, resource pools or job templates, or who changed them",
       .usage = "qos|account|user|pool|template|changes [NAME...] [format=COLUMN,...]",
       .options = {kPartitionLimits, kStoreJson},
       .examples = "allot show qos format=name,MaxJobsPerUser\nallot show account lab -P\nallot show changes",
       .run = [](const Arguments& arguments) { return run_cacctmgr(arguments, "show"); },
       .heading = Heading::accounts},
      {.name = "delete",
       .summary = "delete a QoS, account, user, resource pool or job template that is not in use",
       .usage = "qos|account|pool|template NAME\nuser NAME [Account=A]",
       .options = {kStoreDryRun, kStoreJson},
       .examples = "allot delete qos short\nallot delete user alice Account=lab",
       .run = [](const Arguments& arguments) { return run_cacctmgr(arguments, "delete"); },
       .heading = Heading::accounts},
      {.name = "block",
       .summary = "stop an account or a user from submitting and starting jobs",
       .usage = "account NAME\nuser NAME [Account=A]",
       .options = {kStoreDryRun, kStoreJson},
       .notes = "Jobs that are running carry on. Those that wait stay in the queue.",
       .examples = "allot block user alice",
       .run = [](const Arguments& arguments) { return run_cacctmgr(arguments, "block"); },
       .heading = Heading::accounts},
      {.name = "unblock",
       .summary = "lift a block",
       .usage = "account NAME\nuser NAME [Account=A]",
       .options = {kStoreDryRun, kStoreJson},
       .examples = "allot unblock user alice",
       .run = [](const Arguments& arguments) { return run_cacctmgr(arguments, "unblock"); },
       .heading = Heading::accounts},
      {.name = "export",
       .summary = "print the accounts, QoS, pools and templates as a script",
       .notes = "Reservations and past use are left out.",
       .examples = "allot export >policy.allot",
       .run = run_store_export,
       .heading = Heading::accounts},
      {.name = "import",
       .summary = "apply a script of account commands, all or nothing",
       .usage = "[options] [FILE]",
       .options = {{"replace", 0, Takes::nothing, "", "start from an empty store"},
                   {"sacctmgr", 0, Takes::nothing, "", "lines that name no program are sacctmgr's, not allot's"},
                   kStoreDryRun},
       .notes = "Each line is an allot, cacctmgr, sacctmgr or cluscfg command. A script that has the line\n"
                "`# allot: whole store`, as those from `allot export` do, replaces the store. Any other adds to it.\n"
                "The file may also be one that `sacctmgr dump` wrote.",
       .examples = "allot import --dry-run policy.allot\nallot import policy.allot",
       .run = run_store_import,
       .heading = Heading::accounts},
  };
}

std::vector<Command> borrowed_store_commands() {
  return {
      {.name = "cacctmgr",
       .borrowed = true,
       .summary = "manage accounts, users and QoS, in CraneSched's words",
       .usage = "add qos|account|user NAME [FIELD=VALUE...]\n"
                "modify qos|account|user where Name=NAME [Account=A] [Partition=P] set FIELD=VALUE...\n"
                "show qos|account|user|changes [NAME...] [format=COLUMN,...]\n"
                "delete|block|unblock qos|account|user NAME [Account=A]",
       .options = {kPartitionLimits, kStoreJson, kStoreDryRun},
       .notes = kStoreFieldNotes,
       .examples = "cacctmgr add qos high Priority=5000 MaxJobsPerUser=20\n"
                   "cacctmgr modify account where Name=lab Partition=GPU set MaxJobs=20\ncacctmgr show account lab -P",
       .run = [](const Arguments& arguments) { return run_cacctmgr(arguments); }},
      sacctmgr_command(),
      {.name = "cluscfg",
       .borrowed = true,
       .summary = "set how resource pools are scheduled, in HPC Pack's words",
       .usage = "setparams [EnablePools=true|false] [SchedulingMode=Queued|Balanced] "
                "[PreemptionType=Graceful|Immediate]\nlistparams",
       .syntax = Syntax::words,
       .examples = "cluscfg setparams enablepools=true\ncluscfg listparams",
       .run = run_cluscfg,
       .other_spellings = "Cluscfg ClusCfg"},
      {.name = "Set-HpcClusterProperty",
       .borrowed = true,
       .summary = "the same as `cluscfg setparams`, in the words of HPC Pack's PowerShell",
       .usage = "[-EnablePools true|false] [-SchedulingMode Queued|Balanced] [-PreemptionType Graceful|Immediate]",
       .syntax = Syntax::words,
       .notes = "A Unix shell drops $true and $false unless they are in single quotes. -EnablePools alone means true.",
       .examples = "Set-HpcClusterProperty -EnablePools '$true' -SchedulingMode Balanced",
       .run = run_set_cluster_property,
       .other_spellings = "Set-hpcclusterproperty set-hpcclusterproperty"},
  };
}

}  // namespace

std::vector<Command> account_commands() {
  std::vector<Command> commands = own_store_commands();
  for (Command& command : borrowed_store_commands()) commands.push_back(std::move(command));
  return commands;
}

}  // namespace allot::tools
