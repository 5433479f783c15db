// An address and a request's body are read or refused, and an action that is accepted names its jobs.
#include "negotiator/web/http.h"
#include "negotiator/web/job_requests.h"
#include "schema/jobs/word_pattern.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const std::string_view text(data, size);
  (void)allot::web::parse_target(text);
  if (const auto word = allot::WordPattern::of(text.substr(0, 200))) (void)word->occurs_in(text);
  if (const auto submission = allot::web::parse_submission(text, {}))
    ALLOT_INVARIANT(submission->request.jobs.blocks.at(0).procs.count >= 1);
  if (const auto action = allot::web::parse_action(text, allot::JobAction::remove))
    ALLOT_INVARIANT(!action->request.filter.ids.empty());
  return 0;
}
