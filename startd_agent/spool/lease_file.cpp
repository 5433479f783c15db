#include "startd_agent/spool/lease_file.h"

#include <array>
#include <atomic>
#include <cerrno>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/posix/descriptor.h"
#include "schema/posix/files.h"

namespace allot::agent {

struct LeaseFile::Page {
  static constexpr int64_t kFormat = 1;

  int64_t format;
  std::atomic<int64_t> deadline_ms;
  std::array<char, 48> boot_id;
  // A file of release 0.1.0 ends before these, which then read as zero.
  int64_t records_whole_since_ms;
  uint64_t claim_count;
};

Result<LeaseFile> LeaseFile::open(const std::string& path) {
  ALLOT_ASSIGN(const posix::Descriptor file, posix::open_file(path, O_RDWR | O_CREAT));
  if (int64_t format = 0; pread(file.get(), &format, sizeof(format), 0) > 0 && format > Page::kFormat) {
    return fail("{} was written by a newer Allot; start that version's agent", path);
  }
  errno = posix_fallocate(file.get(), 0, sizeof(Page));
  if (errno != 0) return system_failure(path);
  void* address = mmap(nullptr, sizeof(Page), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (address == MAP_FAILED) return system_failure(path);
  std::shared_ptr<Page> page(static_cast<Page*>(address), [](Page* mapped) { munmap(mapped, sizeof(Page)); });

  decltype(Page::boot_id) boot_id{};
  read_boot_id().copy(boot_id.data(), boot_id.size());
  if (page->format != Page::kFormat || page->boot_id != boot_id) {
    page->deadline_ms = 0;
    page->records_whole_since_ms = read_clocks().boot.time_since_epoch().count();
    page->claim_count = 0;
    page->boot_id = boot_id;
    page->format = Page::kFormat;
  }
  return LeaseFile(std::move(page));
}

BootTime LeaseFile::deadline() const {
  return BootTime{Millis{page_->deadline_ms.load()}};
}

void LeaseFile::set_deadline(BootTime deadline) {
  page_->deadline_ms = deadline.time_since_epoch().count();
}

size_t LeaseFile::claim_count() const {
  return page_->claim_count;
}

void LeaseFile::set_claim_count(size_t count) {
  page_->claim_count = count;
}

BootTime LeaseFile::records_whole_since() const {
  return BootTime{Millis{page_->records_whole_since_ms}};
}

void LeaseFile::note_lost_records() {
  page_->records_whole_since_ms = read_clocks().boot.time_since_epoch().count();
}

std::string read_boot_id() {
  const Result<std::string> text = posix::read_file("/proc/sys/kernel/random/boot_id");
  return text ? std::string(trim(*text)) : "";
}

}  // namespace allot::agent
