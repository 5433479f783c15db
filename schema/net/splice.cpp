#include "schema/net/splice.h"

namespace allot::net {
namespace {

constexpr size_t kMostSplicedBytes = size_t{2} << 20;

void pass_frames_on(const ConnectionPtr& from, const ConnectionPtr& to) {
  from->start({.on_frame =
                   [from, to](std::string_view frame) {
                     to->send(frame);
                     if (to->queued_bytes() > kMostSplicedBytes) from->pause();
                   },
               .on_closed = [to](const Error&) { to->close_after_sending(); },
               .on_drained = [to] { to->resume(); }});
  from->resume();
}

}  // namespace

void splice(const ConnectionPtr& one, const ConnectionPtr& other) {
  if (!one->is_open() || !other->is_open()) {
    one->close_after_sending();
    other->close_after_sending();
    return;
  }
  pass_frames_on(one, other);
  pass_frames_on(other, one);
}

}  // namespace allot::net
