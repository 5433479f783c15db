// A call that a listing can do without, so that a negotiator that hangs does not hang the listing.
#pragma once

#include <poll.h>

#include "tools/client/client.h"

namespace allot::tools {

// It has a connection of its own, which it gives up if no answer has begun within `patience`.
template <class Reply, class Request>
Result<Reply> call_within(Millis patience, const Request& request) {
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_TRY(client.send(make_call(request)));
  pollfd answered{.fd = client.descriptor(), .events = POLLIN};
  if (poll(&answered, 1, static_cast<int>(patience.count())) <= 0) return fail("the negotiator has not answered");
  ALLOT_ASSIGN(const Answer answer, client.next_answer());
  return read_answer<Reply>(answer);
}

}  // namespace allot::tools
