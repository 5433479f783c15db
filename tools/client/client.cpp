#include "tools/client/client.h"

#include <thread>

#include <unistd.h>

#include "schema/base/text.h"
#include "schema/pool/pool_folder.h"
#include "schema/posix/frames.h"
#include "schema/wire/answer_parts.h"
#include "tools/cli/command.h"

namespace allot::tools {
namespace {

constexpr int kReconnectTries = 100;
constexpr Millis kReconnectPause{50};

Error lost_daemon(const std::string& path, const Error& cause) {
  return {fmt::format("lost the submit daemon at {} ({}); `allot up` starts it again", path, cause.message), true};
}

}  // namespace

Result<Client> Client::connect() {
  std::vector<std::string> failures;
  for (const std::string& path : tool_socket_candidates()) {
    Result<posix::Descriptor> socket = posix::connect_unix(path);
    if (socket) return Client(socket->release(), path);
    failures.push_back(socket.error().message);
  }
  return Error{
      fmt::format("cannot reach the submit daemon (allot-submitd). Looked at {}. Start a pool with `allot up`, "
                  "or set ALLOT_DIR to the folder of one that runs",
                  join(failures, "; "))};
}

Result<Client> Client::connect_to(const std::string& socket_path) {
  Result<posix::Descriptor> socket = posix::connect_unix(socket_path);
  if (!socket) return fail("cannot reach the daemon at {}; start it with `allot up`", socket.error().message);
  return Client(socket->release(), socket_path);
}

Result<Client> Client::connect_to_queue(std::string name) {
  ALLOT_ASSIGN(Client client, connect());
  client.queue_ = std::move(name);
  return client;
}

Client::Client(Client&& other) noexcept
    : socket_(std::exchange(other.socket_, -1)), path_(std::move(other.path_)), queue_(std::move(other.queue_)) {}

Client& Client::operator=(Client&& other) noexcept {
  std::swap(socket_, other.socket_);
  std::swap(path_, other.path_);
  std::swap(queue_, other.queue_);
  return *this;
}

Client::~Client() {
  if (socket_ >= 0) close(socket_);
}

Status Client::send(const Call& call) {
  // Two encodings, joined, are that of one message with the fields of both.
  const std::string frame =
      wire::encode(call) + wire::encode(Call{.whole_pool = !queue_, .queue = queue_.value_or("")});
  if (frame.size() > posix::kMaxFrameBytes) {
    return fail("the request is {} MiB, and one may be {} MiB at most", frame.size() >> 20,
                posix::kMaxFrameBytes >> 20);
  }
  if (const Status sent = posix::write_frame(socket_, frame); !sent) return lost_daemon(path_, sent.error());
  return {};
}

Result<Answer> Client::next_answer() {
  return read_whole_answer([this]() -> Result<Answer> {
    const Result<std::string> frame = posix::read_frame(socket_);
    if (!frame) return lost_daemon(path_, frame.error());
    auto answer = wire::decode<Answer>(*frame);
    if (!answer) return fail("the daemon at {} sent a malformed answer", path_);
    if (answer->refusal && answer->refusal->cause == RefusalCause::queue_away)
      return Error{answer->refusal->message, true, RefusalCause::queue_away};
    return *std::move(answer);
  });
}

Result<Answer> Client::exchange(const Call& call) {
  const Status sent = send(call);
  if (!sent && !sent.error().retry_may_help) return sent.error();
  // A daemon with too many connections says so and hangs up, perhaps before the call is written.
  return next_answer();
}

Status Client::reconnect() {
  for (int tries = 1;; ++tries) {
    Result<Client> fresh = connect_to(path_);
    if (fresh) {
      fresh->queue_ = queue_;
      *this = *std::move(fresh);
      return {};
    }
    if (tries == kReconnectTries) return Error{fresh.error().message, true};
    std::this_thread::sleep_for(kReconnectPause);
  }
}

void Client::print_warnings(const Answer& answer) {
  for (const std::string& warning : answer.warnings) warn(warning);
}

}  // namespace allot::tools
