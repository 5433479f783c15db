#include "submit/core/calls/listing.h"

#include <algorithm>

#include "schema/base/clock.h"
#include "schema/base/units.h"
#include "schema/jobs/job_ranking.h"
#include "submit/core/calls/projection.h"
#include "submit/core/calls/selection.h"
#include "submit/core/calls/wait_reason.h"

namespace allot::submit {
namespace {

constexpr size_t kReplyBytes = size_t{128} << 10;
// A wait is answered in one piece, unless that would not fit a frame.
constexpr size_t kWaitReplyBytes = size_t{24} << 20;

// By which a tool puts the histories of several submit daemons in one order.
int64_t left_queue(const BlockRecord& row) {
  for (const attr::Name name : {attr::kCompletionDate, attr::kEnteredCurrentStatus}) {
    const auto found = row.ad.find(std::string(name));
    if (const auto date = found == row.ad.end() ? std::nullopt : parse_integer(found->second)) return *date;
  }
  return 0;
}

class Listing : public CallHandler {
 public:
  Listing(Context& context, CallId id, const Caller& caller, ListJobs request, Selection selection, bool sees_private,
          size_t reply_bytes)
      : CallHandler(context, id, caller),
        request_(std::move(request)),
        selection_(std::move(selection)),
        projection_(request_),
        sees_private_(sees_private),
        reply_bytes_(reply_bytes),
        room_(request_.limit.value_or(INT64_MAX)),
        in_queue_(request_.queued),
        names_jobs_(!request_.filter.ids.empty()) {}

  void search_with(JobRanking ranking) { ranking_ = std::move(ranking); }

  Progress step() override {
    if (reading_) return Progress::waiting;
    if (totals_) return reply(false);
    if (projection_.bytes() >= reply_bytes_) return reply(true);
    if (room_ <= 0) return reply(false);
    if (in_queue_) {
      passed_.emplace_back(context_.counters.history_end, selection_.cursor());
      in_queue_ = !selection_.walk([this](Block& block, const ProcRange& procs) { return add_queued(block, procs); });
      if (in_queue_) return Progress::again;
    }
    if (!request_.ended) return reply(false);
    if (next_row_ < page_.rows.size()) return add_ended();
    if (read_once_ && !page_.next) return reply(false);
    HistoryQuery query{.call = id_,
                       .since = request_.ended_since,
                       .earlier_attempts = request_.earlier_attempts,
                       .up_to = page_.next.value_or(context_.counters.history_end),
                       .rows = kBlocksInACommit};
    selection_.narrow(query);
    context_.effects.queries.push_back(std::move(query));
    reading_ = read_once_ = true;
    return Progress::waiting;
  }

  Progress on_history(const HistoryPage& page) override {
    if (!page.error.empty()) return refuse(Error{page.error, true});
    page_ = page;
    next_row_ = 0;
    parsed_.clear();
    reading_ = false;
    return context_.turns.is_over() ? Progress::again : step();
  }

 protected:
  void list_queue_only() {
    in_queue_ = true;
    request_.ended = false;
  }

 private:
  // Whoever names a single job sees for themselves that it is missing.
  bool lacks_trimmed_jobs() const {
    const WallTime from =
        std::max(request_.ended_since.value_or(WallTime::min()), names_jobs_ ? oldest_array_ : WallTime::min());
    return room_ > 0 && page_.gaps_until && page_.rows_kept < context_.counters.history_rows &&
           from <= *page_.gaps_until;
  }

  void note_cluster(const ClusterRecord& record) {
    submitted_ = 0;
    for (const ProcRange& procs : record.procs) submitted_ += procs.count;
    const auto date = record.ad.find(attr::kQDate);
    if (submitted_ > 1 && date != record.ad.end())
      oldest_array_ = std::min(oldest_array_, from_unix_seconds(parse_integer(date->second).value_or(0)));
  }

  int64_t dropped_from_cluster() const {
    const bool is_wait_for_all =
        reply_bytes_ == kWaitReplyBytes && request_.ended && request_.filter.ids.front().procs.empty();
    return is_wait_for_all ? std::max<int64_t>(submitted_ - (INT64_MAX - room_), 0) : 0;
  }

