#include "negotiator/core/licences/probe_report.h"

#include <algorithm>
#include <set>

#include "schema/base/text.h"
#include "schema/resources/amount.h"

namespace allot::negotiator {
namespace {

std::string_view last_bytes(std::string_view text) {
  constexpr size_t kBytesRead = 4096;
  text = trim(text);
  return text.substr(text.size() - std::min(text.size(), kBytesRead));
}

// The last few lines of a command's output, as one.
std::string last_words(std::string_view text) {
  constexpr size_t kLinesKept = 3;
  std::vector<std::string> lines = split_list(last_bytes(text), "\r\n");
  if (lines.size() > kLinesKept) lines.erase(lines.begin(), lines.end() - kLinesKept);
  for (std::string& line : lines) line = report_text(line);
  return join(lines, " / ");
}

Error command_failure(const posix::Finished& finished) {
  std::string words = last_words(finished.errors);
  if (words.empty()) words = last_words(finished.output);
  return fail("failed: it {}{}{}", finished.timed_out ? "timed out" : fmt::format("exited with {}", finished.exit_code),
              words.empty() ? "" : ": ", words);
}

ServerReport read_report(ReportFormat format, std::string_view text) {
  if (format == ReportFormat::rlm) return read_rlmstat(text);
  ServerReport report = read_lmstat(text);
  return format == ReportFormat::any && report.pools.empty() && report.down.empty() ? read_rlmstat(text) : report;
}

Error not_a_report(ReportFormat format, const posix::Finished& finished) {
  const std::string words = last_words(trim(finished.output).empty() ? finished.errors : finished.output);
  if (words.empty()) return fail("failed: it printed nothing");
  if (format == ReportFormat::any) return fail("failed: it printed neither a number nor a licence report: {}", words);
  const bool is_rlm = format == ReportFormat::rlm;
  if (!read_report(is_rlm ? ReportFormat::flexlm : ReportFormat::rlm, finished.output).pools.empty())
    return fail("failed: its report needs Format={}", is_rlm ? "flexlm" : "rlm");
  return fail("failed: it printed no {} report of a feature: {}", is_rlm ? "rlmstat" : "lmstat", words);
}

// By the exact name, else in any letter case. A probe's matlab@flex is the server's matlab.
std::vector<const FeaturePool*> pools_named(const ServerReport& report, std::string_view feature) {
  std::vector<const FeaturePool*> exact;
  std::vector<const FeaturePool*> alike;
  for (const FeaturePool& pool : report.pools) {
    if (iequals(pool.feature, feature)) (pool.feature == feature ? exact : alike).push_back(&pool);
  }
  if (!exact.empty()) return exact;
  const size_t sign = feature.rfind('@');
  return alike.empty() && sign != std::string_view::npos ? pools_named(report, feature.substr(0, sign)) : alike;
}

TokenAnswer sum_pools(const std::vector<const FeaturePool*>& pools, FeaturePool::State state) {
  FeatureUse sum{.feature = pools.front()->feature};
  int64_t issued = 0;
  int64_t in_use = 0;
  int64_t listed = 0;
  std::map<std::tuple<SeatUse, std::string_view, std::string_view>, int64_t> seats;
  for (const FeaturePool* pool : pools) {
    if (pool->state != state) continue;
    issued += pool->issued;
    in_use += pool->in_use;
    for (const SeatLine& line : pool->lines) {
      listed += line.seats;
      if (line.use == SeatUse::queued) {
        sum.lines.push_back(line);
      } else {
        seats[{line.use, line.user, line.host}] += line.seats;
      }
    }
  }
  if (std::max({issued, in_use, listed}) > kLargestAmount.floor())
    return fail("failed: its report has more seats of {} than can be counted", sum.feature);
  int64_t taken = 0;
  for (const auto& [key, count] : seats) {
    sum.lines.push_back({std::get<0>(key), std::string(std::get<1>(key)), std::string(std::get<2>(key)), count});
    taken += count;
  }
  if (state == FeaturePool::State::counted) sum.issued = Amount::whole(issued);
  sum.in_use = Amount::whole(sum.issued ? in_use : std::max(in_use, taken));
  return sum;
}

// A report that ends within a line, and has a feature without its figures, may have lost other features altogether.
bool is_cut_short(const ServerReport& report, std::string_view output) {
  const auto is_unreadable = [](const FeaturePool& pool) { return pool.state == FeaturePool::State::unreadable; };
  return !output.ends_with('\n') && std::ranges::any_of(report.pools, is_unreadable);
}

TokenAnswer answer_for(const ServerReport& report, const std::string& feature, bool cut_short) {
  using State = FeaturePool::State;
  const std::vector<const FeaturePool*> pools = pools_named(report, feature);
  const auto first_that_is = [&](State state) {
    const auto found = std::find_if(pools.begin(), pools.end(), [&](const auto* pool) { return pool->state == state; });
    return found == pools.end() ? nullptr : *found;
  };
  if (const FeaturePool* pool = first_that_is(State::unreadable))
    return fail("failed: its report gives no count for {}: {}", pool->feature, pool->words);
  // Uncounted seats beside counted ones are locked to some machine, and are no use to the others.
  for (const State state : {State::counted, State::uncounted}) {
    if (first_that_is(state) != nullptr) return sum_pools(pools, state);
  }
  if (!report.down.empty()) return NotServed{"reports the server down: " + report.down, true};
  if (!pools.empty())
    return NotServed{fmt::format("reports that {} is not served: {}", pools.front()->feature, pools.front()->words)};
  if (cut_short) return fail("failed: its report breaks off before it gives {}", printable(feature));
  std::vector<std::string> features;
  std::set<std::string_view> named;
  for (const FeaturePool& pool : report.pools) {
    if (named.insert(pool.feature).second) features.push_back(pool.feature);
  }
  const std::optional<std::string> near = nearest_word(feature.substr(0, feature.rfind('@')), features);
  if (near) return NotServed{fmt::format("reports no feature named {} (did you mean {}?)", printable(feature), *near)};
  constexpr size_t kFeaturesNamed = 5;
  const size_t total = features.size();
  features.resize(std::min(total, kFeaturesNamed));
  return NotServed{fmt::format("reports no feature named {}, only {}{}", printable(feature), join(features, ", "),
                               total > kFeaturesNamed ? fmt::format(" and {} more", total - kFeaturesNamed) : "")};
}

}  // namespace

ProbeAnswers read_probe(const LicenceServer& server, const Result<posix::Finished>& finished) {
  ProbeAnswers answers;
  const auto for_all = [&](const TokenAnswer& answer) {
    for (const auto& [token, feature] : server.features) answers[token] = answer;
    return answers;
  };
  if (!finished) return for_all(fail("failed: {}", printable(finished.error().message)));
  if (finished->output.size() >= posix::kMaxCapturedBytes)
    return for_all(fail("failed: it printed {} MiB or more", posix::kMaxCapturedBytes >> 20));
  if (finished->timed_out) return for_all(command_failure(*finished));
  if (const auto seats = parse_amount(trim(finished->output));
      seats && server.format == ReportFormat::any && finished->succeeded())
    return for_all(*seats);

  ServerReport report = read_report(server.format, finished->output);
  if (report.down.empty()) report.down = read_report(server.format, last_bytes(finished->errors)).down;
  // The status commands exit with an error when a server is down, and still report on the others.
  if (report.down.empty() && !finished->succeeded()) return for_all(command_failure(*finished));
  if (report.down.empty() && report.pools.empty()) return for_all(not_a_report(server.format, *finished));
  const bool cut_short = is_cut_short(report, finished->output);
  for (const auto& [token, feature] : server.features) answers[token] = answer_for(report, feature, cut_short);
  return answers;
}

}  // namespace allot::negotiator
