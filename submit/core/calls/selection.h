// Which jobs a JobFilter chooses, and a walk over those in the queue that can stop and go on.
#pragma once

#include <functional>

#include "config/privacy/viewer.h"
#include "schema/proto/queue_calls.h"
#include "submit/core/lifecycle/context.h"

namespace allot::submit {

class Selection {
 public:
  // The constraint sees the private attributes of the caller's own jobs, and of all with `sees_private`. A job that
  // PrivateData hides from the caller is never chosen.
  static Result<Selection> of(Context& context, JobFilter filter, const Caller& caller, bool sees_private);

  // Whether the filter has ids or users, and not only a constraint.
  bool names_jobs() const { return !ids_.empty() || !users_.empty(); }

  bool names_only_ids() const { return !ids_.empty() && users_.empty(); }

  // Looks at the first of `procs`, and takes it from them with all the neighbours that are judged with it. Returns
  // them if they are chosen, and otherwise none. `ad` is called only if it is needed.
  ProcRange take_run(int64_t cluster, const Caller& owner, ProcRange& procs, const std::function<Ad()>& ad);

  // Calls `visit` for the next chosen jobs, which it may take from the queue, until it returns false or the turn is
  // over. Returns whether the end of the queue was reached.
  bool walk(const std::function<bool(Block&, const ProcRange&)>& visit);
  // The first job that the walk has not passed.
  JobId cursor() const { return cursor_; }

  // Says so if jobs were passed over because the constraint needed too much work on them.
  std::vector<std::string> warnings() const;

  // Narrows a query to the rows that may be chosen.
  void narrow(HistoryQuery& query) const;

 private:
  explicit Selection(Context& context) : context_(&context) {}
  Block* next_block();
  ProcRange first_named_run(int64_t cluster, const Caller& owner, const ProcRange& procs) const;

  Context* context_;
  std::map<int64_t, std::vector<ProcRange>> ids_;
  std::set<std::string> users_;
  std::optional<classad::Expr> constraint_;
  int64_t allowance_ = 0;  // for each evaluation of the constraint
  int64_t unjudged_ = 0;
  JobId first_unjudged_;
  uint32_t caller_uid_ = 0;
  config::Viewer viewer_;
  bool sees_private_ = false;
  JobId cursor_;
};

}  // namespace allot::submit
