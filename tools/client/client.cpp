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

Client::Client(Client&& other) noexcept : socket_(std::exchange(other.socket_, -1)), path_(std::move(other.path_)) {}

Client& Client::operator=(Client&& other) noexcept {
  std::swap(socket_, other.socket_);
  std::swap(path_, other.path_);
  return *this;
}

Client::~Client() {
  if (socket_ >= 0) close(socket_);
}

Status Client::send(const Call& call) {
  const std::string frame = wire::encode(call);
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
    if (auto answer = wire::decode<Answer>(*frame)) return *std::move(answer);
    return fail("the daemon at {} sent a malformed answer", path_);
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
