#include "startd_agent/shepherd/pmi/pmi_process.h"

#include <array>
#include <cerrno>

#include <poll.h>
#include <unistd.h>

#include "schema/posix/frames.h"
#include "startd_agent/shepherd/pmi/pmi_server.h"

namespace allot::agent {
namespace {

PmiWelcome welcome_for(int task, const PmiServer& server, const PmiProcess::MoreVariables& more) {
  Result<std::vector<std::string>> variables = more ? more(task) : std::vector<std::string>{};
  if (!variables) return {.failure = variables.error().message};
  for (std::string& entry : server.variables(task)) variables->push_back(std::move(entry));
  return {*std::move(variables)};
}

}  // namespace

Result<PmiSetup> read_pmi_setup(int shepherd) {
  ALLOT_ASSIGN(const std::string frame, posix::read_frame(shepherd));
  std::optional<PmiSetup> setup = wire::decode<PmiSetup>(frame);
  if (!setup) return fail("the shepherd sent a malformed message");
  return *std::move(setup);
}

PmiProcess::PmiProcess(int shepherd, PmiSetup setup)
    : shepherd_(shepherd), exchange_(std::move(setup), [shepherd](const FromPmi& news) {
        (void)posix::write_frame(shepherd, wire::encode(news));
      }) {}

// Every signal is blocked here, so a write to a task that has gone only fails.
void PmiProcess::serve(const MoreVariables& more) {
  const std::vector<int>& sockets = exchange_.setup().sockets;
  PmiServer server(exchange_,
                   [&](int task, const std::string& bytes) { (void)posix::write_all(sockets[task], bytes); });
  std::vector<pollfd> polled;
  for (int task = 0; task < std::ssize(sockets); ++task) {
    (void)posix::write_frame(sockets[task], wire::encode(welcome_for(task, server, more)));
    polled.push_back({sockets[task], POLLIN, 0});
  }
  polled.push_back({shepherd_, POLLIN, 0});
  while (poll(polled.data(), polled.size(), -1) >= 0 || errno == EINTR) {
    if (polled.back().revents != 0) {
      const Result<std::string> frame = posix::read_frame(shepherd_);
      if (!frame) return;
      const auto held = lock();
      if (std::optional<Letter> letter = wire::decode<Letter>(*frame)) exchange_.on_letter(*std::move(letter));
    }
    const auto held = lock();
    for (int task = 0; task < std::ssize(sockets); ++task) {
      if (polled[task].revents == 0) continue;
      std::array<char, 4096> block;
      const ssize_t count = read(sockets[task], block.data(), block.size());
      if (count > 0) server.on_bytes(task, {block.data(), static_cast<size_t>(count)});
      if (count <= 0) polled[task].fd = -1;
    }
  }
}

}  // namespace allot::agent
