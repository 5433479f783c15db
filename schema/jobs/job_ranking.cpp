#include "schema/jobs/job_ranking.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/classad/expr.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_state.h"

namespace allot {
namespace {

constexpr size_t kMostSearchWords = 16;
constexpr size_t kLongestSearchWord = 200;
constexpr size_t kLongestSearchedText = 4096;
constexpr size_t kLongestSortedText = 200;

std::string literal_string(std::string_view text) {
  if (text.size() < 2 || text.front() != '"') return {};
  const std::string_view inner = text.substr(1, std::min(text.size() - 2, kLongestSearchedText));
  if (inner.find_first_of("\\\"") == std::string_view::npos) return std::string(inner);
  const Result<classad::Expr> expr = classad::Expr::parse(text);
  const std::string* value = expr && expr->literal() != nullptr ? expr->literal()->as_string() : nullptr;
  return value == nullptr ? std::string() : value->substr(0, kLongestSearchedText);
}

bool lists_name(std::string_view list, std::string_view name) {
  return std::ranges::any_of(split_list(list, ", |"),
                             [&](std::string_view item) { return iequals(item.substr(0, item.find(':')), name); });
}

void drop_private_attributes(AdText& ad) {
  static const std::vector<attr::Name> hidden =
      attr::names_where([](const attr::Description& row) { return row.has(attr::kPrivate); });
  std::erase_if(ad, [](const auto& entry) {
    return std::ranges::any_of(hidden, [&](attr::Name name) { return iequals(name, entry.first); });
  });
}

ProcRange procs_from(const ProcRange& procs, int64_t lowest) {
  const int64_t passed = lowest > procs.first ? (lowest - procs.first + procs.step - 1) / procs.step : 0;
  return {procs.first + passed * procs.step, procs.count - passed, procs.step};
}

std::optional<ProcRange> procs_in_both(const ProcRange& procs, const ProcRange& wanted) {
  const int64_t last = std::min(last_proc(procs), last_proc(wanted));
  const int64_t step = std::lcm(procs.step, wanted.step);
  for (int64_t proc = procs_from(procs, wanted.first).first; proc <= last; proc += procs.step) {
    if (contains(wanted, proc)) return ProcRange{proc, (last - proc) / step + 1, step};
  }
  return std::nullopt;
}

}  // namespace

std::optional<JobSelector> parse_job_range(std::string_view text) {
  if (text.ends_with(".*") && text.find_first_not_of("0123456789") == text.size() - 2) text.remove_suffix(2);
  const size_t dash = text.find('-');
  const std::optional<JobName> name = parse_job_name(text.substr(0, dash));
  if (!name || (dash != std::string_view::npos && !name->proc)) return std::nullopt;
  if (!name->proc) return JobSelector{name->cluster};
  if (dash == std::string_view::npos) return JobSelector{name->cluster, {{*name->proc, 1, 1}}};
  const std::vector<std::string_view> rest = split_exact(text.substr(dash + 1), ':');
  const int64_t last = parse_integer(rest.front()).value_or(-1);
  const int64_t step = rest.size() == 1 ? 1 : parse_integer(rest[1]).value_or(0);
  if (rest.size() > 2 || last < *name->proc || last >= kProcLimit || step < 1 || step >= kProcLimit)
    return std::nullopt;
  return JobSelector{name->cluster, {{*name->proc, (last - *name->proc) / step + 1, step}}};
}

// The attributes that a search reads. It refers to the ads that it was laid over.
class JobRanking::Fields {
 public:
  // clang-format off
  enum Field : uint8_t { owner, account, partition, qos, limits, held_limits, nodes, batch_name, cmd, arguments, args,
                         reason, reason_name, status, end_state, submitted, started, ended, wall_clock, count };
  // clang-format on

  void lay_over(const AdText& ad) {
    static const std::map<std::string_view, Field, ILess> named = {
        {attr::kOwner, owner},
        {attr::kAccount, account},
        {attr::kPartition, partition},
        {attr::kQos, qos},
        {attr::kConcurrencyLimits, limits},
        {attr::kAllocLimits, held_limits},
        {attr::kAllocNodes, nodes},
        {attr::kJobBatchName, batch_name},
        {attr::kCmd, cmd},
        {attr::kArguments, arguments},
        {attr::kArgs, args},
        {attr::kLastRejMatchReason, reason},
        {attr::kPendingReason, reason_name},
        {attr::kJobStatus, status},
        {attr::kEndState, end_state},
        {attr::kQDate, submitted},
        {attr::kJobCurrentStartDate, started},
        {attr::kCompletionDate, ended},
        {attr::kRemoteWallClockTime, wall_clock},
    };
    for (const auto& [name, text] : ad) {
      if (const auto found = named.find(name); found != named.end()) texts_.at(found->second) = text;
    }
  }

  std::string text(Field field) const { return literal_string(texts_.at(field)); }
  int64_t number(Field field) const { return parse_integer(texts_.at(field)).value_or(0); }
  bool has_token(std::string_view name) const {
    return lists_name(text(limits), name) || lists_name(text(held_limits), name);
  }

  // As JobSummary has it.
  std::string state() const {
    switch (static_cast<JobStatus>(number(status))) {
      case JobStatus::running:
        return "running";
      case JobStatus::held:
        return "held";
      case JobStatus::removed:
        return "removed";
      case JobStatus::completed:
        break;
      default:
        return "waiting";
    }
    std::string word = to_lower(text(end_state));
    std::ranges::replace(word, '_', ' ');
    return word.empty() ? "completed" : word;
  }

