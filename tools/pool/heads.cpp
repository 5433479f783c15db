#include "tools/pool/heads.h"

#include "schema/proto/head.h"
#include "tools/cli/table.h"
#include "tools/client/client.h"

namespace allot::tools {
namespace {

std::string head_state(const HeadStatus& head) {
  if (head.active) return head.queue_ready ? "active" : "active, without its submit daemon";
  if (head.negotiator_ready == head.queue_ready) return head.queue_ready ? "standby" : "away";
  return head.queue_ready ? "without its negotiator" : "without its submit daemon";
}

Result<int> run_heads(const Arguments& arguments) {
  if (!arguments.operands.empty()) return fail("'{}' is not an option; see --help", arguments.operands[0]);
  ALLOT_ASSIGN(Client client, Client::connect());
  const auto gone = arguments.value("forget");
  ALLOT_ASSIGN(const HeadList list,
               gone ? client.call<HeadList>(ForgetHead{*gone}) : client.call<HeadList>(ListHeads{}));
  Table rows = {{"HEAD", "STATE"}};
  for (const HeadStatus& head : list.heads) rows.push_back({head.address, head_state(head)});
  fmt::print(
      "{}", list.heads.empty() ? "The pool has a single head. HEAD_ETCD lets it have a standby.\n" : plain_table(rows));
  return 0;
}

}  // namespace

Command heads_command() {
  return {.name = "heads",
          .summary = "List the machines that can be the pool's head, and say which is",
          .usage = "[options]",
          .options = {{"forget", 0, Takes::value, "ADDRESS", "take a head that is gone for good off the list"}},
          .notes = "A head is away while it is stopped, cannot reach etcd, or is still copying the pool's state.",
          .examples = "allot heads\nallot heads --forget 10.0.0.2:7618",
          .run = run_heads,
          .heading = Heading::admin};
}

}  // namespace allot::tools
