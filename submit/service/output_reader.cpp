#include "submit/service/output_reader.h"

#include <algorithm>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "schema/posix/descriptor.h"
#include "schema/posix/users.h"
#include "schema/wire/answer.h"

namespace allot::submit {
namespace {

constexpr size_t kOutputReadsOfOneUser = 2;
constexpr Seconds kOutputPatience{5};
constexpr int64_t kLargestOutputPiece = 1 << 20;

Status read_output_piece(const OutputRead& wanted, JobOutput& output) {
  ALLOT_ASSIGN(const auto rights, posix::ActingAs::user(posix::user_with_id(wanted.owner.uid, wanted.owner.gid)));
  const auto irregular = [&] { return fail("{}: not a regular file", output.path); };
  struct stat status {};
  // Merely opening a FIFO or a device can act on it.
  if (::stat(output.path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) return irregular();
  ALLOT_ASSIGN(const posix::Descriptor file, posix::open_file(output.path, O_RDONLY | O_NONBLOCK | O_NOCTTY));
  if (::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return irregular();
  const int64_t most = std::clamp<int64_t>(wanted.request.most_bytes, 0, kLargestOutputPiece);
  output.size = status.st_size;
  output.offset = std::clamp<int64_t>(wanted.request.offset.value_or(output.size - most), 0, output.size);
  output.bytes.resize(static_cast<size_t>(std::min(most, output.size - output.offset)));
  const ssize_t got = ::pread(file.get(), output.bytes.data(), output.bytes.size(), output.offset);
  output.bytes.resize(static_cast<size_t>(std::max<ssize_t>(got, 0)));
  return got < 0 ? Status(system_failure(output.path)) : Status();
}

}  // namespace

OutputReader::OutputReader(net::EventLoop& loop) : loop_(loop), work_(loop, kOutputReadsOfOneUser) {}

void OutputReader::read(const std::shared_ptr<const OutputRead>& wanted,
                        const std::function<void(const Answer&)>& done) {
  const uint64_t number = ++last_number_;
  const auto output = std::make_shared<JobOutput>(wanted->output);
  const auto work = [wanted, output] {
    if (const Status read = read_output_piece(*wanted, *output); !read)
      output->missing = read.error().message + (wanted->comes_at_end ? "; it is sent back when the job ends" : "");
  };
  Pending& pending = pending_.try_emplace(number, loop_, done).first->second;
  const auto ticket = work_.add(wanted->owner.uid, work, [=, this] { conclude(number, make_answer(*output)); });
  pending.patience.start(kOutputPatience, [=, this] {
    work_.give_up(ticket);
    const Error hangs{fmt::format("the file system of {} does not answer", wanted->output.path), true};
    loop_.post([=, this] { conclude(number, refuse(hangs)); });
  });
}

void OutputReader::conclude(uint64_t number, const Answer& answer) {
  if (const auto pending = pending_.extract(number)) pending.mapped().done(answer);
}

}  // namespace allot::submit
