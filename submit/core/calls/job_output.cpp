#include "submit/core/calls/job_output.h"

#include "schema/jobs/job_run.h"

namespace allot::submit {
namespace {

class OutputCall : public CallHandler {
 public:
  OutputCall(Context& context, CallId id, const Caller& caller, const ReadJobOutput& request)
      : CallHandler(context, id, caller), request_(request) {}

  Progress step() override {
    const Block* block = context_.queue.find(request_.job);
    if (block == nullptr) return read_history(context_.counters.history_end);
    const bool ended = block->status == JobStatus::completed;
    return conclude(context_.queue.view(*block).ad, *block->cluster->owner, ended);
  }

  Progress on_history(const HistoryPage& page) override {
    if (!page.error.empty()) return refuse(Error{page.error, true});
    for (const BlockRecord& row : page.rows) {
      if (!contains(row.procs, request_.job.proc) || page.clusters.empty()) continue;
      const ClusterRecord& cluster = page.clusters.front();
      return conclude(stored_ad(row.ad, std::make_shared<const Ad>(stored_ad(cluster.ad))), cluster.owner, true);
    }
    if (page.next) return read_history(*page.next);
    return refuse(fail("there is no job {} in the queue or the history", to_string(request_.job)));
  }

 private:
  Progress read_history(int64_t up_to) {
    const JobId job = request_.job;
    context_.effects.queries.push_back(
        {.call = id_, .clusters = {job.cluster}, .proc = job.proc, .up_to = up_to, .rows = kBlocksInACommit});
    return Progress::waiting;
  }

  Progress conclude(const Ad& ad, const Caller& owner, bool ended) {
    const classad::Meter meter(classad::kJobAllowance);
    const std::string job = to_string(request_.job);
    if (caller_.uid != owner.uid && (caller_.uid != 0 || caller_.relayed))
      return refuse(fail("job {} is {}'s, and only its owner may read its output", job,
                         context_.pool.settings().privacy.jobs ? "another user" : owner.user));
    const OutputFiles files = output_files(ad);
    JobOutput output{.path = request_.errors ? files.error : files.output,
                     .ended = ended,
                     .attempt = number_of(ad, attr::kNumJobStarts),
                     .appended = flag_of(ad, attr::kAppendOutput)};
    if (output.attempt == 0) {
      output.missing = fmt::format("job {} {}", job, ended ? "never started" : "has not started");
    } else if (output.path.empty()) {
      output.missing = fmt::format("job {} has no file for its {}{}", job, request_.errors ? "errors" : "output",
                                   flag_of(ad, attr::kAttached) ? ": that goes to the command that started it" : "");
    }
    if (!output.missing.empty()) return answer(make_answer(output));
    const std::string transfers = text_of(ad, attr::kShouldTransferFiles);
    const bool comes_at_end = !ended && !transfers.empty() && !iequals(transfers, "NO");
    context_.effects.replies.push_back(
        {.call = id_,
         .read = std::make_shared<OutputRead>(OutputRead{owner, request_, std::move(output), comes_at_end})});
    return Progress::done;
  }

  ReadJobOutput request_;
};

}  // namespace

CallHandlerPtr make_output_read(Context& context, CallId id, const Caller& caller, const ReadJobOutput& request) {
  return std::make_unique<OutputCall>(context, id, caller, request);
}

}  // namespace allot::submit
