#include "negotiator/forecast/remedies.h"

#include <algorithm>

#include "config/rules/admission.h"
#include "negotiator/forecast/estimates.h"
#include "negotiator/forecast/limit_raises.h"
#include "schema/base/text.h"
#include "schema/base/units.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_id.h"

namespace allot::negotiator::forecast {
namespace {

constexpr size_t kMostOwnRemedies = 5;
constexpr size_t kMostLimitsRaised = 4;
constexpr size_t kMostChoices = 3;
constexpr int64_t kNoLimit = 1'000'000'000;

// The batch without one of its jobs.
Batch without_job(Batch batch, int64_t ordinal, int64_t& proc) {
  --batch.demand.count;
  auto range = batch.procs.begin();
  for (; ordinal >= range->count; ++range) ordinal -= range->count;
  proc = range->first + ordinal * range->step;
  const ProcRange after{proc + range->step, range->count - ordinal - 1, range->step};
  range->count = ordinal;
  batch.procs.insert(range + 1, after);
  std::erase_if(batch.procs, [](const ProcRange& procs) { return procs.count == 0; });
  return batch;
}

// The last number from `passes` toward `fails` for which the test holds. It holds for `passes`.
int64_t bisect(int64_t passes, int64_t fails, const std::function<bool(int64_t)>& test) {
  while (std::abs(fails - passes) > 1) {
    const int64_t middle = passes + (fails - passes) / 2;
    (test(middle) ? passes : fails) = middle;
  }
  return passes;
}

std::string in_one_line(const Remedy& remedy) {
  return fmt::format("{}{} ({})", remedy.change, remedy.command.empty() ? "" : ": " + remedy.command,
                     remedy.at_once ? "it starts at once"
                     : remedy.start ? "it starts by " + format_timestamp(*remedy.start)
                                    : "it can then run, at no known time");
}

class RemedySearch {
 public:
  RemedySearch(const Backlog& backlog, BatchJob job, const ExplainDemand& query, const Explanation& explanation,
               const WorkClock& clock)
      : backlog_(backlog),
        rules_(*backlog.told.rules),
        now_(backlog.told.now),
        job_(job),
        query_(query),
        explanation_(explanation),
        clock_(clock),
        effort_(clock) {}

  std::vector<TriedRemedy> run() {
    if (query_.own) {
      try_own_alone();
      if (!found_.empty() && found_.front().remedy.at_once) return std::move(found_);
    }
    // An admin's is sought first, as it is the cheapest to find and the effort is bounded.
    std::vector<TriedRemedy> raised;
    for (size_t choice = 0; choice <= query_.demand.request.other_tokens.size() && choice < kMostChoices; ++choice) {
      const size_t tokens = raised_tokens_.size();
      if (auto remedy = raise_limits()) raised.push_back(*std::move(remedy));
      if (raised_tokens_.size() == tokens) break;
    }
    const std::vector<Scale> scales = scales_of(rules_, query_, now_);
    const std::vector<JobChange> alternatives = alternatives_of(rules_, query_, now_);
    const size_t before = found_.size();
    if (explanation_.never) {
      for (const Scale& scale : scales) add_largest(scale, &RemedySearch::could_run);
    }
    for (const Scale& scale : scales) add_largest(scale, &RemedySearch::starts_at_once);
    for (const JobChange& change : alternatives) {
      if (explanation_.never ? could_run(change) : starts_at_once(change)) add(change);
    }
    if (found_.size() == before && !explanation_.never) {
      for (const Scale& scale : scales) add(scale.at(std::max(scale.least, (scale.most + 1) / 2)));
      for (const JobChange& change : alternatives) add(change);
    }
    std::ranges::stable_sort(found_, {},
                             [](const TriedRemedy& tried) { return tried.remedy.start.value_or(WallTime::max()); });
    if (found_.size() > kMostOwnRemedies) found_.resize(kMostOwnRemedies);
    found_.insert(found_.end(), raised.begin(), raised.end());
    std::stable_partition(found_.begin(), found_.end(),
                          [](const TriedRemedy& tried) { return !tried.remedy.by_admin; });
    return std::move(found_);
  }

 private:
  using Test = bool (RemedySearch::*)(const JobChange&);

  struct Trial {
    std::unique_ptr<Projection> projection;
    BatchJob job;

    std::optional<WallTime> start() const { return projection->start_of(job); }
    bool could_run() const { return start() || !projection->explain(job).never; }
  };