  // The next rows of a search that has seen every job. Each stays a row of its own, as the totals count it.
  std::vector<ClusterJobs> take_ranked() {
    if (!totals_) {
      totals_ = ranking_->totals();
      ranking_->drop_first(request_.search->skip);
    }
    std::vector<ClusterJobs> rows;
    for (size_t bytes = 0; !ranking_->empty() && bytes < reply_bytes_;) {
      Turns::spend(kReadWork);
      RankedJobs jobs = ranking_->take_first();
      const auto cluster_ad = [&] { return AdView(jobs.cluster_ad->begin(), jobs.cluster_ad->end()); };
      projection_.add(jobs.cluster, cluster_ad, std::move(jobs.block), false);
      bytes += projection_.bytes();
      rows.push_back(std::move(projection_.take().front()));
    }
    return rows;
  }

  Progress reply(bool more) {
    std::vector<ClusterJobs> clusters = ranking_ ? take_ranked() : projection_.take();
    if (ranking_) more = !ranking_->empty();
    Answer list = make_answer(JobList{.submitter = context_.identity.name,
                                      .clusters = std::move(clusters),
                                      .dropped = more ? 0 : dropped_from_cluster(),
                                      .totals = totals_});
    list.more = more;
    if (!more) list.warnings = selection_.warnings();
    if (!more && lacks_trimmed_jobs()) {
      list.warnings.push_back(
          fmt::format("the history lacks some jobs that ended by {}, as it is kept within "
                      "MAX_HISTORY_JOBS and MAX_HISTORY_SIZE",
                      format_timestamp(*page_.gaps_until)));
    }
    return answer(std::move(list), reply_bytes_ == kWaitReplyBytes ? std::optional(caller_.uid) : std::nullopt);
  }

  void add(int64_t cluster, const Caller& owner, const Projection::ClusterAd& cluster_ad, JobBlock block) {
    block.procs.count = std::min(block.procs.count, room_);
    room_ -= block.procs.count;
    if (!request_.with_steps) block.steps.clear();
    const auto cluster_text = [&] {
      const AdView ad = cluster_ad();
      return AdText(ad.begin(), ad.end());
    };
    if (ranking_) return ranking_->add(context_.identity.name, cluster, cluster_text, std::move(block));
    const bool is_new =
        projection_.add(cluster, cluster_ad, std::move(block), sees_private_ || owner.uid == caller_.uid);
    if (is_new && request_.block_limit && --*request_.block_limit <= 0) room_ = 0;
  }

  bool add_queued(const Block& block, const ProcRange& procs) {
    const Cluster& cluster = *block.cluster;
    add(cluster.number, *cluster.owner, [&] { return cluster.ad.view(); },
        {procs, listed_text(context_, block), block.extras ? block.extras->steps : std::vector<StepRecord>()});
    return room_ > 0 && projection_.bytes() < reply_bytes_;
  }

  // A job that left the queue after the walk had passed it has been listed already.
  bool was_listed(const BlockRecord& row, int64_t position) const {
    const auto later =
        std::partition_point(passed_.begin(), passed_.end(), [&](const auto& turn) { return turn.first < position; });
    return later != passed_.end() && JobId{row.cluster, last_proc(row.procs)} < later->second;
  }

  Progress add_ended() {
    while (next_row_ < page_.rows.size()) {
      Turns::spend(kReadWork);
      BlockRecord& row = page_.rows[next_row_];
      const auto record = std::lower_bound(page_.clusters.begin(), page_.clusters.end(), row.cluster,
                                           [](const ClusterRecord& a, int64_t number) { return a.number < number; });
      const bool skipped = record == page_.clusters.end() || record->number != row.cluster ||
                           (!request_.earlier_attempts && was_listed(row, page_.positions.at(next_row_)));
      if (!skipped) {
        if (names_jobs_ && std::exchange(noted_, row.cluster) != row.cluster) note_cluster(*record);
        const ProcRange run = selection_.take_run(row.cluster, record->owner, row.procs, [&] {
          AdPtr& parent = parsed_[row.cluster];
          if (!parent) parent = std::make_shared<const Ad>(stored_ad(record->ad));
          return stored_ad(row.ad, parent);
        });
        if (run.count > 0)
          add(row.cluster, record->owner, [&] { return AdView(record->ad.begin(), record->ad.end()); },
              {run, row.ad, row.steps, left_queue(row)});
      }
      if (skipped || row.procs.count == 0) ++next_row_;
      if (room_ <= 0 || projection_.bytes() >= reply_bytes_ || context_.turns.is_over()) break;
    }
    return next_row_ == page_.rows.size() && !page_.next ? reply(false) : Progress::again;
  }

