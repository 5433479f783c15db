// What a job's attributes say of the container that it runs in.
#pragma once

#include <optional>

#include "schema/base/result.h"
#include "schema/classad/ad.h"
#include "schema/proto/launch.h"

namespace allot {

// Absent if it names no image.
Result<std::optional<Container>> container_of(const classad::Ad& job);

// Narrows the Requirements of `matched`, if the job has an image, to the machines that can run one.
Status require_container_runtime(const classad::Ad& job, AdText& matched);

}  // namespace allot
