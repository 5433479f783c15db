// What the record has counted of each claim, from its queue's word that it started until its usage is reported.
#pragma once

#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "negotiator/core/history/limit_catalogue.h"
#include "schema/proto/claim.h"
#include "schema/proto/usage.h"

namespace allot::negotiator::history {

// Holdings are stored in the same transaction as the changes that they made, and as the serial of the last usage
// record. So after a crash each claim is either carried on from its holding, or is counted afresh from its start when
// its queue lists it or reports its usage, and none is counted twice.
//
// A claim counts for as long as its job ran, but never past the time at which the negotiator freed it.
class Holdings {
 public:
  Holdings(LimitJournal& journal, LimitCatalogue& catalogue, const RecordClock& clock, const Now& now)
      : journal_(journal), catalogue_(catalogue), clock_(clock), now_(now) {}

  // After the journal, and before recount(). `last_written` is the time until which the earlier negotiator recorded
  // everything.
  void restore(const StoredHolding& stored, RecordTime last_written);

  // Its queue has committed to it, or lists it.
  void on_listed(const Claim& claim);
  void on_amended(const Claim& claim);
  void on_ended(ClaimId claim, const Outcome& outcome);
  // For each record once.
  void on_usage(const UsageRecord& record);
  void on_settled(ClaimId claim);
  // A snapshot of this queue is about to list its claims.
  void expect_listing(const std::string& submitter);
  // Drops the claims that it has not listed, once it has sent all the usage that it has.
  void drop_unlisted(const std::string& submitter);
  // Ends the claims of an earlier negotiator that this one has found no trace of.
  void on_resynchronised(const Scheduler& scheduler);
  // After a change of policy.
  void recount();

  bool dirty() const { return !changed_.empty(); }
  void add_rows(std::vector<StoredRow>& rows);
  void on_stored(bool succeeded);

 private:
  // One amount of one limit. It ends at `until`, or with its claim if that is sooner.
  struct Stint {
    Series* series = nullptr;
    Amount amount;
    RecordTime from{};
    RecordTime until = kNotYet;

    RecordTime end_within(RecordTime end) const { return std::max(from, std::min(until, end)); }
  };

  struct HeldLimits {
    ProfilePtr profile;
    std::string submitter;
    WallTime started{};
    RecordTime start{};
    RecordTime end = kNotYet;
    RecordTime freed = kNotYet;
    std::optional<WallTime> reported_end;
    // The present ones and the last that are over, which an end that is heard of late may cut short.
    std::vector<Stint> stints;
    std::optional<RecordTime> last_seen;  // until this negotiator has heard of it
    int64_t revision = 0;
    bool listed = false;
    bool stored = false;
  };

  HeldLimits* find(ClaimId claim);
  HeldLimits& begin(ClaimId claim, const JobFacts& facts, const Tres& charged, WallTime started);
  void count_as(ClaimId claim, HeldLimits& held, ProfilePtr profile, RecordTime time);
  void move_end(const HeldLimits& held, const Stint& stint, RecordTime before);
  void end_at(ClaimId claim, HeldLimits& held, RecordTime time);
  void erase(ClaimId claim);
  StoredHolding as_stored(ClaimId claim, const HeldLimits& held) const;

  LimitJournal& journal_;
  LimitCatalogue& catalogue_;
  const RecordClock& clock_;
  const Now& now_;
  std::unordered_map<ClaimId, HeldLimits> held_;
  std::set<ClaimId> changed_;
  std::set<ClaimId> writing_;
};

}  // namespace allot::negotiator::history
