// Seeded random policies and jobs.
#pragma once

#include <random>
#include <string>

#include "tests/unit/scheduler/site.h"

namespace allot::negotiator::test {

// What a random site may have, beside tokens and two partitions on machines of three kinds.
struct Features {
  bool caps = false;
  bool endless_jobs = false;
  bool wide_jobs = false;  // on several machines, or exclusive
  bool typed_gpus = false;
  bool reservations = false;
  bool preemption = false;
  bool resource_pools = false;
  bool partition_lists = false;
  bool licence_rules = false;  // shares, alternatives and a magnetic reservation
  bool site_rules = false;     // group quotas, and rules for the jobs that share a machine, a QoS or a reserve
  bool uneven_jobs = false;
  bool fractions = false;  // of a GPU
};

// The seeds that once showed a fault were drawn with these.
inline constexpr Features kEveryEvenFeature{true, true, true, true, true, true, true, true, true, true};
inline constexpr Features kEveryFeature{true, true, true, true, true, true, true, true, true, true, true, true};

class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % static_cast<uint64_t>(high - low + 1));
  }
  bool one_in(int64_t odds) { return between(1, odds) == 1; }
  std::string pick(std::initializer_list<const char*> words) {
    return words.begin()[between(0, std::ssize(words) - 1)];
  }

 private:
  std::mt19937_64 engine_;
};

// The seeds to run are 1 to `usual`, unless ALLOT_FIRST_SEED or ALLOT_LAST_SEED says otherwise.
uint64_t first_seed();
uint64_t last_seed(uint64_t usual);

// Settings for the order of jobs and for earmarks.
std::string random_order(Dice& dice);
Site random_site(Dice& dice, const Features& features, const std::string& order);
Job random_job(Dice& dice, const Features& features);
// Gives the job tasks or a range of machines, and perhaps a rule on which machines go together.
void make_uneven(Dice& dice, Job& job);
// One of the running claims. There must be one.
ClaimId random_claim(Dice& dice, const Site& site);
// The same, but often a victim.
ClaimId random_end(Dice& dice, const Site& site);
void change_a_token_limit(Dice& dice, Site& site);
// Now and then closes or opens a machine, removes a group's waiting jobs, or changes a token's limit.
void disturb(Dice& dice, Site& site);

}  // namespace allot::negotiator::test