  // A job that is edited, or freed of what its queue has in its way, leaves its group. It stays under its
  // submission's cap unless the command takes it out.
  Trial begin_trial(const Request* request, std::shared_ptr<const config::Rulebook> rules = nullptr) const {
    Premise premise{.rules = std::move(rules)};
    BatchJob job = job_;
    if (request != nullptr || query_.own) {
      const Batch& batch = backlog_.batches[job_.place];
      Batch alone = query_.own ? Batch{batch.submitter, batch.demand} : batch;
      if (query_.own && query_.own->command.find(attr::kMaxRunning) == std::string::npos)
        alone.max_running = batch.max_running;
      premise.batches[job_.place] = without_job(batch, job_.ordinal, alone.demand.first_proc);
      alone.procs = {{alone.demand.first_proc, 1, 1}};
      alone.demand.count = 1;
      alone.offered = 0;
      alone.standing = {};
      if (!batch.waits_for_pool(now_)) alone.demand.eligible = now_;
      if (request != nullptr) alone.demand.request = *request;
      job = {backlog_.batches.size(), 0};
      premise.batches[job.place] = std::move(alone);
    }
    Trial trial{std::make_unique<Projection>(backlog_, std::move(premise)), job};
    trial.projection->settle();
    return trial;
  }

  // Whether there is effort left for it, and the submit daemon would take the edit.
  bool may_try(const JobChange& change) const {
    if (effort_.is_spent()) return false;
    return !config::admit(
                rules_, {.request = change.request, .groups = query_.groups, .job_template = query_.job_template}, now_)
                .refusal;
  }
  bool starts_at_once(const JobChange& change) { return may_try(change) && begin_trial(&change.request).start(); }
  bool could_run(const JobChange& change) { return may_try(change) && begin_trial(&change.request).could_run(); }

  // Absent unless the job does better than it would with no change.
  std::optional<Remedy> judge(const Trial& trial, bool could_not_run) const {
    if (!trial.could_run()) return std::nullopt;
    const WallTime to_beat = explanation_.estimated_start.value_or(WallTime::max());
    trial.projection->run(clock_, trial.job, to_beat);
    const std::optional<WallTime> start = trial.start();
    if (start ? *start >= std::min(to_beat, own_start_) : !could_not_run) return std::nullopt;
    return Remedy{.at_once = start == now_, .start = start};
  }

  // Where the queue has something in its way, that is lifted in every trial.
  Remedy worded(Remedy remedy, const std::string& words, const std::string& command) const {
    remedy.change = words;
    remedy.command = command;
    if (!query_.own) return remedy;
    remedy.change = fmt::format("{}, and {}", words, query_.own->change);
    remedy.command = command.empty() ? query_.own->command : command + " && " + query_.own->command;
    remedy.by_admin = remedy.by_admin || query_.own->by_admin;
    return remedy;
  }

  void try_own_alone() {
    const std::optional<Remedy> judged = judge(begin_trial(nullptr), !explanation_.estimated_start);
    if (!judged) return;
    own_start_ = judged->start.value_or(WallTime::max());
    found_.push_back({{query_.own->change, query_.own->command, query_.own->by_admin, judged->at_once, judged->start}});
  }

  void add(const JobChange& change) {
    if (!may_try(change) || !said_.insert(change.words).second) return;
    const std::optional<Remedy> judged = judge(begin_trial(&change.request), explanation_.never);
    if (!judged) return;
    const std::string command =
        query_.job ? fmt::format("allot qedit {} {}", to_string(*query_.job), change.edits) : "";
    found_.push_back({worded(*judged, change.words, command), change.request});
  }

  void add_largest(const Scale& scale, Test test) {
    const auto passes = [&](int64_t steps) { return (this->*test)(scale.at(steps)); };
    if (!passes(scale.least)) return;
    int64_t most = passes(scale.most) ? scale.most : bisect(scale.least, scale.most, passes);
    if (scale.shrinks_with_time && test == &RemedySearch::starts_at_once && most < scale.most &&
        could_run(scale.at(most + 1)))
      --most;
    if (most >= scale.least) add(scale.at(most));
  }

  using Raises = std::vector<std::pair<LimitRaise, int64_t>>;

  std::shared_ptr<const config::Rulebook> rules_with(const Raises& raises) const {
    Policy policy = rules_.policy();
    for (const auto& [raise, most] : raises) raise.apply(policy, Amount::whole(most));
    return backlog_.rules_under(std::move(policy));
  }

  bool add_raises(const std::vector<Blocker>& blockers, Raises& raises) const {
    const size_t before = raises.size();
    for (const Blocker& blocker : blockers) {
      const auto is_its = [&](const auto& known) {
        const Blocker& other = known.first.blocker;
        return other.limit == blocker.limit && other.key == blocker.key && other.resource == blocker.resource;
      };
      if (std::ranges::any_of(raises, is_its) ||
          (blocker.kind == BlockKind::token && raised_tokens_.contains(blocker.limit)))
        continue;
      if (auto raise = raise_for(rules_, query_.demand.request.facts, blocker))
        raises.emplace_back(*std::move(raise), kNoLimit);
    }
    return raises.size() > before;
  }

