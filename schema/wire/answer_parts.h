// An answer that no frame can hold goes in parts, whose bodies joined are its body. A daemon that forwards them need
// not know that.
#pragma once

#include <functional>
#include <vector>

#include "schema/base/result.h"
#include "schema/proto/call.h"

namespace allot {

// Just the answer, if it fits.
std::vector<Answer> parts_of(Answer answer);
// In smaller parts, for a sender that spreads them over its turns.
std::vector<Answer> parts_of(Answer answer, size_t part_bytes);
// The next answer that `read` gives, with its further parts if it has any.
Result<Answer> read_whole_answer(const std::function<Result<Answer>()>& read);

}  // namespace allot
