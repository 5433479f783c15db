// Packing requests into calls, and replies into answers.
#pragma once

#include "schema/base/result.h"
#include "schema/proto/call.h"

namespace allot {

template <class Request>
Call make_call(const Request& request) {
  return {std::string(Request::kMessageName), wire::encode(request)};
}

template <class Reply>
Answer make_answer(const Reply& reply) {
  return {.body = wire::encode(reply)};
}

inline Refusal to_refusal(Error error) {
  return {.message = std::move(error.message), .retry_may_help = error.retry_may_help, .cause = error.cause};
}

inline Answer refuse(Error error) {
  return {.refusal = to_refusal(std::move(error))};
}

// The reply in an answer, or its refusal as an error.
template <class Reply>
Result<Reply> read_answer(const Answer& answer) {
  if (answer.refusal) return Error{answer.refusal->message, answer.refusal->retry_may_help, answer.refusal->cause};
  if (auto reply = wire::decode<Reply>(answer.body)) return *std::move(reply);
  return fail("the daemon sent a malformed {}", Reply::kMessageName);
}

}  // namespace allot
