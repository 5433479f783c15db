#include "schema/wire/answer_parts.h"

#include <utility>

#include "schema/posix/frames.h"

namespace allot {
namespace {

constexpr size_t kLongestWholeAnswer = posix::kMaxFrameBytes - (size_t{4} << 20);
constexpr size_t kAnswerPartBytes = size_t{1} << 20;
// It marks the first part. As a warning it passes through every release's daemons, and a tool that does not know it
// prints it.
constexpr std::string_view kInParts = "this answer is too long for a tool of release 0.1.0, which reads only its start";

}  // namespace

std::vector<Answer> parts_of(Answer answer) {
  if (answer.body.size() > kLongestWholeAnswer) return parts_of(std::move(answer), kAnswerPartBytes);
  std::vector<Answer> whole;
  whole.push_back(std::move(answer));
  return whole;
}

std::vector<Answer> parts_of(Answer answer, size_t part_bytes) {
  std::vector<Answer> parts;
  if (answer.body.size() > part_bytes) {
    const std::string body = std::exchange(answer.body, {});
    for (size_t at = 0; at < body.size(); at += part_bytes) {
      parts.push_back({.body = body.substr(at, part_bytes), .more = true});
    }
    parts.front().warnings.emplace_back(kInParts);
  }
  parts.push_back(std::move(answer));
  return parts;
}

Result<Answer> read_whole_answer(const std::function<Result<Answer>()>& read) {
  ALLOT_ASSIGN(Answer answer, read());
  if (answer.warnings.empty() || answer.warnings.front() != kInParts) return answer;
  std::string body;
  while (answer.more) {
    body += answer.body;
    ALLOT_ASSIGN(answer, read());
  }
  answer.body = std::move(body);
  return answer;
}

}  // namespace allot