  ListJobs request_;
  Selection selection_;
  Projection projection_;
  std::optional<JobRanking> ranking_;
  std::optional<JobTotals> totals_;
  bool sees_private_;
  size_t reply_bytes_;
  int64_t room_;
  bool in_queue_;
  bool names_jobs_;
  int64_t noted_ = 0;  // the last named cluster that was read, and its size
  int64_t submitted_ = 0;
  WallTime oldest_array_ = WallTime::max();
  std::vector<std::pair<int64_t, JobId>> passed_;  // at each turn in the queue: the history's end, and the cursor

  bool reading_ = false;
  bool read_once_ = false;
  HistoryPage page_;
  size_t next_row_ = 0;
  std::map<int64_t, AdPtr> parsed_;
};

class WaitCall : public Listing {
 public:
  WaitCall(Context& context, CallId id, const Caller& caller, const WaitForJobs& request, const Selection& selection)
      : Listing(context, id, caller, {.filter = {.ids = {request.jobs}}, .ended = true, .with_steps = true}, selection,
                context.pool.is_admin(caller), kWaitReplyBytes),
        wanted_(request),
        probe_(selection) {}

  Progress step() override {
    if (!is_over_) is_over_ = has_come();
    return is_over_ ? Listing::step() : Progress::waiting;
  }

 private:
  bool has_come() {
    const Cluster* cluster = context_.queue.find_cluster(wanted_.jobs.cluster);
    if (cluster == nullptr || cluster->queued == 0) return true;
    const bool seeks_start = wanted_.until_started && cluster->running > 0;
    bool queued = false;
    bool runs = false;
    Selection walk = probe_;
    const auto visit = [&](const Block& block, const ProcRange&) {
      queued = true;
      runs = seeks_start && block.status == JobStatus::running;
      return seeks_start && !runs;
    };
    while (!walk.walk(visit) && !runs && (seeks_start || !queued)) continue;
    if (runs) list_queue_only();
    return runs || !queued;
  }

  WaitForJobs wanted_;
  Selection probe_;
  bool is_over_ = false;
};

}  // namespace

Result<CallHandlerPtr> make_listing(Context& context, CallId id, const Caller& caller, ListJobs request,
                                    bool sees_private) {
  ALLOT_ASSIGN(Selection selection, Selection::of(context, request.filter, caller, sees_private));
  const std::optional<JobSearch> search = request.search;
  auto listing = std::make_unique<Listing>(context, id, caller, std::move(request), std::move(selection), sees_private,
                                           kReplyBytes);
  if (search) {
    ALLOT_ASSIGN(JobRanking ranking, JobRanking::of(*search, context.now.wall));
    listing->search_with(std::move(ranking));
  }
  return CallHandlerPtr(std::move(listing));
}

Result<CallHandlerPtr> make_wait(Context& context, CallId id, const Caller& caller, const WaitForJobs& request) {
  ALLOT_ASSIGN(const Selection selection, Selection::of(context, {.ids = {request.jobs}}, caller, false));
  const auto attachment = context.attachments.find(request.jobs.cluster);
  if (attachment != context.attachments.end() && !attachment->second.holder &&
      context.queue.find_cluster(request.jobs.cluster)->owner->uid == caller.uid) {
    attachment->second.holder = id;
  }
  return CallHandlerPtr(std::make_unique<WaitCall>(context, id, caller, request, selection));
}

}  // namespace allot::submit
