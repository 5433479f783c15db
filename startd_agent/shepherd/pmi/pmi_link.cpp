#include "startd_agent/shepherd/pmi/pmi_link.h"

#include <array>
#include <cstring>

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "schema/jobs/step_layout.h"
#include "schema/posix/files.h"
#include "startd_agent/shepherd/pmi/pmi_process.h"

namespace allot::agent {
namespace {

Result<std::pair<posix::Descriptor, posix::Descriptor>> make_socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return system_failure("cannot make a socket for MPI");
  return std::pair(posix::Descriptor(ends[0]), posix::Descriptor(ends[1]));
}

// Of the step's variables it gets only MPI's own settings, so that a user's modules do not change what it
// loads.
void run_pmix_program(std::string program, const std::vector<int>& sockets, Variables step) {
  for (const int socket : sockets) fcntl(socket, F_SETFD, 0);
  std::vector<std::string> entries = step.take();
  std::erase_if(entries, [](const std::string& one) {
    return !one.starts_with("PMIX_MCA_") && !one.starts_with("OMPI_MCA_") && !one.starts_with("HOME=");
  });
  std::vector<char*> environment;
  environment.reserve(entries.size() + 1);
  for (std::string& entry : entries) environment.push_back(entry.data());
  environment.push_back(nullptr);
  std::string shepherd = std::to_string(sockets.back());
  const std::array<char*, 3> words{program.data(), shepherd.data(), nullptr};
  execve(program.c_str(), words.data(), environment.data());
}

// In the server's process. The last socket is the shepherd's.
void run_pmi_server(const std::string& pmix_program, const std::vector<int>& sockets, const Variables& step) {
  PmiProcess::MoreVariables failure;
  if (!pmix_program.empty()) {
    run_pmix_program(pmix_program, sockets, step);
    failure = [error = system_failure(pmix_program)](int) { return error; };
  }
  if (Result<PmiSetup> setup = read_pmi_setup(sockets.back()))
    PmiProcess(sockets.back(), *std::move(setup)).serve(failure);
}

std::string how_task_ended(const Outcome& outcome) {
  if (outcome.signal != 0) return strsignal(outcome.signal);
  if (outcome.exit_code != 0) return fmt::format("Exited with exit code {}", outcome.exit_code);
  return "Exited without calling MPI_Init";
}

}  // namespace

Result<std::vector<posix::Descriptor>> PmiLink::start(Launcher& launcher, MpiType type, PmiSetup setup,
                                                      const Variables& step) {
  share_ = setup.place.shares[setup.share];
  const std::string program = type == MpiType::pmix ? fmt::format("{}/{}", posix::program_folder(), kPmixProgram) : "";
  if (!program.empty() && !posix::exists(program)) {
    return fail("{} cannot serve --mpi=pmix: its Allot was built without the OpenPMIx library, so it has no {}",
                share_.machine, kPmixProgram);
  }
  std::vector<posix::Descriptor> ours, theirs;
  std::vector<int> numbers;
  while (std::ssize(ours) <= share_.tasks) {
    ALLOT_ASSIGN(auto ends, make_socket_pair());
    numbers.push_back(ends.second.get());
    ours.push_back(std::move(ends.first));
    theirs.push_back(std::move(ends.second));
  }
  ALLOT_TRY(posix::set_nonblocking(ours.back().get()));
  ALLOT_TRY(launcher.start_helper(numbers, [&] { run_pmi_server(program, numbers, step); }));
  server_ = Link(std::move(ours.back()));
  ours.pop_back();
  setup.sockets.assign(numbers.begin(), numbers.end() - 1);
  server_.send(wire::encode(setup));
  for (const std::string& letter : std::exchange(early_letters_, {})) server_.send(letter);
  ranks_.assign(share_.tasks, Rank::outside);
  return ours;
}

void PmiLink::deliver(const Letter& letter) {
  if (letter.serial <= last_letter_) return;
  last_letter_ = letter.serial;
  if (ranks_.empty()) return early_letters_.push_back(wire::encode(letter));
  server_.send(wire::encode(letter));
}

// A rank that exits with 0 and does not finalize is left alone, since some programs always end so.
void PmiLink::on_exit(int task, const Outcome& outcome) {
  constexpr int kMostReads = 64;
  if (ranks_.empty()) return;
  for (int reads = 0; reads < kMostReads && server_.receive(); ++reads) hear_server();
  const bool failed = outcome.exit_code != 0 || outcome.signal != 0;
  if (ranks_[task] == Rank::finalized || (ranks_[task] == Rank::joined && !failed)) return;
  if (std::exchange(told_of_loss_, true)) return;
  tool_.send({.rank_lost = Outcome{.exit_code = failed ? outcome.exit_code : 1,
                                   .signal = outcome.signal,
                                   .detail = fmt::format("{}: task {}: {}; its MPI step was ended", share_.machine,
                                                         rank_of(share_, task), how_task_ended(outcome))}});
}

void PmiLink::watch(PollSet& polls) const {
  if (tool_.has_room()) server_.watch(polls);
}

void PmiLink::serve(const PollSet& polls) {
  server_.serve(polls);
  hear_server();
}

void PmiLink::hear_server() {
  while (const std::optional<std::string> frame = server_.next_frame()) {
    FromPmi news = wire::decode<FromPmi>(*frame).value_or(FromPmi{});
    if (news.letter) tool_.send({.letter = std::move(news.letter)});
    if (news.joined) set_rank(*news.joined, Rank::joined);
    if (news.finalized) set_rank(*news.finalized, Rank::finalized);
    if (news.joined && !std::exchange(told_of_joining_, true)) tool_.send({.rank_joined = true});
    if (news.aborted) tool_.send({.rank_joined = true, .rank_lost = std::move(news.aborted)});
  }
}

void PmiLink::set_rank(int task, Rank state) {
  if (task >= 0 && task < std::ssize(ranks_)) ranks_[task] = state;
}

}  // namespace allot::agent
