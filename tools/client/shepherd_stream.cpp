#include "tools/client/shepherd_stream.h"

#include <algorithm>

#include "schema/base/text.h"

namespace allot::tools {
namespace {

// The first attempt often comes before the machine has heard of the job.
constexpr Millis kShortestStreamPause{2};
constexpr Millis kLongestStreamPause{500};
constexpr size_t kLetterBatchBytes = size_t{256} << 10;

}  // namespace

std::optional<Millis> ShepherdStream::keep_connected(BootTime now) {
  if (!client_ && now >= next_attempt_) {
    Result<Client> client = Client::connect();
    if (client && client->send(make_call(request_))) {
      client_ = *std::move(client);
    } else {
      drop(now);
    }
  }
  if (client_) return std::nullopt;
  return next_attempt_ - now;
}

void ShepherdStream::drop(BootTime now) {
  client_.reset();
  joined_ = false;
  pause_ = std::clamp(pause_ * 2, kShortestStreamPause, kLongestStreamPause);
  next_attempt_ = now + pause_;
}

Result<std::optional<FromTasks>> ShepherdStream::receive(BootTime now) {
  const std::optional<FromTasks> nothing;
  if (!client_) return nothing;
  const Result<Answer> answer = client_->next_answer();
  Result<FromTasks> message = answer ? read_answer<FromTasks>(*answer) : answer.error();
  if (!message) {
    drop(now);
    if (message.error().retry_may_help) return nothing;
    return message.error();
  }
  input_taken_ = std::max(input_taken_, message->input_taken);
  if (!std::exchange(joined_, true)) {
    told_ = {.input = input_taken_};
    pause_ = {};
  }
  if (message->serial <= last_serial_) return nothing;
  last_serial_ = message->serial;
  return std::optional(*std::move(message));
}

size_t ShepherdStream::add_letters(const ToolState& state, ToTasks& message) const {
  size_t next = told_.letters;
  for (size_t bytes = 0; next < state.letters.size() && bytes < kLetterBatchBytes; ++next) {
    const Letter& letter = state.letters[next];
    if (letter.from == machine() || !(letter.to.empty() || contains(letter.to, machine()))) continue;
    message.letters.push_back(letter);
    bytes += sizeof(letter) + letter.data.size();
  }
  return next;
}

void ShepherdStream::speak(const ToolState& state, BootTime now) {
  const int64_t input_end = state.input_start + std::ssize(state.input);
  while (joined_ && client_) {
    ToTasks message{
        .acknowledged = last_serial_,
        .input_offset = told_.input,
        .input = state.input.substr(std::clamp(told_.input, state.input_start, input_end) - state.input_start),
        .input_ends = state.input_ends && !told_.input_ends,
        .signal = signals_.empty() ? 0 : signals_.front(),
        .terminal = state.terminal != told_.terminal ? state.terminal : std::nullopt,
        .cancel = state.cancelled && !told_.cancelled};
    if (!request_.place) message.elsewhere.assign(state.elsewhere.begin() + told_.elsewhere, state.elsewhere.end());
    if (!told_.abort) message.abort = state.abort;
    told_.letters = add_letters(state, message);
    if (message == ToTasks{.acknowledged = told_.acknowledged, .input_offset = told_.input}) return;
    if (!client_->send(make_call(message))) return drop(now);
    told_ = {last_serial_,           input_end,     state.input_ends,       state.cancelled, state.terminal,
             state.elsewhere.size(), told_.letters, state.abort.has_value()};
    if (!signals_.empty()) signals_.erase(signals_.begin());
  }
}

}  // namespace allot::tools
