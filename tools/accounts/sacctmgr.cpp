#include "tools/accounts/sacctmgr.h"

#include <cstdio>

#include "config/accounts/words.h"
#include "schema/base/text.h"
#include "schema/posix/files.h"
#include "schema/proto/pool_calls.h"
#include "tools/accounts/manage.h"
#include "tools/slurm/conventions.h"
#include "tools/slurm/input_lines.h"

namespace allot::tools {
namespace {

struct FileWords {
  std::string file;
  LoadOptions options;
};

// A bare word is the cluster to dump, and the file to load.
Result<FileWords> read_file_words(const std::vector<std::string>& words, bool loads) {
  FileWords given;
  for (size_t i = 1; i < words.size(); ++i) {
    Result<config::Word> word = config::parse_word(words[i]);
    if (!word && loads && iequals(words[i], "clean")) {
      given.options.clean = true;
      continue;
    }
    if (!word)
      word = config::Word{.field = loads || !given.options.cluster.empty() ? "file" : "cluster", .value = words[i]};
    const bool names_file = slurm::abbreviates(word->field, "file", 1);
    std::string& value = names_file ? given.file : given.options.cluster;
    if ((!names_file && !slurm::abbreviates(word->field, "cluster", 3)) || !value.empty())
      return fail("'{}' has no place here: give file=FILE and cluster=NAME, once each", words[i]);
    value = word->value;
  }
  return given;
}

Result<int> dump_store(const std::vector<std::string>& words) {
  ALLOT_ASSIGN(FileWords given, read_file_words(words, false));
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(const Policy policy, fetch_store_policy(client));
  const std::string& cluster = policy.settings.cluster_name;
  if (!iequals(given.options.cluster, cluster)) return fail("name this cluster: sacctmgr dump {} file=FILE", cluster);
  if (given.file.empty()) fmt::print(" No filename given, using {}.\n", given.file = fmt::format("./{}.cfg", cluster));
  std::vector<std::string> warnings;
  const std::string text = dump_text(policy, warnings);
  // Not by a rename: programs give /dev/stdout, or a temporary file that they hold open.
  std::FILE* file = std::fopen(given.file.c_str(), "we");
  if (file == nullptr) return system_failure(given.file);
  const bool written = std::fwrite(text.data(), 1, text.size(), file) == text.size();
  if (std::fclose(file) != 0 || !written) return system_failure(given.file);
  for (const std::string& warning : warnings) warn(warning);
  return 0;
}

Result<int> load_store(const std::vector<std::string>& words, const Arguments& arguments) {
  ALLOT_ASSIGN(const FileWords given, read_file_words(words, true));
  if (given.file.empty()) return fail("name the file to load, with file=FILE");
  ALLOT_ASSIGN(const std::string text, posix::read_file(given.file));
  ALLOT_ASSIGN(EditAccounts request, edits_of_dump(text, given.file, given.options));
  ALLOT_TRY(
      confirm_edits(request, given.options.clean ? "every account and user, and keeps" : "the records of", arguments));
  request.dry_run = arguments.has("dry-run");
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_TRY(client.call<AccountsEdited>(request));
  if (!arguments.has("quiet")) fmt::print("{} {}.\n", request.dry_run ? "Would have loaded" : "Loaded", given.file);
  return 0;
}

Result<int> ping_store() {
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_TRY(client.call<ChangeList>(ListChanges{.limit = 1}));
  fmt::print("slurmdbd(primary) at negotiator is UP\n");
  return 0;
}

Result<int> run_sacctmgr_words(const std::vector<std::string>& words, const Arguments& arguments) {
  const auto is = [&](std::string_view verb, size_t shortest) { return slurm::abbreviates(words[0], verb, shortest); };
  if (is("dump", 3)) return dump_store(words);
  if (is("load", 2)) return load_store(words, arguments);
  if (is("ping", 4)) return ping_store();
  if (is("version", 4)) slurm::print_version();
  if (is("help", 2)) fmt::print("{}", help_text(sacctmgr_command()));
  if (is("version", 4) || is("help", 2)) return 0;
  if (is("archive", 3) || is("clear", 3) || is("reconfigure", 4) || is("rollup", 4) || is("shutdown", 4))
    return fail("`{}` is for slurmdbd, which a pool does not have", words[0]);
  ALLOT_ASSIGN(Statement statement, parse_statement(words, Dialect::slurm));
  statement.with_associations = statement.with_associations || arguments.has("associations");
  return run_statement(statement, arguments);
}

int run_sacctmgr_lines(Arguments arguments) {
  return slurm::run_input_lines("sacctmgr", [&](const std::vector<std::string>& words) -> Result<int> {
    if (!config::is_spelling("quiet|verbose", words[0])) return run_sacctmgr_words(words, arguments);
    std::erase_if(arguments.options, [](const GivenOption& given) { return given.name == "quiet"; });
    if (iequals(words[0], "quiet")) arguments.options.push_back({"quiet"});
    return 0;
  });
}

Result<int> run_sacctmgr(const Arguments& arguments) {
  if (arguments.has("yaml")) return fail("--yaml is not available: use --json");
  if (arguments.has("version")) return run_sacctmgr_words({"version"}, arguments);
  if (arguments.operands.empty()) return run_sacctmgr_lines(arguments);
  return run_sacctmgr_words(arguments.operands, arguments);
}

}  // namespace

Command sacctmgr_command() {
  return {
      .name = "sacctmgr",
      .borrowed = true,
      .summary = "manage accounts, users and QoS, in Slurm's words",
      .usage =
          "[options] add qos|account|user|coordinator NAME[,NAME...] [FIELD=VALUE...]\n"
          "[options] modify qos|account|user|cluster NAME [where FIELD=VALUE...] set FIELD=VALUE...\n"
          "[options] show qos|account|user|assoc|tres|cluster|transactions [WithAssoc] [format=COLUMN,...]\n"
          "[options] delete qos|account|user|coordinator NAME [Account=A] [Partition=P]\n"
          "[options] dump CLUSTER [file=FILE]\n[options] load file=FILE [clean] [cluster=NAME]\n[options] <COMMANDS",
      .options = {{"immediate", 'i', Takes::nothing, "", "do not ask first, even at a terminal"},
                  {"noheader", 'n', Takes::nothing, "", "leave out the heading"},
                  {"parsable", 'p', Takes::nothing, "", "end each field with |"},
                  {"parsable2", 'P', Takes::nothing, "", "put | between the fields"},
                  {"associations", 's', Takes::nothing, "", "the same as WithAssoc"},
                  {"quiet", 'Q', Takes::nothing, "", "print only errors and warnings"},
                  {"json", 0, Takes::nothing, "", "print JSON"},
                  {"version", 'V', Takes::nothing, "", "print the release of Slurm that is followed"},
                  {"dry-run", 0, Takes::nothing, "", "check it, and change nothing"},
                  {"readonly", 'r', Takes::nothing, "", "refuse any change"},
                  {"verbose", 'v'},
                  {"yaml", 0, Takes::optional_value}},
      .notes = "A bare time is in minutes. Resources are written cpu=4,mem=8G,gres/gpu:a100=2, and -1 clears a limit.",
      .examples =
          "sacctmgr -i add account lab GrpTRES=cpu=500\nsacctmgr -i add user alice,bob account=lab MaxJobs=10\n"
          "sacctmgr -nP show assoc format=account,user,grptres,maxjobs",
      .run = run_sacctmgr};
}

}  // namespace allot::tools
