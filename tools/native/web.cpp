#include <algorithm>

#include <unistd.h>

#include "schema/base/text.h"
#include "schema/base/units.h"
#include "schema/proto/pool_calls.h"
#include "schema/proto/web_access.h"
#include "tools/cli/table.h"
#include "tools/client/client.h"
#include "tools/native/commands.h"
#include "tools/native/wording.h"

namespace allot::tools::native {
namespace {

bool travels_in_clear(std::string_view address) {
  return address.starts_with("http://") && !address.starts_with("http://127.") &&
         !address.starts_with("http://[::1]") && !address.starts_with("http://localhost");
}

Status print_web_link(Client& client) {
  ALLOT_ASSIGN(const IssuedCredential link, client.call<IssuedCredential>(MakeWebLink{}));
  fmt::print("{}\n", link.secret);
  const Credential& made = link.credential;
  if (isatty(STDOUT_FILENO) != 0) {
    fmt::print("It signs you in as {}, once, within {} minutes.\n", printable(made.holder.user),
               std::chrono::floor<std::chrono::minutes>(made.expires.value_or(made.made) - made.made).count());
  }
  if (travels_in_clear(link.secret))
    warn("the page has no TLS, so whoever can read the network can act as you; an admin can set WEB_TLS_CERTIFICATE");
  return {};
}

Status print_web_address(Client& client, const Arguments& arguments) {
  if (arguments.has("link")) return print_web_link(client);
  ALLOT_ASSIGN(const PoolHealth health, client.call<PoolHealth>(GetHealth{}));
  if (health.web_address.empty()) return fail("the web page is off; set WEB_LISTEN and run `allot reconfig`");
  const bool has_token = health.web_address.find('?') != std::string::npos;
  if (arguments.has("pool-token") && !has_token) return fail("the pool's token is for root and the pool's owner");
  // The owner's scripts read the pool's token from here.
  if (!arguments.has("pool-token") && (!has_token || isatty(STDOUT_FILENO) != 0)) return print_web_link(client);
  fmt::print("{}\n", health.web_address);
  return {};
}

Status print_new_token(Client& client, const Arguments& arguments) {
  const auto lifetime = parse_time_limit(arguments.value("lifetime").value_or("365d"), BareTime::seconds);
  if (!lifetime) return located("--lifetime", lifetime.error());
  const MakeWebToken request{arguments.value("new-token").value_or(""), *lifetime};
  ALLOT_ASSIGN(const IssuedCredential token, client.call<IssuedCredential>(request));
  fmt::print("{}\n", token.secret);
  return {};
}

Status print_credentials(Client& client, const std::string& user) {
  ALLOT_ASSIGN(const CredentialList list, client.call<CredentialList>(ListCredentials{user}));
  Table rows = {{"ID", "KIND", "NAME", "MADE", "EXPIRES"}};
  for (const Credential& each : list.credentials) {
    rows.push_back({each.id, each.kind == CredentialKind::token ? "token" : "session", each.name,
                    format_timestamp(each.made), each.expires ? format_timestamp(*each.expires) : "never"});
  }
  fmt::print("{}", plain_table(rows));
  return {};
}

Status carry_out_web(Client& client, const Arguments& arguments) {
  const std::string user = arguments.value("user").value_or("");
  if (arguments.has("new-token")) return print_new_token(client, arguments);
  if (arguments.has("list")) return print_credentials(client, user);
  const std::optional<std::string> which = arguments.value("revoke");
  if (!which) return print_web_address(client, arguments);
  ALLOT_ASSIGN(const CredentialList revoked, client.call<CredentialList>(RevokeCredentials{user, *which}));
  const int64_t tokens = std::ranges::count(revoked.credentials, CredentialKind::token, &Credential::kind);
  fmt::print("Ended {} and revoked {}\n", counted(std::ssize(revoked.credentials) - tokens, "session"),
             counted(tokens, "token"));
  return {};
}

Result<int> web_main(const Arguments& arguments) {
  if (!arguments.operands.empty()) return fail("it takes only options; see `allot web --help`");
  const auto is_task = [](const GivenOption& given) { return given.name != "user" && given.name != "lifetime"; };
  if (std::ranges::count_if(arguments.options, is_task) > 1)
    return fail("give one of --link, --pool-token, --new-token, --list and --revoke");
  if (arguments.has("lifetime") && !arguments.has("new-token")) return fail("--lifetime goes with --new-token");
  if (arguments.has("user") && !arguments.has("list") && !arguments.has("revoke"))
    return fail("--user goes with --list or --revoke");
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_TRY(carry_out_web(client, arguments));
  return 0;
}

}  // namespace

Command web_command() {
  return {
      .name = "web",
      .summary = "Sign in to the pool's web page, or manage your tokens for its API",
      .usage = "[--link | --pool-token]\n--new-token NAME [--lifetime TIME]\n--list | --revoke WHICH [--user USER]",
      .options =
          {
              {"link", 0, Takes::nothing, "", "print a link that signs you in, once"},
              {"pool-token", 0, Takes::nothing, "", "print the address with the pool's read-only token"},
              {"new-token", 0, Takes::value, "NAME", "print a new token, with which a program acts as you"},
              {"lifetime", 0, Takes::value, "TIME", "how long the token lasts, or `unlimited` (365d)"},
              {"list", 0, Takes::nothing, "", "list your sessions and tokens"},
              {"revoke", 0, Takes::value, "WHICH", "end one by its id or name; or `sessions`, or `all`"},
              {"user", 0, Takes::value, "USER", "for an admin: whose to list or revoke"},
          },
      .notes =
          "With no option it prints a link. Only root and the pool's owner, when the output is not a terminal, get "
          "the address with the pool's token instead.",
      .examples =
          "xdg-open \"$(allot web --link)\"\nallot web --new-token nightly --lifetime 30d\nallot web --revoke sessions",
      .run = web_main,
  };
}

}  // namespace allot::tools::native
