#include "tools/client/job_tokens.h"

#include <functional>
#include <random>
#include <thread>

#include <poll.h>

#include "schema/base/clock.h"
#include "schema/jobs/token_holders.h"

namespace allot::tools {
namespace {

constexpr Millis kFirstTokenPause{50};
constexpr Millis kLongestTokenPause{2000};
// For the last try, which waits for nothing but the daemons.
constexpr Seconds kLastTryPatience{20};

Result<Answer> exchange_until(const Call& call, BootTime deadline) {
  constexpr Millis kLongestPoll = std::chrono::hours{1};
  Result<Client> client = Client::connect();
  if (!client) return Error{client.error().message, true};
  ALLOT_TRY(client->send(call));
  pollfd answered{client->descriptor(), POLLIN, 0};
  for (BootTime now = read_clocks().boot; now < deadline; now = read_clocks().boot) {
    const Millis wait = deadline == BootTime::max() ? kLongestPoll : std::min(deadline - now, kLongestPoll);
    if (poll(&answered, 1, static_cast<int>(wait.count())) > 0) return client->next_answer();
  }
  return Error{"the pool has not answered", true};
}

// `call` is told whether it may wait.
template <class Reply>
Result<Reply> keep_calling(const std::function<Call(bool)>& call, std::optional<Seconds> patience) {
  const BootTime deadline = patience ? read_clocks().boot + *patience : BootTime::max();
  for (Millis pause = kFirstTokenPause;; pause = std::min(pause * 2, kLongestTokenPause)) {
    const BootTime now = read_clocks().boot;
    const bool is_last = now >= deadline;
    const Result<Answer> answer = exchange_until(call(!is_last), is_last ? now + kLastTryPatience : deadline);
    if (answer) Client::print_warnings(*answer);
    Result<Reply> reply = answer ? read_answer<Reply>(*answer) : answer.error();
    if (reply || is_last || !reply.error().retry_may_help) return reply;
    std::this_thread::sleep_for(patience ? std::min(pause, deadline - read_clocks().boot) : pause);
  }
}

}  // namespace

uint64_t fresh_token_key() {
  std::random_device random;
  return uint64_t{random()} << 32 | random() | 1;
}

Status take_tokens(TakeTokens request, std::optional<Seconds> patience) {
  const auto call = [&](bool waits) {
    request.waits = waits;
    return make_call(request);
  };
  ALLOT_TRY(keep_calling<Done>(call, patience));
  return {};
}

Result<Acted> give_tokens_back(const ActOnJobs& request, std::optional<Seconds> patience) {
  return keep_calling<Acted>([&](bool) { return make_call(request); }, patience);
}

ActOnJobs end_of_loan(JobId job, uint64_t key, int exit_code) {
  return {.filter = {.ids = {{job.cluster, {{job.proc, 1, 1}}}}},
          .action = JobAction::release_token,
          .exit_code = exit_code,
          .key = key,
          .holder = loan_holder(key)};
}

}  // namespace allot::tools
