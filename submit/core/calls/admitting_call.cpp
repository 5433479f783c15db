#include "submit/core/calls/admitting_call.h"

namespace allot::submit {

Progress AdmittingCall::step() {
  if (filter_.is_awaited()) return Progress::waiting;
  const Result<Progress> progress = advance();
  if (progress) return *progress;
  return refuse(refusal_.value_or(to_refusal(progress.error())));
}

Progress AdmittingCall::on_history(const HistoryPage& page) {
  const Status learnt = targets_.learn(page);
  return learnt ? step() : refuse(learnt.error());
}

Progress AdmittingCall::on_answer(const Answer& answer) {
  const Status learnt = targets_.learn(answer);
  return learnt ? step() : refuse(learnt.error());
}

Progress AdmittingCall::on_disconnected() {
  const bool was_looking = targets_.on_disconnected();
  return counts_.on_disconnected() || was_looking ? step() : Progress::waiting;
}

Progress AdmittingCall::on_admitted(const Admitted& admitted) {
  if (admitted.refusal) return refuse(*admitted.refusal);
  counts_.on_granted();
  return step();
}

Progress AdmittingCall::on_filtered(const FilterVerdict& verdict) {
  if (verdict.refusal) return refuse(*verdict.refusal);
  filter_.on_verdict();
  const Status taken = take_changes(verdict);
  return taken ? step() : refuse(located("as the site's filter changed it", taken.error()));
}

Status AdmittingCall::heed(SubmitRequirements::Verdict verdict) {
  if (verdict.refusal) return refused(*std::move(verdict.refusal));
  warn(std::move(verdict.warnings));
  return {};
}

Error AdmittingCall::refused(Refusal refusal) {
  return Error{refusal_.emplace(std::move(refusal)).message};
}

Status AdmittingCall::within_allowance(const std::function<Status()>& check) {
  Turns::spend(kChangeWork);
  const classad::Meter meter(classad::kJobAllowance);
  Status outcome = check();
  if (!meter.overrun()) return outcome;
  return refused({meter.complaint()});
}

void AdmittingCall::warn(std::vector<std::string> warnings) {
  constexpr size_t kMostWarnings = 10;
  for (std::string& warning : warnings) {
    if (warnings_.size() < kMostWarnings && !contains(warnings_, warning)) warnings_.push_back(std::move(warning));
  }
}

}  // namespace allot::submit
