#include "submit/core/queue/groups.h"

#include <array>
#include <utility>

#include <boost/container_hash/hash.hpp>

#include "schema/jobs/job_id.h"
#include "schema/wire/stream.h"

namespace allot::submit {
namespace {

constexpr size_t kShortDemandBytes = 2048;
constexpr size_t kShortExpressionBytes = 512;
constexpr size_t kShortNodeList = 32;
constexpr std::array kNodeLists{&Request::required_nodes, &Request::excluded_nodes, &Request::allowed_nodes};

Request take_bulk(Request& request) {
  Request bulk;
  for (auto at = request.ad.begin(); at != request.ad.end();) {
    const auto here = at++;
    if (here->second.size() > kShortExpressionBytes) bulk.ad.insert(request.ad.extract(here));
  }
  for (const auto list : kNodeLists) {
    if ((request.*list).size() > kShortNodeList) std::swap(bulk.*list, request.*list);
  }
  return bulk;
}

void put_back_bulk(Request& request, Request bulk) {
  request.ad.merge(bulk.ad);
  for (const auto list : kNodeLists) {
    if (!(bulk.*list).empty()) std::swap(bulk.*list, request.*list);
  }
}

}  // namespace

PackedDemand::PackedDemand(Demand demand) {
  if (const Request taken = take_bulk(demand.request); taken != Request{}) {
    bulk = std::make_shared<const std::string>(wire::encode(taken));
  }
  for (auto& entry : demand.request.per_machine) {
    wire::put_varint(sizes, 1, static_cast<uint64_t>(entry.second.ticks));
    entry.second = {};
  }
  sizeless = wire::encode(demand);
}

void PackedDemand::share_with(const PackedDemand& other) {
  if (bulk_text() == other.bulk_text()) bulk = other.bulk;
}

bool PackedDemand::operator==(const PackedDemand& other) const {
  return sizes == other.sizes && sizeless == other.sizeless && bulk_text() == other.bulk_text();
}

void GroupBlocks::insert(const ProcRange& procs) {
  Span span{procs.first, last_proc(procs)};
  if (lowest_.last < 0 || span.last < lowest_.last) std::swap(span, lowest_);
  if (span.last < 0) return;
  if (others_ == nullptr) others_ = std::make_unique<std::map<int64_t, int64_t>>();
  others_->emplace(span.last, span.first);
}

void GroupBlocks::erase(const ProcRange& procs) {
  const bool is_lowest = lowest_.last == last_proc(procs);
  if (is_lowest) lowest_ = {};
  if (others_ == nullptr || others_->empty()) return;
  const auto taken = is_lowest ? others_->extract(others_->begin()) : others_->extract(last_proc(procs));
  if (is_lowest) lowest_ = {taken.mapped(), taken.key()};
}

std::vector<int64_t> GroupBlocks::last_procs_below(int64_t proc) const {
  std::vector<int64_t> lasts;
  if (lowest_.last >= 0 && lowest_.last < proc) lasts.push_back(lowest_.last);
  if (others_ == nullptr) return lasts;
  for (auto at = others_->begin(); at != others_->end() && at->first < proc; ++at) lasts.push_back(at->first);
  return lasts;
}

bool GroupBlocks::contains(const ProcRange& procs) const {
  if (lowest_.last == last_proc(procs)) return lowest_.first == procs.first;
  return others_ != nullptr && others_->contains(last_proc(procs)) && others_->at(last_proc(procs)) == procs.first;
}

Demand Group::demand() const {
  Demand demand = wire::decode<Demand>(sizeless.view()).value_or(Demand{});
  if (!bulk.view().empty()) put_back_bulk(demand.request, wire::decode<Request>(bulk.view()).value_or(Request{}));
  std::string_view packed = sizes;
  for (auto& [resource, amount] : demand.request.per_machine) {
    wire::Field size;
    ALLOT_INVARIANT(wire::take_field(packed, size));
    amount.ticks = static_cast<int64_t>(size.scalar);
  }
  demand.group = id;
  demand.count = told;
  demand.cluster = cluster;
  demand.first_proc = blocks.first_proc();
  demand.eligible = eligible;
  return demand;
}

size_t Groups::ByDemand::operator()(const Group* group) const {
  return boost::hash_value(std::tuple<int64_t, const void*, const void*, std::string_view>(
      group->cluster, group->bulk.view().data(), group->sizeless.view().data(), group->sizes));
}

bool Groups::ByDemand::operator()(const Group* a, const Group* b) const {
  return a->cluster == b->cluster && a->bulk.view().data() == b->bulk.view().data() &&
         a->sizeless.view().data() == b->sizeless.view().data() && a->sizes == b->sizes;
}

Group& Groups::join(int64_t cluster, PackedDemand demand, int64_t max_running, WallTime eligible,
                    const ProcRange& procs) {
  auto made = std::make_unique<Group>(Group{.id = GroupId{last_id_ + 1},
                                            .cluster = cluster,
                                            .bulk = demand.bulk ? SharedText(texts_, *demand.bulk) : SharedText(),
                                            .sizeless = {texts_, std::move(demand.sizeless)},
                                            .sizes = std::move(demand.sizes),
                                            .max_running = max_running,
                                            .eligible = eligible});
  const auto [entry, is_new] = by_demand_.insert(made.get());
  Group& group = **entry;
  if (is_new) {
    ++last_id_;
    if (max_running > 0) capped_.emplace(cluster, group.id);
    by_id_.insert(std::move(made));
  }
  add(group, procs);
  return group;
}

void Groups::put_under(const std::shared_ptr<Throttle>& throttle, const Group& group) {
  if (group.max_running == 0 || throttled_.contains(group.id)) return;
  const Throttle::Place place = Throttle::place_of(group.demand());
  throttled_.emplace(group.id, Throttled{throttle, place});
  throttle->add(place, group.max_running);
}

void Groups::set_reason(Group& group, std::string reason) {
  group.reason = {texts_, std::move(reason)};
  if (const auto found = throttled_.find(group.id); found != throttled_.end()) touch(found->second.throttle);
}

void Groups::add(Group& group, const ProcRange& procs) {
  group.blocks.insert(procs);
  group.waiting += procs.count;
  touch(group);
}

void Groups::leave(Group& group, const ProcRange& procs) {
  group.blocks.erase(procs);
  group.waiting -= procs.count;
  touch(group);
}

Group* Groups::find(GroupId id) {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->get();
}

void Groups::touch(Group& group) {
  if (!std::exchange(group.dirty, true)) dirty_.push_back(&group);
}

void Groups::touch_cluster(int64_t cluster) {
  for (auto at = capped_.lower_bound({cluster, {}}); at != capped_.end() && at->first == cluster; ++at) {
    touch(*find(at->second));
  }
}

void Groups::advance_throttles() {
  const auto note = [this](const Group* group) {
    const auto found = throttled_.find(group->id);
    if (found == throttled_.end()) return;
    touch(found->second.throttle);
    found->second.throttle->note_group_of(group->waiting);
    if (group->waiting > 0) return;
    found->second.throttle->remove(found->second.place);
    throttled_.erase(found);
  };
  if (!throttled_.empty()) {
    std::ranges::for_each(dirty_, note);
    std::ranges::for_each(postponed_, note);
  }
  for (const auto& entry : std::exchange(dirty_throttles_, {})) {
    Throttle& throttle = *entry.second;
    const auto awaits_answer = [&](GroupId id) {
      const Group& group = *find(id);
      return group.startable(throttle.running) > 0 && (group.told == 0 || group.reason.view().empty());
    };
    for (const GroupId id : throttle.advance(awaits_answer)) touch(*find(id));
  }
}

void Groups::tell(Group& group, const RunningCount& running, std::vector<FromSubmitter>& messages) {
  group.dirty = false;
  const auto under = throttled_.find(group.id);
  const bool is_withheld = under != throttled_.end() && !under->second.throttle->shows(under->second.place);
  const int64_t count = is_withheld ? 0 : group.startable(group.max_running == 0 ? 0 : running(group.cluster));
  const int64_t before = std::exchange(group.told, count);
  if (count > 0 && before == 0) {
    group.reason = {};
    messages.push_back({group.demand()});
  } else if (count != before || (count == 0 && group.announced)) {
    messages.push_back({DemandCount{group.id, count}});
  }
  group.announced = count > 0;
  if (group.waiting == 0) {
    capped_.erase({group.cluster, group.id});
    by_demand_.erase(&group);
    by_id_.erase(by_id_.find(group.id));
  }
}

void Groups::flush(const RunningCount& running, LinkRoom& link, std::vector<FromSubmitter>& messages) {
  const auto bytes_to_tell = [](const Group& group) {
    return group.told == 0 && group.waiting > 0 ? group.bulk.view().size() + group.sizeless.view().size() : 0;
  };
  advance_throttles();
  for (Group* group : std::exchange(dirty_, {})) {
    if (bytes_to_tell(*group) > kShortDemandBytes) {
      postponed_.push_back(group);
    } else {
      tell(*group, running, messages);
    }
  }
  for (; !postponed_.empty() && link.has_room(); postponed_.pop_front()) {
    link.take(bytes_to_tell(*postponed_.front()));
    tell(*postponed_.front(), running, messages);
  }
}

void Groups::forget_all_told() {
  for (const std::unique_ptr<Group>& group : by_id_) {
    group->told = 0;
    group->announced = false;
    touch(*group);
  }
  std::sort(dirty_.begin(), dirty_.end(), [](const Group* a, const Group* b) { return a->id < b->id; });
}

int64_t Groups::waiting_jobs() const {
  int64_t waiting = 0;
  for (const std::unique_ptr<Group>& group : by_id_) waiting += group->waiting;
  return waiting;
}

}  // namespace allot::submit
