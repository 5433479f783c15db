#include "negotiator/service/head_duties.h"

#include "schema/daemon/log.h"
#include "schema/daemon/peer_listener.h"
#include "schema/pool/address.h"
#include "schema/wire/answer.h"

namespace allot::negotiator {
namespace {

constexpr std::string_view kKeptSettings = "settings";
constexpr Millis kHeadReviewPause{250};

}  // namespace

Result<bool> adopt_kept_settings(head::Head& head, Settings& own) {
  ALLOT_ASSIGN(const auto bytes, head.kept(kKeptSettings));
  auto kept = bytes ? wire::decode<KeptSettings>(*bytes) : std::nullopt;
  // Another release may lack settings that this one needs.
  if (!kept || kept->release != ALLOT_VERSION || kept->read_by == head.address()) return false;
  Settings& adopted = kept->settings;
  adopted.network = own.network;
  adopted.head = own.head;
  adopted.source = own.source;
  // The text of a value may differ where its meaning does not.
  own.values = adopted.values;
  return std::exchange(own, adopted) != adopted;
}

HeadDuties::HeadDuties(Daemon& daemon, head::Head& head, bool own_settings_differ, OnProblems on_problems)
    : daemon_(daemon),
      head_(head),
      own_settings_differ_(own_settings_differ),
      on_problems_(std::move(on_problems)),
      timer_(daemon.loop()) {}

void HeadDuties::start() {
  if (head_.term() != 0) review();
}

void HeadDuties::on_settings(const Settings& settings, bool reloaded) {
  if (reloaded) own_settings_differ_ = false;
  if (head_.term() == 0 || own_settings_differ_) return;
  unkept_ = KeptSettings{ALLOT_VERSION, head_.address(), settings};
  if (const Status kept = head_.keep(kKeptSettings, wire::encode(*unkept_)); !kept)
    return log::error("the next head may not have this configuration: {}", kept.error().message);
  unkept_.reset();
}

void HeadDuties::review() {
  if (unkept_ && head_.keep(kKeptSettings, wire::encode(*unkept_))) unkept_.reset();
  std::vector<std::string> addresses;
  std::vector<std::string> problems;
  reviewed_ = head_.heads();
  for (const HeadStatus& each : reviewed_) {
    addresses.push_back(each.address);
    if (!each.active && !(each.negotiator_ready && each.queue_ready))
      problems.push_back(fmt::format("the standby head {} is not ready to take over", each.address));
  }
  if (addresses.size() < 2) problems.emplace_back("the head has no standby yet");
  if (own_settings_differ_) {
    problems.push_back(
        fmt::format("the configuration of the head {} differs from the one in force; `allot reconfig` applies it",
                    head_.address()));
  }
  daemon_.peer_listener().set_heads(head_.term(), std::move(addresses));
  on_problems_(std::move(problems));
  timer_.start(kHeadReviewPause, [this] { review(); });
}

std::optional<Answer> HeadDuties::answer(const Caller& caller, const Call& call) {
  if (call.method == ListHeads::kMessageName) return make_answer(HeadList{reviewed_});
  if (call.method != ForgetHead::kMessageName) return std::nullopt;
  const Result<HeadList> left = forget(caller, call);
  return left ? make_answer(*left) : refuse(left.error());
}

Result<HeadList> HeadDuties::forget(const Caller& caller, const Call& call) {
  if (!caller.owner || caller.relayed) return fail("only root or the pool's owner may forget a head");
  ALLOT_ASSIGN(const Address address,
               parse_address(wire::decode<ForgetHead>(call.body).value_or(ForgetHead{}).address));
  ALLOT_TRY(head_.forget(address.text()));
  log::info("{} had the pool forget the head {}", caller.user, address.text());
  HeadList left{head_.heads()};
  std::erase_if(left.heads, [&](const HeadStatus& each) { return each.address == address.text(); });
  return left;
}

}  // namespace allot::negotiator
