// A tool's connection to the daemon on its own host.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "schema/wire/answer.h"

namespace allot::tools {

class Client {
 public:
  // Finds the socket from ALLOT_SOCKET, ALLOT_DIR, the user's own pool or the installed one. An error says which daemon
  // is missing, where it looked, and how to start it.
  static Result<Client> connect();
  static Result<Client> connect_to(const std::string& socket_path);
  // Its calls are about the jobs of one submit daemon, and not of the whole pool. With no name, that is the host's own.
  static Result<Client> connect_to_queue(std::string name = {});

  Client(Client&& other) noexcept;
  Client& operator=(Client&& other) noexcept;
  ~Client();

  // The first answer to a call, refusal and warnings included. Fails only if the daemon, or the one that it passes the
  // call to, cannot be heard.
  Result<Answer> exchange(const Call& call);
  // The next answer, after one that said `more`.
  Result<Answer> next_answer();
  // Sends without waiting for an answer.
  Status send(const Call& call);
  // Connects again to the same socket, trying for a few seconds.
  Status reconnect();
  int descriptor() const { return socket_; }

  // A refusal becomes an error, and warnings are printed.
  template <class Reply, class Request>
  Result<Reply> call(const Request& request) {
    ALLOT_ASSIGN(const Answer answer, exchange(make_call(request)));
    print_warnings(answer);
    return read_answer<Reply>(answer);
  }

  static void print_warnings(const Answer& answer);

 private:
  Client(int socket, std::string path) : socket_(socket), path_(std::move(path)) {}

  int socket_ = -1;
  std::string path_;
  std::optional<std::string> queue_;
};

}  // namespace allot::tools
