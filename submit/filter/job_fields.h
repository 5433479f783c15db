// A job as Slurm shows it to job_submit.lua: a row for each field of job_desc and job_rec.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "schema/classad/ad.h"
#include "schema/proto/site_filter.h"

namespace allot::submit::filter {

// `undefined` stands for nil.
using classad::Value;

inline constexpr int64_t kNoValue16 = 0xfffe;
inline constexpr int64_t kNoValue = 0xfffffffe;
inline constexpr int64_t kInfinite = 0xffffffff;
// Slurm gives Lua its 64-bit figures as floating-point numbers.
inline constexpr double kNoValue64 = 0x1p64;
inline constexpr double kMemoryPerCpuFlag = 0x1p63;

// What the fields are read from. In an edit, `ad` and `shape` have only what it sets.
struct JobView {
  const FilterCall& call;
  const classad::Ad& ad;
  JobShape shape;
  const classad::Ad* record = nullptr;  // the job that is edited
};

// What the script's changes are written to. `shape` begins as the whole job's.
struct JobDraft {
  classad::Ad changes;
  JobShape shape;
};

struct JobField {
  std::string_view name;
  std::function<Value(const JobView&)> read;
  std::function<Status(JobDraft&, const Value&)> write;  // empty if a change has no effect
};

const std::vector<JobField>& job_fields();
// Those that job_rec has as well.
const std::vector<JobField>& record_fields();

// For a job that did not come with one.
JobShape shape_in(const classad::Ad& ad);
// The attributes that differ between two shapes.
Result<AdText> shape_changes(const JobShape& before, const JobShape& after, bool is_uneven);

}  // namespace allot::submit::filter
