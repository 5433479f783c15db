#include "startd_agent/shepherd/tool_line.h"

#include "schema/wire/answer.h"

namespace allot::agent {
namespace {

constexpr size_t kOutputWindowBytes = size_t{1} << 20;

size_t bytes_held_by(const FromTasks& message) {
  return sizeof(message) + message.output.size() + message.error.size();
}

}  // namespace

void ToolLine::attach(Link link) {
  link_ = std::move(link);
  transmit({.input_taken = input_taken_});
  for (const FromTasks& message : unacknowledged_) transmit(message);
}

std::optional<ToTasks> ToolLine::next_message() {
  const std::optional<std::string> frame = link_.next_frame();
  if (!frame) return std::nullopt;
  const std::optional<Call> call = wire::decode<Call>(*frame);
  std::optional<ToTasks> message =
      call && call->method == ToTasks::kMessageName ? wire::decode<ToTasks>(call->body) : std::nullopt;
  if (!message) {
    link_ = {};
    return std::nullopt;
  }
  while (!unacknowledged_.empty() && unacknowledged_.front().serial <= message->acknowledged) {
    unacknowledged_bytes_ -= bytes_held_by(unacknowledged_.front());
    unacknowledged_.pop_front();
  }
  return message;
}

void ToolLine::send(FromTasks message) {
  message.serial = ++last_serial_;
  message.input_taken = input_taken_;
  transmit(message);
  unacknowledged_bytes_ += bytes_held_by(message);
  unacknowledged_.push_back(std::move(message));
}

void ToolLine::report_input_taken(int64_t offset) {
  if (offset <= input_taken_) return;
  input_taken_ = offset;
  transmit({.input_taken = offset});
}

bool ToolLine::has_room() const {
  return unacknowledged_bytes_ < kOutputWindowBytes;
}

void ToolLine::transmit(const FromTasks& message) {
  if (!link_.is_open()) return;
  Answer answer = make_answer(message);
  answer.more = true;
  link_.send(wire::encode(answer));
}

}  // namespace allot::agent
