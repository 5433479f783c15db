#include "submit/core/calls/projection.h"

#include <utility>

namespace allot::submit {
namespace {

// It errs toward "no".
bool is_plain_literal(std::string_view text) {
  if (text.size() >= 2 && text.front() == '"') return text.find('"', 1) == text.size() - 1;
  return text.find_first_not_of("-0123456789.") == std::string_view::npos || text == "true" || text == "false" ||
         text == "undefined";
}

}  // namespace

// Adds to `shown` what the expressions read, as the block sees it.
void Projection::copy_references(const AdText& own, AdText& shown, std::vector<std::string> expressions,
                                 bool with_private) const {
  if (expressions.empty()) return;
  auto whole = cluster_ad_;
  for (const auto& [name, text] : own) whole.insert_or_assign(name, text);
  Names seen = wanted_;
  const auto show = [&](const std::string& name, const std::string& text) {
    if ((!with_private && attr::has_trait(name, attr::kPrivate)) || !seen.insert(name).second) return;
    shown.emplace(name, text);
    if (!is_plain_literal(text)) expressions.push_back(text);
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

bool Projection::add(int64_t cluster, const std::function<AdText()>& cluster_ad, JobBlock block, bool with_private) {
  const auto is_shown = [&](const std::string& name) {
    if (wanted_.empty() ? iequals(name, attr::kBatchScript) : !wanted_.contains(name)) return false;
    return with_private || !attr::has_trait(name, attr::kPrivate);
  };
  if (clusters_.empty() || clusters_.back().cluster != cluster) {
    AdText& shown = clusters_.emplace_back(ClusterJobs{cluster}).ad;
    cluster_ad_.clear();
    shared_expressions_.clear();
    for (auto& [name, text] : cluster_ad()) {
      if (is_shown(name)) {
        shown.emplace_hint(shown.end(), name, text);
        if (!wanted_.empty() && !is_plain_literal(text)) shared_expressions_.push_back(text);
      }
      cluster_ad_.emplace(name, std::move(text));
    }
    count_bytes(shown);
  }

  const AdText own = std::exchange(block.ad, {});
  std::vector<std::string> expressions = shared_expressions_;
  for (const auto& [name, text] : own) {
    if (!is_shown(name) || (text == "undefined" && !cluster_ad_.contains(name))) continue;
    block.ad.emplace_hint(block.ad.end(), name, text);
    if (!wanted_.empty() && !is_plain_literal(text)) expressions.push_back(text);
  }
  copy_references(own, block.ad, std::move(expressions), with_private);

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
