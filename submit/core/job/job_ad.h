// Reading a job's ad.
#pragma once

#include <array>
#include <memory>
#include <set>
#include <string>
#include <string_view>

#include "schema/classad/ad.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_state.h"
#include "schema/proto/job_id.h"

namespace allot::submit {

using classad::Ad;
using AdPtr = std::shared_ptr<const Ad>;
using Names = std::set<std::string, ILess>;

// Its expression, unless it is absent or the literal `undefined`.
const classad::Expr* given(const Ad& ad, std::string_view name);

inline std::string text_of(const Ad& ad, std::string_view name) {
  return ad.get_string(name).value_or("");
}
inline int64_t number_of(const Ad& ad, std::string_view name, int64_t otherwise = 0) {
  return ad.get_integer(name).value_or(otherwise);
}
inline bool flag_of(const Ad& ad, std::string_view name) {
  return ad.get(name).is_true();
}
inline JobStatus status_of(const Ad& ad) {
  return static_cast<JobStatus>(number_of(ad, attr::kJobStatus, 1));
}
// Absent if it is not a number. A date out of all reason is brought within it.
std::optional<WallTime> date_of(const Ad& ad, std::string_view name);
// When it is removed unless it has started, if it has a deadline.
std::optional<WallTime> last_start_of(const Ad& job);

// The later of its begin time and the end of its pause after a denied checkout.
WallTime earliest_start(const Ad& ad);

enum class JobDialect { native, condor, slurm };
JobDialect dialect_of(const Ad& ad);

// From text that was checked before it was stored.
Ad stored_ad(const AdText& text, AdPtr parent = nullptr);

// Sets the three attributes that name a job, which are never stored.
void add_id(Ad& ad, std::string_view submitter, JobId job);
void drop_id(AdText& text);

// The parts of an id that differ within a cluster, and those that differ between clusters.
inline constexpr std::array kProcAttributes{attr::kProcId, attr::kGlobalJobId};
inline constexpr std::array kClusterAttributes{attr::kClusterId, attr::kGlobalJobId};

// Whether the expressions read any of `names`, directly or through other attributes.
bool reads_any(const Ad& ad, std::vector<const classad::Expr*> expressions, std::span<const attr::Name> names);

// An absolute path. Empty for no path or /dev/null.
std::string path_from(const Ad& ad, std::string_view path);

}  // namespace allot::submit
