#include "negotiator/core/offer_window.h"

namespace allot::negotiator {
namespace {

constexpr size_t kWindowBytes = size_t{192} << 20;
// The most that a job's ad may hold, which is assumed until a job of its cluster has started.
constexpr size_t kUnknownLaunchBytes = size_t{16} << 20;
constexpr size_t kClustersRemembered = 4096;

}  // namespace

std::optional<Offer> OfferWindow::take() {
  if (waiting_.empty()) return std::nullopt;
  const Claim& claim = waiting_.front().claim;
  const auto known = launch_bytes_.find(claim.job.cluster);
  const size_t bytes = known == launch_bytes_.end() ? kUnknownLaunchBytes : known->second;
  if (sent_bytes_ + bytes > kWindowBytes) return std::nullopt;
  sent_bytes_ += bytes;
  sent_[claim.id] = {claim.job.cluster, bytes};
  Offer offer = std::move(waiting_.front());
  waiting_.pop_front();
  return offer;
}

void OfferWindow::on_answered(ClaimId claim, const Launch* launch, BootTime now) {
  const auto sent = sent_.extract(claim);
  if (sent.empty()) return;
  sent_bytes_ -= sent.mapped().bytes;
  last_answered_ = now;
  if (launch == nullptr) return;
  if (launch_bytes_.size() >= kClustersRemembered) launch_bytes_.clear();
  launch_bytes_[sent.mapped().cluster] = wire::encode(*launch).size();
}

}  // namespace allot::negotiator
