#include "config/rules/slot_weight.h"

#include <algorithm>

#include "schema/classad/evaluate.h"
#include "schema/resources/amount.h"

namespace allot::config {
namespace {

constexpr std::pair<std::string_view, std::string_view> kWeighedAttributes[] = {
    {"Cpus", "cpu"}, {"Memory", "mem"}, {"Disk", "disk"}, {"GPUs", "gres/gpu"}};

std::optional<std::string> weighed_resource(const std::string& attribute, const Settings& settings) {
  for (const auto& [name, resource] : kWeighedAttributes) {
    if (iequals(name, attribute)) return std::string(resource);
  }
  const auto is_it = [&](const GresSpec& gres) { return iequals(gres.name, attribute); };
  const auto has_it = [&](const NodeSpec& node) { return std::ranges::any_of(node.gres, is_it); };
  if (std::ranges::any_of(settings.shape.resources, is_it) || std::ranges::any_of(settings.nodes, has_it))
    return std::string(kGresPrefix) + to_lower(attribute);
  return std::nullopt;
}

}  // namespace

Result<SlotWeight> SlotWeight::parse(std::string_view expression, const Settings& settings) {
  SlotWeight weight;
  ALLOT_ASSIGN(weight.expr_, classad::Expr::parse(expression));
  if (weight.expr_.reads_time() || weight.expr_.reads_randomness() || weight.expr_.has_hidden_references())
    return fail("it must give the same job the same weight each time");
  for (const classad::Reference& reference : weight.expr_.references()) {
    const std::optional<std::string> resource = weighed_resource(reference.name, settings);
    if (!resource || reference.scope == classad::Scope::target) {
      return fail("it reads {}{}, and may read only Cpus, Memory, Disk, GPUs and the other machine resources",
                  resource ? "TARGET." : "", printable(reference.name));
    }
    weight.resources_.emplace_back(reference.name, *resource);
  }
  return weight;
}

std::optional<double> SlotWeight::of(const Tres& charged) const {
  const int64_t machines = std::max<int64_t>(amount_of(charged, "node").floor(), 1);
  classad::Ad slot;
  for (const auto& [attribute, resource] : resources_) {
    const Amount share{amount_of(charged, resource).ticks / machines};
    // As in a slot's ad, a whole amount is an integer, so Memory / 1024 rounds down.
    slot.set(attribute, share.floor() == share.ceil() ? classad::Value(share.floor()) : classad::Value(share.real()));
  }
  const std::optional<double> each = classad::evaluate(expr_, {.my = &slot}).as_real();
  if (!each || !(*each >= 0)) return std::nullopt;
  return std::min(*each * static_cast<double>(machines), kLargestAmount.real());
}

}  // namespace allot::config