  // Lowers each raise to the least that still does, and drops those that are not needed.
  void lower_raises(Raises& raises, const std::function<bool(const Raises&)>& is_enough) const {
    for (size_t i = raises.size(); i-- > 0;) {
      Raises tried = raises;
      tried.erase(tried.begin() + static_cast<ptrdiff_t>(i));
      if (!tried.empty() && is_enough(tried)) {
        raises = std::move(tried);
        continue;
      }
      const Blocker& blocker = raises[i].first.blocker;
      if (!blocker.maximum) continue;
      tried = raises;
      const auto passes = [&](int64_t most) { return tried[i].second = most, is_enough(tried); };
      int64_t low = blocker.maximum->floor();
      int64_t high = std::max(low + 1, (blocker.used + blocker.wanted).ceil());
      for (int64_t stride = 1; high < kNoLimit && !passes(high); stride *= 2) low = std::exchange(high, high + stride);
      const int64_t step = raises[i].first.step;
      raises[i].second = (bisect(std::min(high, kNoLimit), low, passes) + step - 1) / step * step;
    }
  }

  // The jobs ahead take their part of whatever is raised, and may then fill another limit.
  std::optional<TriedRemedy> raise_limits() {
    Raises raises;
    bool starts = false;
    bool could = false;
    for (std::vector<Blocker> blockers = explanation_.blockers; !starts && add_raises(blockers, raises);) {
      if (raises.size() > kMostLimitsRaised) return std::nullopt;
      const Trial trial = begin_trial(nullptr, rules_with(raises));
      starts = trial.start().has_value();
      could = trial.could_run();
      if (!starts) blockers = trial.projection->explain(trial.job).blockers;
    }
    if (!starts && !(could && explanation_.never)) return std::nullopt;
    lower_raises(raises, [&](const Raises& tried) {
      if (effort_.is_spent()) return false;
      const Trial trial = begin_trial(nullptr, rules_with(tried));
      return starts ? trial.start().has_value() : trial.could_run();
    });

    std::vector<std::string> words;
    std::vector<std::string> commands;
    for (const auto& [raise, most] : raises) {
      if (most >= kNoLimit && raise.blocker.maximum) return std::nullopt;
      if (raise.blocker.kind == BlockKind::token) raised_tokens_.insert(raise.blocker.limit);
      words.push_back(raise.words(Amount::whole(most)));
      if (raise.command) commands.push_back(raise.command(Amount::whole(most)));
    }
    const auto rules = rules_with(raises);
    std::optional<Remedy> judged = judge(begin_trial(nullptr, rules), explanation_.never);
    if (!judged) return std::nullopt;
    judged->by_admin = true;
    return TriedRemedy{.remedy = worded(*judged, "have an admin " + join(words, ", and "), join(commands, " && ")),
                       .rules = rules};
  }

  const Backlog& backlog_;
  const config::Rulebook& rules_;
  const WallTime now_;
  const BatchJob job_;
  const ExplainDemand& query_;
  const Explanation& explanation_;
  const WorkClock& clock_;
  const Effort effort_;
  WallTime own_start_ = WallTime::max();  // with nothing changed but what the queue has in its way
  std::set<std::string> said_;
  std::set<std::string> raised_tokens_;  // a further search must use another of the job's alternatives
  std::vector<TriedRemedy> found_;
};

}  // namespace

std::vector<TriedRemedy> find_remedies(const Backlog& backlog, BatchJob job, const ExplainDemand& query,
                                       const Explanation& explanation, const WorkClock& clock) {
  if (explanation.estimated_start == backlog.told.now || job.ordinal < backlog.batches[job.place].offered) return {};
  return RemedySearch(backlog, job, query, explanation, clock).run();
}

void complete_explanation(const Backlog& backlog, const std::string& submitter, const ExplainDemand& query,
                          const WorkClock& clock, Explanation& explanation) {
  const std::optional<BatchJob> job = find_job(backlog, submitter, query);
  if (!job) {
    explanation.no_estimate = "it was not waiting for the pool when the forecast was made";
    return;
  }
  add_estimates(backlog, *job, clock, explanation);
  for (TriedRemedy& tried : find_remedies(backlog, *job, query, explanation, clock)) {
    explanation.remedies.push_back(in_one_line(tried.remedy));
    explanation.tried.push_back(std::move(tried.remedy));
  }
  if (!explanation.tried.empty()) explanation.hints.clear();
}

}  // namespace allot::negotiator::forecast
