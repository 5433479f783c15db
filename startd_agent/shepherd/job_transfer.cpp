#include "startd_agent/shepherd/job_transfer.h"

#include <array>
#include <cerrno>
#include <set>
#include <thread>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/posix/frames.h"
#include "schema/transfer/file_names.h"
#include "schema/transfer/piece_reader.h"
#include "schema/transfer/piece_writer.h"
#include "schema/wire/answer.h"
#include "startd_agent/shepherd/launcher.h"

namespace allot::agent {
namespace {

constexpr Millis kLongestTransferPause{2000};

// An error is a broken connection. Trouble with a file is a report.
using TransferAttempt = std::function<Result<SubprocessResult>(int socket)>;

Result<FilePiece> exchange_piece(int socket, const Call& call) {
  ALLOT_TRY(posix::write_frame(socket, wire::encode(call)));
  ALLOT_ASSIGN(const std::string frame, posix::read_frame(socket));
  return read_answer<FilePiece>(wire::decode<Answer>(frame).value_or(refuse(fail("the answer is malformed"))));
}

SubprocessResult keep_trying(const Order& order, bool patient, const TransferAttempt& attempt) {
  for (Millis pause{50};; pause = std::min(pause * 2, kLongestTransferPause)) {
    const Result<posix::Descriptor> socket = posix::connect_unix(order.agent_socket);
    const Result<SubprocessResult> report = socket ? attempt(socket->get()) : socket.error();
    if (report) return *report;
    if (!patient && pause == kLongestTransferPause) return {false, report.error().message};
    std::this_thread::sleep_for(pause);
  }
}

SubprocessResult report_of(const FilePiece& piece) {
  return {piece.kind != PieceKind::failure, piece.data, piece.error_number};
}

// Inputs are dated before the job's start, so that a change shows however soon it is made.
timespec input_date(const Order& order) {
  return {unix_seconds(order.claim.started) - 2, 0};
}

Result<SubprocessResult> receive_files(int socket, const Order& order, const std::string& scratch) {
  transfer::PieceWriter writer([&](const std::string& name) { return scratch + "/" + name; }, "input",
                               posix::Durability::unsynced);
  std::set<std::string> inputs;
  Status written;
  for (bool ended = false; written && !ended;) {
    ALLOT_ASSIGN(const FilePiece piece, exchange_piece(socket, make_call(NextInput{})));
    if (piece.kind == PieceKind::failure) return report_of(piece);
    ended = piece.kind == PieceKind::end;
    written = ended ? writer.commit() : writer.add(piece);
    if (piece.from_checkpoint) {
      inputs.erase(piece.name);
    } else if (!ended && piece.name.find('/') == std::string::npos) {
      inputs.insert(piece.name);
    }
  }
  if (!written) return SubprocessResult{false, written.error().message, errno};
  const std::array<timespec, 2> dates{input_date(order), input_date(order)};
  for (const std::string& name : inputs) utimensat(AT_FDCWD, (scratch + "/" + name).c_str(), dates.data(), 0);
  return SubprocessResult{true, join({inputs.begin(), inputs.end()}, "/")};
}

std::vector<transfer::Source> stream_sources() {
  std::vector<transfer::Source> sources;
  for (const std::string_view name : {transfer::kOutputName, transfer::kErrorName}) {
    if (posix::exists(std::string(name))) sources.push_back({std::string(name), std::string(name)});
  }
  return sources;
}

// As in HTCondor, folders come back only if they are listed. A checkpoint keeps them too.
void add_new_files(std::vector<transfer::Source>& sources, const Order& order, const std::string& inputs,
                   bool with_folders) {
  const std::vector<std::string_view> listed = split_exact(inputs, '/');
  const std::set<std::string_view> given(listed.begin(), listed.end());
  const Result<std::vector<std::string>> names = posix::list_folder(".");
  if (!names) return;
  for (const std::string& name : *names) {
    struct stat status {};
    if (name.starts_with("_condor_std") || stat(name.c_str(), &status) != 0) continue;
    const bool unchanged = given.contains(name) && status.st_mtime == input_date(order).tv_sec;
    const bool wanted = S_ISREG(status.st_mode) || (with_folders && S_ISDIR(status.st_mode));
    if (wanted && !unchanged && transfer::leads_within(name, ".")) sources.push_back({name, name});
  }
}

Result<SubprocessResult> send_files(int socket, std::vector<transfer::Source> sources, PutOutput put) {
  transfer::PieceReader reader(std::move(sources), ".");
  while (true) {
    put.piece = reader.next();
    ALLOT_ASSIGN(const FilePiece answer, exchange_piece(socket, make_call(put)));
    if (put.piece.kind == PieceKind::failure) return report_of(put.piece);
    if (put.piece.kind == PieceKind::end || answer.kind == PieceKind::failure) return report_of(answer);
  }
}

}  // namespace

SubprocessResult fetch_input(const Order& order, const std::string& scratch) {
  if (!become_job_user(order.user)) return {false, system_failure("cannot become the job's user").message, errno};
  return keep_trying(order, true, [&](int socket) { return receive_files(socket, order, scratch); });
}

SubprocessResult send_output(const Order& order, const std::string& scratch, const std::string& inputs,
                             const Outcome& outcome) {
  if (!become_job_user(order.user) || chdir(scratch.c_str()) != 0) {
    return {false, system_failure(scratch).message, errno};
  }
  const FileTransfer files = order.launch.transfer.value_or(FileTransfer{});
  const bool exited = outcome.cause == EndCause::exited;
  const bool evicted = outcome.cause == EndCause::preempted || outcome.cause == EndCause::evicted;
  const PutOutput put{.checkpoint = evicted && files.on_eviction,
                      .last = exited && (!files.only_on_success || (outcome.exit_code == 0 && outcome.signal == 0))};
  std::vector<transfer::Source> sources = stream_sources();
  if (put.last && files.outputs_listed) {
    for (const std::string& path : files.outputs) {
      sources.push_back({path, path.ends_with('/') || path == "." ? "" : transfer::last_name(path)});
    }
  } else if (put.last || put.checkpoint) {
    add_new_files(sources, order, inputs, put.checkpoint);
  }
  return keep_trying(order, exited, [&](int socket) -> Result<SubprocessResult> {
    ALLOT_ASSIGN(const SubprocessResult report, send_files(socket, sources, put));
    // What the job printed often says why a file is missing.
    if (!report.succeeded) ALLOT_TRY(send_files(socket, stream_sources(), {}));
    return report;
  });
}

}  // namespace allot::agent
