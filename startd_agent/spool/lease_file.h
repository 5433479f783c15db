// The deadline of an agent's lease, where its shepherds can read it without the agent's help. Beside it is what shows
// whether the spool has lost a claim's record.
#pragma once

#include <memory>
#include <string>

#include "schema/base/result.h"
#include "schema/base/values.h"

namespace allot::agent {

inline constexpr std::string_view kLeaseFileName = "lease";

// The file is shared memory, so a reader never sees half a deadline and a renewal needs no room on the disk.
class LeaseFile {
 public:
  // Makes the file if it is missing. A lease from before the machine last started has run out.
  static Result<LeaseFile> open(const std::string& path);

  BootTime deadline() const;
  void set_deadline(BootTime deadline);

  // How many claims the spool should hold.
  size_t claim_count() const;
  void set_claim_count(size_t count);
  // No record has been lost since then. It is no earlier than this file, nor than its first use in this boot.
  BootTime records_whole_since() const;
  void note_lost_records();

 private:
  struct Page;
  explicit LeaseFile(std::shared_ptr<Page> page) : page_(std::move(page)) {}

  std::shared_ptr<Page> page_;
};

// Differs each time that the machine starts.
std::string read_boot_id();

}  // namespace allot::agent
