#include "startd_agent/shepherd/pmi/pmi_exchange.h"

#include "schema/base/text.h"
#include "schema/jobs/step_layout.h"

namespace allot::agent {

PmiExchange::PmiExchange(PmiSetup setup, std::function<void(const FromPmi&)> tell_shepherd)
    : setup_(std::move(setup)),
      shares_by_rank_(allot::shares_by_rank(setup_.place)),
      tell_shepherd_(std::move(tell_shepherd)) {}

void PmiExchange::abort(int rank, int exit_code) const {
  // A shell would take 256 for success.
  const int code = exit_code != 0 && exit_code % 256 == 0 ? 1 : exit_code & 255;
  tell_shepherd({.aborted = Outcome{.exit_code = code,
                                    .detail = fmt::format("{}: task {} aborted the step with code {}", here().machine,
                                                          rank, exit_code)}});
}

std::set<int> PmiExchange::all_shares() const {
  return {shares_by_rank_.begin(), shares_by_rank_.end()};
}

void PmiExchange::fence(const std::string& name, const std::set<int>& shares, const std::string& data, Delivery done) {
  Letter letter{.kind = LetterKind::fence, .subject = fmt::format("{}#{}", name, ++times_fenced_[name]), .data = data};
  for (const int share : shares) {
    if (share != setup_.share) letter.to.push_back(setup_.place.shares[share].machine);
  }
  Fence& fence = fences_[letter.subject];
  fence.expected = letter.to.size() + 1;
  fence.done = std::move(done);
  if (fence.expected == setup_.place.shares.size()) letter.to.clear();
  if (fence.expected > 1) tell_shepherd({.letter = letter});
  arrive(letter.subject, data);
}

void PmiExchange::arrive(const std::string& subject, const std::string& data) {
  Fence& fence = fences_[subject];
  fence.data += data;
  if (++fence.arrived != fence.expected) return;
  Fence whole = std::move(fence);
  fences_.erase(subject);
  whole.done(std::move(whole.data));
}

void PmiExchange::ask(int rank, Delivery done) {
  const std::string subject = std::to_string(rank);
  questions_.emplace(subject, std::move(done));
  const std::string& machine = setup_.place.shares[shares_by_rank_.at(rank)].machine;
  tell_shepherd({.letter = Letter{.to = {machine}, .kind = LetterKind::question, .subject = subject}});
}

void PmiExchange::on_letter(Letter letter) {
  if (letter.kind == LetterKind::fence) {
    arrive(letter.subject, letter.data);
  } else if (letter.kind == LetterKind::question && publisher_) {
    publisher_(static_cast<int>(parse_integer(letter.subject).value_or(0)), [this, letter](std::string data) {
      tell_shepherd(
          {.letter = Letter{
               .to = {letter.from}, .kind = LetterKind::reply, .subject = letter.subject, .data = std::move(data)}});
    });
  } else if (const auto question = questions_.extract(letter.subject); !question.empty()) {
    question.mapped()(std::move(letter.data));
  }
}

}  // namespace allot::agent
