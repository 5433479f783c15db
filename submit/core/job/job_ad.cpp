#include "submit/core/job/job_ad.h"

#include <algorithm>

#include "schema/base/clock.h"

namespace allot::submit {

const classad::Expr* given(const Ad& ad, std::string_view name) {
  const classad::Expr* expr = ad.find(name);
  if (expr == nullptr) return nullptr;
  const classad::Value* literal = expr->literal();
  return literal != nullptr && literal->is_undefined() ? nullptr : expr;
}

std::optional<WallTime> date_of(const Ad& ad, std::string_view name) {
  constexpr int64_t kYear9999 = 253'370'764'800;
  const auto seconds = ad.get_integer(name);
  if (!seconds) return std::nullopt;
  return from_unix_seconds(std::clamp<int64_t>(*seconds, 0, kYear9999));
}

WallTime earliest_start(const Ad& ad) {
  return std::max(date_of(ad, attr::kDeferralTime), date_of(ad, attr::kDeniedUntil)).value_or(WallTime{});
}

JobDialect dialect_of(const Ad& ad) {
  const std::string name = text_of(ad, attr::kDialect);
  if (name == "slurm") return JobDialect::slurm;
  return name == "condor" ? JobDialect::condor : JobDialect::native;
}

Ad stored_ad(const AdText& text, AdPtr parent) {
  Ad ad(std::move(parent));
  for (const auto& [name, expression] : text) {
    if (!ad.set_text(name, expression)) ad.set(name, classad::Value::error());
  }
  return ad;
}

void add_id(Ad& ad, std::string_view submitter, JobId job) {
  ad.set(attr::kClusterId, job.cluster);
  ad.set(attr::kProcId, job.proc);
  ad.set(attr::kGlobalJobId, fmt::format("{}#{}.{}", submitter, job.cluster, job.proc));
}

void drop_id(AdText& text) {
  for (const std::string_view name : {attr::kClusterId, attr::kProcId, attr::kGlobalJobId}) {
    if (const auto found = text.find(name); found != text.end()) text.erase(found);
  }
}

bool reads_any(const Ad& ad, std::vector<const classad::Expr*> expressions, std::span<const attr::Name> names) {
  const classad::References read = ad.references_of(std::move(expressions));
  const auto is_named = [&](const std::string& found) {
    return std::ranges::any_of(names, [&](attr::Name name) { return iequals(name, found); });
  };
  return read.incomplete || std::ranges::any_of(read.own, is_named) || std::ranges::any_of(read.target, is_named);
}

std::string path_from(const Ad& ad, std::string_view path) {
  if (path.empty() || path == "/dev/null") return {};
  if (path.front() == '/') return std::string(path);
  const std::string folder = text_of(ad, attr::kIwd);
  return fmt::format("{}{}{}", folder, folder.ends_with('/') ? "" : "/", path);
}

std::optional<WallTime> last_start_of(const Ad& job) {
  const std::optional<WallTime> deadline = date_of(job, attr::kDeadline);
  if (!deadline) return std::nullopt;
  const int64_t limit = std::clamp<int64_t>(number_of(job, attr::kTimeLimit), 0, INT32_MAX);
  return *deadline - Seconds{limit};
}

}  // namespace allot::submit
