#include "submit/core/queue/dependency_watches.h"

#include <algorithm>

namespace allot::submit {

void DependencyWatches::add(JobId block, const Dependencies& dependencies) {
  for (size_t place = 0; place < dependencies.terms.size(); ++place) {
    const DependencyTerm& term = dependencies.terms[place];
    if (term.kind != DependencyKind::singleton && term.state == DependencyState::open)
      watches_.emplace(term.cluster, term.proc.value_or(kWholeCluster), block, place);
  }
}

void DependencyWatches::remove(JobId block, const Dependencies& dependencies) {
  for (size_t place = 0; place < dependencies.terms.size(); ++place) {
    const DependencyTerm& term = dependencies.terms[place];
    watches_.erase({term.cluster, term.proc.value_or(kWholeCluster), block, place});
  }
}

void DependencyWatches::for_each(int64_t cluster, int64_t lowest, int64_t highest,
                                 const std::function<void(JobId, size_t)>& visit) const {
  const Watch end{cluster, highest + 1, JobId{}, 0};
  for (auto at = watches_.lower_bound({cluster, lowest, JobId{}, 0}); at != watches_.end() && *at < end; ++at)
    visit(std::get<JobId>(*at), std::get<size_t>(*at));
}

bool DependencyWatches::all_of(const std::function<bool(JobId)>& holds) const {
  return std::ranges::all_of(watches_, [&](const Watch& watch) { return holds(std::get<JobId>(watch)); });
}

}  // namespace allot::submit
