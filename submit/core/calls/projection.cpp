#include "submit/core/calls/projection.h"

#include <algorithm>
#include <utility>

#include "schema/classad/meter.h"

namespace allot::submit {
namespace {

// It errs toward "no".
bool is_plain_literal(std::string_view text) {
  if (text.size() >= 2 && text.front() == '"') return text.find('"', 1) == text.size() - 1;
  return text.find_first_not_of("-0123456789.") == std::string_view::npos || text == "true" || text == "false" ||
         text == "undefined";
}

// Absent if `base` has an attribute that `ad` lacks.
std::optional<AdText> differences_from(const AdText& base, const AdView& ad) {
  AdText differing;
  auto known = base.begin();
  for (const auto& [name, text] : ad) {
    const bool is_known = known != base.end() && known->first == name;
    if (!is_known || known->second != text) differing.emplace_hint(differing.end(), name, text);
    if (is_known) ++known;
  }
  return known == base.end() ? std::optional(std::move(differing)) : std::nullopt;
}

}  // namespace

// Adds to `shown` what the expressions read, as the block sees it.
void Projection::copy_references(const AdView& cluster_ad, const AdText& own, AdText& shown,
                                 std::vector<std::string> expressions, bool with_private) const {
  std::map<std::string_view, std::string_view, ILess> whole(cluster_ad.begin(), cluster_ad.end());
  for (const auto& [name, text] : own) whole.insert_or_assign(name, text);
  Names seen = wanted_;
  const auto show = [&](std::string_view name, std::string_view text) {
    if ((!with_private && attr::has_trait(name, attr::kPrivate)) || !seen.emplace(name).second) return;
    shown.emplace(name, text);
    if (!is_plain_literal(text)) expressions.emplace_back(text);
  };
  while (!expressions.empty()) {
    const auto expr = classad::Expr::parse(expressions.back());
    expressions.pop_back();
    if (!expr) continue;
    if (expr->has_hidden_references()) {
      for (const auto& [name, text] : whole) show(name, text);
    }
    for (const classad::Reference& reference : expr->references()) {
      if (const auto found = whole.find(reference.name); found != whole.end()) show(found->first, found->second);
    }
  }
}

void Projection::count_bytes(const AdText& text) {
  bytes_ += 16;
  for (const auto& [name, expression] : text) bytes_ += name.size() + expression.size() + 6;
}

bool Projection::is_shown(std::string_view name, bool with_private) {
  auto found = traits_.find(name);
  if (found == traits_.end()) {
    const NameTraits traits{wanted_.empty() ? !iequals(name, attr::kBatchScript) : wanted_.contains(name),
                            attr::has_trait(name, attr::kPrivate)};
    found = traits_.emplace(name, traits).first;
  }
  return found->second.is_wanted && (with_private || !found->second.is_private);
}

void Projection::begin_cluster(int64_t cluster, AdView ad, bool with_private) {
  std::erase_if(ad, [&](const auto& attribute) { return !is_shown(attribute.first, with_private); });
  shared_expressions_.clear();
  for (const auto& [name, text] : ad) {
    classad::Meter::charge(name.size() + text.size());
    if (!wanted_.empty() && !is_plain_literal(text)) shared_expressions_.emplace_back(text);
  }
  std::optional<AdText> differing =
      sends_differences_ && !clusters_.empty() ? differences_from(clusters_[last_whole_].ad, ad) : std::nullopt;
  const bool is_whole = !differing;
  if (is_whole) last_whole_ = clusters_.size();
  clusters_.push_back({cluster, is_whole ? AdText(ad.begin(), ad.end()) : *std::move(differing), {}, !is_whole});
  count_bytes(clusters_.back().ad);
}

bool Projection::add(int64_t cluster, const ClusterAd& cluster_ad, JobBlock block, bool with_private) {
  if (clusters_.empty() || clusters_.back().cluster != cluster) begin_cluster(cluster, cluster_ad(), with_private);
  const auto hides_nothing = [&](const std::string& name, const std::string& text) {
    return text == "undefined" &&
           std::ranges::none_of(cluster_ad(), [&](const auto& shared) { return iequals(shared.first, name); });
  };
  const AdText own = std::exchange(block.ad, {});
  std::vector<std::string> expressions = shared_expressions_;
  for (const auto& [name, text] : own) {
    if (!is_shown(name, with_private) || hides_nothing(name, text)) continue;
    block.ad.emplace_hint(block.ad.end(), name, text);
    if (!wanted_.empty() && !is_plain_literal(text)) expressions.push_back(text);
  }
  if (!expressions.empty()) copy_references(cluster_ad(), own, block.ad, std::move(expressions), with_private);

  // Jobs that differ only in what is not shown are listed as one range.
  std::vector<JobBlock>& blocks = clusters_.back().blocks;
  if (!blocks.empty() && block.steps.empty() && blocks.back().steps.empty()) {
    ProcRange& last = blocks.back().procs;
    if (last.step == 1 && block.procs.step == 1 && last.first + last.count == block.procs.first &&
        blocks.back().ad == block.ad && blocks.back().left_queue.has_value() == block.left_queue.has_value()) {
      last.count += block.procs.count;
      return false;
    }
  }
  count_bytes(block.ad);
  for (const StepRecord& step : block.steps) bytes_ += wire::encode(step).size();
  blocks.push_back(std::move(block));
  return true;
}

std::vector<ClusterJobs> Projection::take() {
  bytes_ = 0;
  return std::exchange(clusters_, {});
}

}  // namespace allot::submit