  std::string title() const {
    if (std::string name = text(batch_name); !name.empty()) return name;
    const std::string program = text(cmd);
    return program.substr(program.rfind('/') + 1) + " " + text(arguments) + text(args);
  }

 private:
  std::array<std::string_view, count> texts_;
};

Result<JobRanking> JobRanking::of(JobSearch search, WallTime now) {
  if (search.skip < 0 || search.rows < 1 || search.rows > kMostRankedRows - search.skip)
    return fail("a search reaches its first {} rows only; narrow it, or turn its order round", kMostRankedRows);
  if (search.words.size() > kMostSearchWords) return fail("search: give at most {} words", kMostSearchWords);
  JobRanking ranking;
  for (const std::string& word : search.words) {
    if (word.size() > kLongestSearchWord) return fail("search: a word has at most {} bytes", kLongestSearchWord);
    ALLOT_ASSIGN(WordPattern pattern, WordPattern::of(word));
    ranking.words_.push_back({word, std::move(pattern), parse_job_range(word)});
  }
  ranking.search_ = std::move(search);
  ranking.now_ = now;
  return ranking;
}

bool JobRanking::passes_filters(const Fields& job) const {
  const auto lists = [&](Fields::Field field, const std::string& name) {
    return name.empty() || lists_name(job.text(field), name);
  };
  const int64_t submitted = job.number(Fields::submitted);
  return (!search_.submitted_from || submitted >= unix_seconds(*search_.submitted_from)) &&
         (!search_.submitted_before || submitted < unix_seconds(*search_.submitted_before)) &&
         lists(Fields::account, search_.account) && lists(Fields::partition, search_.partition) &&
         lists(Fields::qos, search_.qos) && lists(Fields::nodes, search_.machine) &&
         (search_.token.empty() || job.has_token(search_.token));
}

bool JobRanking::has_word(const Fields& job, const Word& word, int64_t cluster, ProcRange& procs) const {
  if (word.ids) {
    std::optional<ProcRange> named;
    if (word.ids->cluster == cluster)
      named = word.ids->procs.empty() ? procs : procs_in_both(procs, word.ids->procs.front());
    // Numbers abound in arguments and reasons.
    if (!named) return word.pattern.occurs_in(job.text(Fields::batch_name));
    procs = *named;
    return true;
  }
  const auto mentions = [&](Fields::Field field) { return word.pattern.occurs_in(job.text(field)); };
  const auto names = [&](Fields::Field field) {
    return word.text.find('*') == std::string::npos ? lists_name(job.text(field), word.text) : mentions(field);
  };
  return std::ranges::any_of(std::array{Fields::batch_name, Fields::cmd, Fields::arguments, Fields::args,
                                        Fields::reason, Fields::reason_name},
                             mentions) ||
         std::ranges::any_of(std::array{Fields::owner, Fields::account, Fields::partition, Fields::qos, Fields::limits,
                                        Fields::held_limits, Fields::nodes},
                             names);
}

JobRanking::Key JobRanking::key_of(const Fields& job, JobId id) const {
  switch (search_.order) {
    case JobOrder::submitted:
      return {job.number(Fields::submitted), "", id};
    case JobOrder::ended:
      return {job.number(Fields::ended), "", id};
    case JobOrder::user:
      return {0, job.text(Fields::owner), id};
    case JobOrder::name:
      return {0, to_lower(job.title().substr(0, kLongestSortedText)), id};
    case JobOrder::state:
      return {0, job.state(), id};
    case JobOrder::run_time:
      return {
          job.state() == "running" ? unix_seconds(now_) - job.number(Fields::started) : job.number(Fields::wall_clock),
          "", id};
    default:
      return {0, "", id};
  }
}

void JobRanking::add(const std::string& submitter, int64_t cluster, const std::function<AdText()>& cluster_ad,
                     JobBlock block) {
  if (block.procs.step < 1) return;
  if (const std::optional<JobId>& lowest = search_.lowest_id) {
    if (cluster == lowest->cluster) block.procs = procs_from(block.procs, lowest->proc);
    if (cluster < lowest->cluster || block.procs.count <= 0) return;
  }
  if (!of_cluster_ || cluster != last_.cluster || submitter != last_.submitter) {
    AdText ad = cluster_ad();
    drop_private_attributes(ad);
    last_ = {submitter, cluster, std::make_shared<const AdText>(std::move(ad))};
    Fields fields;
    fields.lay_over(*last_.cluster_ad);
    of_cluster_ = std::make_shared<const Fields>(fields);
  }
  Fields job = *of_cluster_;
  job.lay_over(block.ad);
  const std::string state = job.state();
  if ((!search_.states.empty() && !contains(search_.states, state)) || !passes_filters(job)) return;
  for (const Word& word : words_) {
    if (!has_word(job, word, cluster, block.procs)) return;
  }
  ++totals_.rows;
  totals_.jobs[state] += block.procs.count;

  Key key = key_of(job, {cluster, block.procs.first});
  if (std::ssize(kept_) == search_.skip + search_.rows) {
    const auto worst = search_.descending ? kept_.begin() : std::prev(kept_.end());
    if (search_.descending ? key <= worst->first : key >= worst->first) return;
    kept_.erase(worst);
  }
  drop_private_attributes(block.ad);
  kept_.emplace(std::move(key), RankedJobs{submitter, cluster, last_.cluster_ad, std::move(block)});
}

RankedJobs JobRanking::take_first() {
  return std::move(kept_.extract(search_.descending ? std::prev(kept_.end()) : kept_.begin()).mapped());
}

void JobRanking::drop_first(int64_t rows) {
  for (; rows > 0 && !empty(); --rows) take_first();
}

}  // namespace allot
