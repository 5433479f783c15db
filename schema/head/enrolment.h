// How a pool folder becomes one of several heads, and a single head again.
#pragma once

#include "schema/head/etcd.h"
#include "schema/pool/pool_folder.h"
#include "schema/proto/head.h"

namespace allot::head {

// A database that has a log in etcd.
struct Replicated {
  std::string name;
  std::string path;
};
// The daemon's own database comes first.
std::vector<Replicated> replicated_by(const PoolFolder& folder, Role role);

// Absent for a single head.
Result<std::optional<HeadFile>> read_head_file(const PoolFolder& folder);
// Brings the folder into line with the negotiator's settings. A new folder is given the pool's key.
Result<std::optional<HeadFile>> enrol_negotiator(const PoolFolder& folder, const HeadSettings& settings);
// The name that every head's submit daemon has. Absent if this head is the one to choose it.
Result<std::optional<std::string>> fetch_queue_name(Etcd& etcd, const HeadFile& head);

// Checks that etcd holds this daemon's pool, and founds the pool there if it holds none. Returns whether this head is
// the founder.
Result<bool> check_enrolment(Etcd& etcd, const PoolFolder& folder, const HeadFile& head, Role role,
                             const std::string& name);

// A connection for work that is not bound by the term's lease.
std::unique_ptr<Etcd> patient_etcd(const HeadSettings& settings);

}  // namespace allot::head
