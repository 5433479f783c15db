// Carries out a JobSearch on the jobs that it is shown: counts all that match, and keeps the first of them in order.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "schema/jobs/job_id.h"
#include "schema/jobs/word_pattern.h"
#include "schema/proto/queue_calls.h"

namespace allot {

inline constexpr int64_t kMostRankedRows = 101'000;

// "12" and "12.*" are a whole cluster. The other forms are those of a listing: "12.3", "12.0-99" and "12.1-9:2".
std::optional<JobSelector> parse_job_range(std::string_view text);

struct RankedJobs {
  std::string submitter;
  int64_t cluster = 0;
  std::shared_ptr<const AdText> cluster_ad;
  JobBlock block;
};

// It reads only attributes that are plain values, and evaluates nothing. So a job costs it little whatever its ad
// holds, and no search can tell anything of a private attribute, which it does not keep either.
class JobRanking {
 public:
  static Result<JobRanking> of(JobSearch search, WallTime now);

  // `cluster_ad` is called unless the last block was of the same cluster.
  void add(const std::string& submitter, int64_t cluster, const std::function<AdText()>& cluster_ad, JobBlock block);

  const JobTotals& totals() const { return totals_; }
  // It keeps as many rows as the search skips and wants.
  bool empty() const { return kept_.empty(); }
  RankedJobs take_first();
  void drop_first(int64_t rows);

 private:
  class Fields;
  using Key = std::tuple<int64_t, std::string, JobId>;

  struct Word {
    std::string text;
    WordPattern pattern;
    std::optional<JobSelector> ids;
  };

  bool passes_filters(const Fields& job) const;
  // A word that names some of the jobs narrows `procs` to them.
  bool has_word(const Fields& job, const Word& word, int64_t cluster, ProcRange& procs) const;
  Key key_of(const Fields& job, JobId id) const;

  JobSearch search_;
  WallTime now_;
  std::vector<Word> words_;
  JobTotals totals_;
  std::multimap<Key, RankedJobs> kept_;
  RankedJobs last_;  // its cluster only
  std::shared_ptr<const Fields> of_cluster_;
};

}  // namespace allot
