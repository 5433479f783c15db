#include "tools/pool/membership.h"

#include <csignal>
#include <cstdio>

#include <sys/stat.h>
#include <unistd.h>

#include "config/settings.h"
#include "schema/base/clock.h"
#include "schema/base/host_list.h"
#include "schema/base/text.h"
#include "schema/base/units.h"
#include "schema/pool/address.h"
#include "schema/posix/files.h"
#include "schema/posix/process.h"
#include "schema/proto/membership.h"
#include "tools/cli/table.h"
#include "tools/client/client.h"
#include "tools/pool/local_pool.h"
#include "tools/pool/processes.h"

namespace allot::tools {
namespace {

Result<CreateJoinToken> invitation_from(const Arguments& arguments) {
  if (arguments.operands.size() > 1) return fail("give one role: agent, login or submit");
  const std::string role = arguments.operands.empty() ? "agent" : arguments.operands[0];
  if (!joining_role(role)) return fail("'{}' is not a role: give agent, login or submit", role);
  CreateJoinToken request{{.role = *joining_role(role), .name = arguments.value("name").value_or("")}};
  const auto lifetime = parse_duration(arguments.value("valid-for").value_or("1h"), BareTime::seconds);
  if (!lifetime) return located("--valid-for", lifetime.error());
  request.lifetime = *lifetime;
  if (const auto uses = arguments.value("uses")) {
    request.invitation.uses = parse_integer(*uses);
    if (request.invitation.uses.value_or(0) < 1) return fail("--uses: '{}' is not a number above 0", *uses);
  }
  return request;
}

Result<int> run_invite(const Arguments& arguments) {
  ALLOT_ASSIGN(const CreateJoinToken request, invitation_from(arguments));
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(const auto issued, client.call<IssuedJoinToken>(request));
  if (!issued.reachable) {
    warn("the pool listens only on loopback; for other machines, run `allot up --listen ADDRESS` and invite again");
  }
  if (::isatty(STDOUT_FILENO) == 0) {
    fmt::print("{}\n", issued.token);
    return 0;
  }
  const std::string& name = request.invitation.name;
  fmt::print(
      "Until {}, this adds {} {} to the pool. Run it as root on that machine, and keep it secret:\n\n"
      "  allot join {}{}\n",
      format_timestamp(issued.expires), request.invitation.role == Role::agent ? "an" : "a",
      role_in_words(request.invitation.role), name.empty() ? "" : "--name " + name + " ",
      posix::shell_quoted(issued.token));
  return 0;
}

Result<JoinToken> token_from(const Arguments& arguments) {
  constexpr size_t kLongestTokenText = 4096;
  if (arguments.operands.size() != 1) return fail("give one token, as `allot invite` prints it, or - to read it");
  if (arguments.operands[0] != "-") return parse_join_token(arguments.operands[0]);
  ALLOT_ASSIGN(const std::string text, posix::read_all(STDIN_FILENO, kLongestTokenText));
  return parse_join_token(text);
}

// The installed submit daemon runs as the owner of the folder, who must be able to read its key.
std::optional<posix::User> submit_daemon_user(const PoolFolder& folder) {
  struct stat status {};
  if (::geteuid() != 0 || ::stat((folder.path + "/state").c_str(), &status) != 0) return std::nullopt;
  return posix::user_with_id(status.st_uid, status.st_gid);
}

// The daemon's own program does it, since the tools link no TLS.
Status obtain_identity(const PoolFolder& folder, const JoinToken& token, const Arguments& arguments) {
  const std::string program = daemon_program(token.role);
  posix::Program joiner{{posix::program_folder() + "/" + program, "--dir", folder.path, "--join", "-", "--join-only"}};
  if (const auto name = arguments.value("name")) joiner.words.insert(joiner.words.end(), {"--name", *name});
  if (token.role != Role::agent) joiner.user = submit_daemon_user(folder);
  ALLOT_ASSIGN(const posix::Finished joined, posix::run_program(joiner, std::chrono::minutes(2), token.text()));
  if (joined.succeeded()) return {};
  if (!joined.errors.starts_with(program + ": ")) return fail("{} {}", program, joined.failure());
  return Error{std::string(trim(joined.errors.substr(program.size() + 2)))};
}

Result<int> run_join(const Arguments& arguments) {
  ALLOT_ASSIGN(const JoinToken token, token_from(arguments));
  const PoolFolder folder = chosen_folder(arguments);
  const auto config = arguments.value("config");
  if (config && (token.role != Role::agent || arguments.has("no-start"))) {
    return fail("--config is only for an agent that this command starts");
  }
  if (config) ALLOT_TRY(config::load_settings(*config));
  if (arguments.has("no-start")) {
    ALLOT_TRY(obtain_identity(folder, token, arguments));
    fmt::print("Joined the pool at {}. Now start or restart {}.\n", token.negotiator.text(),
               daemon_program(token.role));
    return 0;
  }
  ALLOT_ASSIGN(const posix::Descriptor control, take_control(folder));
  const std::vector<std::string> earlier = existing_pool(folder).labels();
  ALLOT_TRY(obtain_identity(folder, token, arguments));
  // A daemon that was revoked and has joined again is still running with its old certificate. No job stops.
  ALLOT_TRY(stop_processes(folder, earlier, SIGTERM, Seconds{30}));
  if (config) ALLOT_TRY(remember(folder, "config-path", posix::absolute_path(*config)));
  ALLOT_TRY(write_env_file(folder));
  const LocalPool pool = existing_pool(folder);
  ALLOT_ASSIGN(const auto started, start_missing(pool));
  ALLOT_TRY(await_ready(pool, started));
  report_place(pool);
  fmt::print("Joined the pool at {}, and started {}.\n  Shell: . {}\n", token.negotiator.text(), join(started, ", "),
             posix::shell_quoted(folder.env_file()));
  return 0;
}

std::string member_status(const PoolMember& member) {
  if (member.revoked) return "revoked " + format_timestamp(*member.revoked);
  if (!member.expires) return "valid";
  return (*member.expires <= read_clocks().wall ? "expired " : "valid until ") + format_timestamp(*member.expires);
}

Result<int> run_members(const Arguments& arguments) {
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(const auto list, client.call<PoolMembers>(ListPoolMembers{}));
  Table rows = {{"NAME", "ROLE", "FROM", "JOINED", "CERTIFICATE"}};
  for (const PoolMember& member : list.members) {
    if (!arguments.operands.empty() && !contains(arguments.operands, member.name)) continue;
    rows.push_back({member.name, std::string(joining_word(member.role)), member.joined_from,
                    format_timestamp(member.joined), member_status(member)});
  }
  fmt::print("{}", rows.size() > 1 ? plain_table(rows) : "No such machine has joined. `allot invite` adds one.\n");
  return 0;
}

Result<int> run_revoke(const Arguments& arguments) {
  RevokeMembers request{.tokens = arguments.has("tokens")};
  if (!arguments.operands.empty()) {
    ALLOT_ASSIGN(request.names, expand_host_list(join(arguments.operands)));
  }
  if (request.names.empty() && !request.tokens)
    return fail("name a machine that `allot members` lists, or give --tokens");
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(const auto revoked, client.call<PoolMembers>(request));
  for (const PoolMember& member : revoked.members) {
    fmt::print("Revoked the {} {}.\n", role_in_words(member.role), member.name);
  }
  if (!revoked.members.empty()) {
    fmt::print("What ran there stays counted until its lease is out, or you run `allot forget NAME`.\n");
  } else if (!request.names.empty()) {
    fmt::print("Revoked already.\n");
  }
  if (request.tokens) fmt::print("Every join token is withdrawn.\n");
  return 0;
}

}  // namespace

std::vector<Command> membership_commands() {
  return {
      {.name = "invite",
       .summary = "Print a join token, with which another machine becomes a compute or login node",
       .usage = "[options] [agent|login|submit]",
       .options = {{"valid-for", 0, Takes::value, "TIME", "how long the token works (default: 1h)"},
                   {"uses", 0, Takes::value, "N", "how many machines may join with it (default: any number)"},
                   {"name", 0, Takes::value, "NAME", "the only name that it admits"}},
       .notes =
           "An agent runs jobs. A login node passes its users' commands to the head. `submit` adds a further queue.\n"
           "The last two vouch for their machines' users, root included: invite only machines that you trust.\n"
           "When its output is not a terminal, it prints the token alone.",
       .examples = "allot invite\nallot invite login --uses 1 --valid-for 10m\nallot invite | ssh n7 allot join -",
       .run = run_invite,
       .heading = Heading::admin},
      {.name = "join",
       .summary = "Add this machine to a pool, and start its daemon",
       .usage = "[options] TOKEN\n[options] -",
       .options = {kDirOption,
                   {"name", 0, Takes::value, "NAME", "its name in the pool (default: the host's)"},
                   {"config", 'c', Takes::value, "PATH", "this machine's own shape and hooks, for its agent"},
                   {"no-start", 0, Takes::nothing, "", "only get the certificate, for systemd to start the daemon"}},
       .notes = "With - it reads the token from its input, where other users cannot see it. From then on, `allot up`\n"
                "and `allot down` start and stop the daemons that joined.",
       .examples = "allot join --dir /var/lib/allot - <token\nallot join --name gpu7 allot1-agent-...@10.0.0.1:7618",
       .run = run_join,
       .heading = Heading::admin},
      {.name = "members",
       .summary = "List the machines that joined with a token",
       .usage = "[NAME...]",
       .examples = "allot members",
       .run = run_members,
       .heading = Heading::admin},
      {.name = "revoke",
       .summary = "Shut machines out of the pool, at once and for good",
       .usage = "[options] NAME...",
       .options = {{"tokens", 0, Takes::nothing, "", "also withdraw every join token that is still valid"}},
       .notes = "The name is then free to join again, with a token and a new key.",
       .examples = "allot revoke n7\nallot revoke --tokens 'n[7-9]'",
       .run = run_revoke,
       .heading = Heading::admin},
  };
}

}  // namespace allot::tools
