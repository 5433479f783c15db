#include "schema/head/standby_tools.h"

#include "schema/daemon/greeting.h"
#include "schema/net/splice.h"
#include "schema/proto/channel.h"
#include "schema/wire/answer.h"

namespace allot::head {
namespace {

constexpr Millis kStaleLinkSweep{500};

void refuse_for_now(const net::ConnectionPtr& tool, std::string_view why) {
  tool->send_message(refuse({fmt::format("not now: {}", why), true}));
  tool->close_after_sending();
}

}  // namespace

StandbyTools::StandbyTools(net::EventLoop& loop, posix::Descriptor socket, net::Tls tls, FindActive find_active)
    : loop_(loop),
      tls_(std::move(tls)),
      find_active_(std::move(find_active)),
      sweep_(loop),
      listener_(loop, std::move(socket),
                [this](const net::ConnectionPtr& tool, const Caller& caller) { pass_on(tool, caller); }) {}

void StandbyTools::pass_on(const net::ConnectionPtr& tool, const Caller& caller) {
  const Result<std::string> active = find_active_();
  Result<Address> address = active ? parse_address(*active) : active.error();
  if (!address) return refuse_for_now(tool, address.error().message);
  ++address->port;
  dial(loop_, tls_, *address, Role::submit, LinkPurpose::session,
       [this, tool, caller, head = *active](const Result<net::LinkPtr>& link) {
         if (!link)
           return refuse_for_now(tool,
                                 "this head is a standby, and cannot reach the active one at " + link.error().message);
         (*link)->start({.on_frame = [](std::string_view) {}, .on_closed = [](const Error&) {}});
         (*link)->send_message(ChannelOpening{ActFor{caller}});
         net::splice(tool, *link);
         links_.emplace_back(head, *link);
         if (!sweep_.running()) drop_stale_links();
       });
}

// A head that has died closes nothing, so its tools would wait on.
void StandbyTools::drop_stale_links() {
  const Result<std::string> active = find_active_();
  std::erase_if(links_, [](const auto& entry) { return entry.second.expired(); });
  for (const auto& [head, weak] : links_) {
    const net::LinkPtr link = weak.lock();
    if (link && active && *active != head) link->sever(fail("the queue has moved"));
  }
  if (!links_.empty()) sweep_.start(kStaleLinkSweep, [this] { drop_stale_links(); });
}

}  // namespace allot::head
