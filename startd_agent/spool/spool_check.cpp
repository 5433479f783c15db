#include "startd_agent/spool/spool_check.h"

#include "schema/base/text.h"
#include "schema/posix/files.h"
#include "schema/posix/frames.h"
#include "startd_agent/spool/claim_record.h"
#include "startd_agent/spool/lease_file.h"

namespace allot::agent {
namespace {

std::string contents_or_nothing(const std::string& path) {
  const Result<std::string> bytes = posix::read_file(path);
  return bytes ? *bytes : "";
}

// A record is a line and then frames, and the first frame is there whole from the start.
bool has_first_frame(const std::string& path) {
  const std::string bytes = contents_or_nothing(path);
  const size_t line_end = bytes.find('\n');
  if (line_end == std::string::npos) return false;
  const std::string_view frames = std::string_view(bytes).substr(line_end + 1);
  return frames.size() >= posix::kFrameHeaderBytes &&
         frames.size() - posix::kFrameHeaderBytes >= posix::frame_length(frames.substr(0, posix::kFrameHeaderBytes));
}

}  // namespace

Status check_spool(const std::string& spool) {
  ALLOT_ASSIGN(const std::vector<std::string> names, posix::list_folder(spool));
  const std::string lease = fmt::format("{}/{}", spool, kLeaseFileName);
  // A lease ends with the id of the boot in which it holds.
  const bool has_lease = contents_or_nothing(lease).find(read_boot_id()) != std::string::npos;
  for (const std::string& name : names) {
    const auto number = static_cast<int>(parse_integer(name.substr(0, name.find('.'))).value_or(0));
    if (name != shepherd_socket_name(number)) continue;
    const std::string record = fmt::format("{}/{}", spool, record_name(number));
    if ((has_lease && has_first_frame(record)) || !posix::connect_unix(fmt::format("{}/{}", spool, name))) continue;
    return fail(
        "{} is missing or damaged while a job that depends on it runs, and has been left as it is. Wait for this "
        "machine's jobs to end, or end their allot-shepherd processes, and start the agent again: the jobs are "
        "requeued",
        has_lease ? record : lease);
  }
  return {};
}

}  // namespace allot::agent
