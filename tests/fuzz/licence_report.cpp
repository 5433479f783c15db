// Whatever a licence server's command prints, each token gets an answer whose figures are sane and whose text is safe.
#include "negotiator/core/licences/probe_report.h"
#include "schema/base/text.h"
#include "schema/resources/amount.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace allot;
  using namespace allot::negotiator;
  const std::string text(data, size);
  const auto is_safe = [](const std::string& words) { return printable(words) == words; };
  for (const ReportFormat format : {ReportFormat::flexlm, ReportFormat::rlm, ReportFormat::any}) {
    const LicenceServer server{.format = format, .features = {{"vcs", "vcs"}, {"nuke", "nuke_r@farm"}}};
    const ProbeAnswers answers =
        read_probe(server, posix::Finished{.exit_code = size % 8 == 0 ? 1 : 0, .output = text, .errors = text});
    ALLOT_INVARIANT(answers.size() == 2);
    for (const auto& [token, answer] : answers) {
      if (const auto* error = std::get_if<Error>(&answer)) ALLOT_INVARIANT(is_safe(error->message));
      if (const auto* refusal = std::get_if<NotServed>(&answer)) ALLOT_INVARIANT(is_safe(refusal->why));
      const auto* use = std::get_if<FeatureUse>(&answer);
      if (use == nullptr) continue;
      for (const Amount figure : {use->in_use, use->issued.value_or(Amount{})})
        ALLOT_INVARIANT(figure >= Amount{} && figure <= kLargestAmount);
      for (const SeatLine& line : use->lines)
        ALLOT_INVARIANT(line.seats >= 0 && is_safe(line.user) && is_safe(line.host));
    }
  }
  return 0;
}
