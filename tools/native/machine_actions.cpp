// allot drain, resume and forget.
#include "schema/base/host_list.h"
#include "schema/base/text.h"
#include "schema/proto/pool_calls.h"
#include "tools/client/client.h"
#include "tools/native/commands.h"

namespace allot::tools::native {
namespace {

Result<int> act_on_machines(const Arguments& arguments, ActOnMachines request, std::string_view done) {
  ALLOT_ASSIGN(request.names, expand_host_list(join(arguments.operands)));
  if (request.names.empty())
    return fail("name the machines, as in n1 or 'n[1-4]'; `allot status --machines` lists them");
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_TRY(client.call<Done>(request));
  fmt::print("{} {}\n", done, compress_host_list(request.names));
  return 0;
}

}  // namespace

Command drain_command() {
  return {
      .name = "drain",
      .summary = "Start no more jobs on some machines",
      .usage = "[options] MACHINE...",
      .options = {{"reason", 0, Takes::value, "TEXT", "shown beside the machines"},
                  {"now", 0, Takes::nothing, "", "also stop their jobs, and requeue them"}},
      .notes = "Running jobs go on. The machines stay drained through restarts, until `allot resume`.",
      .examples = "allot drain 'n[1-4]' --reason 'new disks'",
      .run =
          [](const Arguments& given) {
            const MachineAction action = given.has("now") ? MachineAction::down : MachineAction::drain;
            return act_on_machines(given, {.action = action, .reason = given.value("reason").value_or("allot drain")},
                                   "Draining");
          },
      .heading = Heading::admin,
  };
}

Command resume_command() {
  return {
      .name = "resume",
      .summary = "Let drained machines take jobs again",
      .usage = "MACHINE...",
      .examples = "allot resume 'n[1-4]'",
      .run =
          [](const Arguments& given) { return act_on_machines(given, {.action = MachineAction::resume}, "Resumed"); },
      .heading = Heading::admin,
  };
}

Command forget_command() {
  return {
      .name = "forget",
      .summary = "Give up a lost machine without waiting for its lease",
      .usage = "MACHINE...",
      .notes =
          "This is your word that nothing runs there any more. Its jobs are requeued and their tokens freed at once,\n"
          "so if they do still run, a limit can be overrun and a job can run twice.\n"
          "It also takes the name of a submit daemon that is gone for good, whose jobs are then no longer missed.",
      .examples = "allot forget n3",
      .run = [](const Arguments& given) { return act_on_machines(given, {.action = MachineAction::forget}, "Forgot"); },
      .heading = Heading::admin,
  };
}

}  // namespace allot::tools::native
