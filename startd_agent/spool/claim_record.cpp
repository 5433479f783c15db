#include "startd_agent/spool/claim_record.h"

#include <fcntl.h>
#include <unistd.h>

#include "schema/base/text.h"
#include "schema/posix/frames.h"

namespace allot::agent {
namespace {

// The file is this line, then frames, up to one of length zero.
constexpr std::string_view kRecordFormat = "allot claim 001\n";
constexpr std::string_view kRecordFamily = "allot claim ";
constexpr std::string_view kRecordSuffix = ".claim";
constexpr std::string_view kNoMoreEntries{"\0\0\0\0", posix::kFrameHeaderBytes};

std::string read_record_bytes(int file, size_t offset, size_t size) {
  std::string bytes(size, '\0');
  bytes.resize(std::max<ssize_t>(pread(file, bytes.data(), size, static_cast<off_t>(offset)), 0));
  return bytes;
}

void apply_entry(RecordedClaim& claim, RecordEntry entry) {
  if (const auto* begun = std::get_if<Begun>(&entry.body)) claim.shepherd_pid = begun->shepherd_pid;
  if (const auto* session = std::get_if<SessionMade>(&entry.body)) claim.session = session->leader;
  if (auto* amend = std::get_if<AmendClaim>(&entry.body)) claim.amendments.push_back(std::move(*amend));
  if (auto* ended = std::get_if<RunEnded>(&entry.body)) claim.ended = std::move(*ended);
}

}  // namespace

Result<ClaimRecord> ClaimRecord::open(const std::string& path) {
  ALLOT_ASSIGN(posix::Descriptor file, posix::open_file(path, O_RDWR | O_CREAT));
  const std::string format = read_record_bytes(file.get(), 0, kRecordFormat.size());
  if (format.starts_with(kRecordFamily) && format > kRecordFormat) {
    return fail("{} was written by a newer Allot; start that version's agent", path);
  }
  ClaimRecord record(std::move(file), path);
  // Anything else is new, or what a power cut left.
  if (format != kRecordFormat) ALLOT_TRY(record.write_at(0, std::string(kRecordFormat).append(kNoMoreEntries)));
  return record;
}

std::optional<std::string> ClaimRecord::read_entry() {
  const std::string header = read_record_bytes(file_.get(), end_, posix::kFrameHeaderBytes);
  const size_t length = header.size() == posix::kFrameHeaderBytes ? posix::frame_length(header) : 0;
  if (length == 0 || length > posix::kMaxFrameBytes) return std::nullopt;
  std::string bytes = read_record_bytes(file_.get(), end_ + header.size(), length);
  if (bytes.size() != length) return std::nullopt;
  end_ += header.size() + length;
  return bytes;
}

Result<std::optional<RecordedClaim>> ClaimRecord::read() {
  end_ = kRecordFormat.size();
  std::optional<RecordedClaim> claim;
  while (const std::optional<std::string> bytes = read_entry()) {
    std::optional<RecordEntry> entry = wire::decode<RecordEntry>(*bytes);
    if (entry && claim) {
      apply_entry(*claim, *std::move(entry));
    } else if (Order* order = entry ? std::get_if<Order>(&entry->body) : nullptr) {
      claim = RecordedClaim{std::move(*order)};
    } else if (claim) {
      break;
    } else {
      return fail("{} is damaged", path_);
    }
  }
  return claim;
}

std::optional<Order> ClaimRecord::read_order() {
  const size_t end = std::exchange(end_, kRecordFormat.size());
  std::optional<RecordEntry> entry = wire::decode<RecordEntry>(read_entry().value_or(""));
  end_ = end;
  Order* order = entry ? std::get_if<Order>(&entry->body) : nullptr;
  return order == nullptr ? std::nullopt : std::optional(std::move(*order));
}

Status ClaimRecord::begin(Order order) {
  end_ = kRecordFormat.size();
  return append({std::move(order)});
}

Status ClaimRecord::append(const RecordEntry& entry) {
  std::string frame;
  posix::append_frame(frame, wire::encode(entry));
  const size_t length = frame.size();
  frame += kNoMoreEntries;
  // The length goes last: until then the entry is not there.
  const std::string_view bytes = frame;
  ALLOT_TRY(write_at(end_ + posix::kFrameHeaderBytes, bytes.substr(posix::kFrameHeaderBytes)));
  ALLOT_TRY(write_at(end_, bytes.substr(0, posix::kFrameHeaderBytes)));
  end_ += length;
  return {};
}

Status ClaimRecord::clear() {
  return write_at(kRecordFormat.size(), kNoMoreEntries);
}

Status ClaimRecord::write_at(size_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0) return system_failure(path_);
    bytes.remove_prefix(written);
    offset += written;
  }
  return {};
}

std::string spare_scratch_path(const Order& order, int shepherd_number) {
  return fmt::format("{}{}-{}", order.scratch_prefix, shepherd_number, static_cast<uint64_t>(order.claim.id));
}

std::string record_name(int number) {
  return std::to_string(number).append(kRecordSuffix);
}

std::string shepherd_socket_name(int number) {
  return std::to_string(number) + ".socket";
}

std::optional<int> record_number(std::string_view name) {
  if (!name.ends_with(kRecordSuffix)) return std::nullopt;
  return parse_integer(name.substr(0, name.size() - kRecordSuffix.size()));
}

}  // namespace allot::agent
