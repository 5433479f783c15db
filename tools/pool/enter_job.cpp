#include "tools/pool/enter_job.h"

#include <algorithm>

#include <sys/socket.h>

#include "schema/base/text.h"
#include "schema/posix/files.h"
#include "schema/posix/frames.h"
#include "schema/posix/users.h"
#include "schema/wire/answer.h"
#include "startd_agent/spool/claim_record.h"
#include "tools/pool/local_pool.h"

namespace allot::tools {
namespace {

struct LocalJob {
  WallTime started;
  ClaimId claim{};
  std::string socket;  // its shepherd's
};

// The newest first. It reads the spool, so that it needs no agent.
std::vector<LocalJob> local_jobs_of(const PoolFolder& folder, uint32_t uid) {
  std::vector<LocalJob> jobs;
  for (const std::string& name : agents_in(folder)) {
    const std::string spool = folder.state(daemon_label(Role::agent, name)) + "/spool/";
    const auto files = posix::list_folder(spool);
    for (const std::string& file : files ? *files : std::vector<std::string>()) {
      const std::optional<int> number = agent::record_number(file);
      Result<agent::ClaimRecord> record = number ? agent::ClaimRecord::open(spool + file) : fail("no record");
      const std::optional<Order> order = record ? record->read_order() : std::nullopt;
      if (order && order->user.uid == uid)
        jobs.push_back(
            {order->claim.started, order->claim.id, spool + agent::shepherd_socket_name(number.value_or(0))});
    }
  }
  std::ranges::sort(jobs, std::greater(), &LocalJob::started);
  return jobs;
}

Result<Adopted> ask_shepherd(const LocalJob& job, int32_t process) {
  ALLOT_ASSIGN(const posix::Descriptor socket, posix::connect_unix(job.socket));
  const timeval patience{.tv_sec = 10};
  setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  ALLOT_TRY(posix::write_frame(socket.get(), wire::encode(ToShepherd{Adopt{job.claim, process}})));
  ALLOT_ASSIGN(const std::string frame, posix::read_frame(socket.get()));
  return read_answer<Adopted>(wire::decode<Answer>(frame).value_or(refuse(fail("the shepherd's answer is malformed"))));
}

// Prints "yes" and the job's variables, or "no" and why not, a line each.
Result<int> run_enter_job(const Arguments& arguments) {
  const std::optional<int64_t> process =
      arguments.operands.size() == 2 ? parse_integer(arguments.operands[1]) : std::nullopt;
  if (!process) return fail("only pam_allot runs this");
  ALLOT_ASSIGN(const posix::User user, posix::find_user(arguments.operands[0]));
  std::string why = "you have no running job on " + posix::host_name();
  for (const LocalJob& job : local_jobs_of(chosen_folder(arguments), user.uid)) {
    const Result<Adopted> adopted = ask_shepherd(job, static_cast<int32_t>(*process));
    if (!adopted && adopted.error().cause == RefusalCause::access_denied) why = adopted.error().message;
    if (!adopted) continue;
    fmt::print("yes\n");
    for (const std::string& variable : adopted->variables) fmt::print("{}\n", printable(variable));
    return 0;
  }
  fmt::print("no\n{}\n", why);
  return 1;
}

}  // namespace

Command enter_job_command() {
  return {.name = "enter-job",
          .summary = "Put a login in its user's job",
          .options = {kDirOption},
          .run = run_enter_job,
          .hidden = true};
}

}  // namespace allot::tools
