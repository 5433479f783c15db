#include "submit/core/admission/job_terms.h"

#include "config/accounts/tree.h"
#include "config/rules/terms.h"
#include "schema/resources/amount.h"
#include "submit/core/job/job_request.h"

namespace allot::submit {
namespace {

classad::Value limit_value(const std::optional<Seconds>& limit) {
  return limit ? classad::Value(limit->count()) : classad::Value();
}

void take_terms_in(const PoolView& pool, WallTime now, Ad& ad, const std::string& partition) {
  const config::Rulebook* rules = pool.rules();
  Result<Request> request = request_of(ad, {});
  if (rules == nullptr || !request || request->facts.partition == partition) return;
  AdFiller filler(ad);
  filler.set_terms(config::terms_in(*rules, *std::move(request), partition, now));
  ad.update(filler.take());
}

}  // namespace

void AdFiller::set(attr::Name name, const classad::Value& value) {
  const classad::Expr* before = job_.find(name);
  if (before == nullptr ? value.is_undefined() : before->literal() != nullptr && *before->literal() == value) return;
  job_.set(name, value);
  filled_.set(name, value);
}

void AdFiller::set(attr::Name name, const classad::Value& value, bool is_default) {
  std::vector<std::string> names = split_list(text_of(job_, attr::kDefaulted));
  if (!is_default || value.is_undefined()) {
    std::erase(names, name);
  } else if (!contains(names, name)) {
    names.emplace_back(name);
  }
  set_text(attr::kDefaulted, join(names));
  set(name, value);
}

void AdFiller::choose_text(attr::Name name, const std::string& text) {
  if (given(job_, name) != nullptr) return set_text(name, text);
  if (!text.empty()) set(name, text, true);
}

void AdFiller::set_resource_pool(const config::Rulebook& rules, const std::string& id) {
  const std::string name = config::pool_name(rules.policy().accounts, id);
  choose_text(attr::kResourcePool, name);
  set_text(attr::kResourcePoolId, name == id ? "" : id);
}

void AdFiller::set_terms(const Request& terms) {
  set(attr::kTimeLimit, limit_value(terms.facts.time_limit), terms.default_time);
  if (terms.exclusive || given(job_, attr::kExclusive) != nullptr)
    set(attr::kExclusive, terms.exclusive, terms.default_exclusive);
  const config::JobSize size = config::size_of(terms);
  if (terms.least_cpus) set(attr::kRequestCpus, size.cpus.ceil());
  if (terms.default_memory) {
    set(attr::kMemoryPerCpu, terms.memory_per_cpu ? classad::Value(terms.memory_per_cpu->ceil()) : classad::Value(),
        true);
    set(attr::kRequestMemory, size.memory.ceil(), true);
  } else if (given(job_, attr::kMemoryPerCpu) != nullptr) {
    set(attr::kRequestMemory, size.memory.ceil());
  }
}

void take_terms_of_claim(const PoolView& pool, WallTime now, Ad& ad, const Claim& claim) {
  if (const std::string partitions = text_of(ad, attr::kPartition); partitions != claim.facts.partition) {
    take_terms_in(pool, now, ad, claim.facts.partition);
    ad.set(attr::kPartitionChoices, partitions);
    ad.set(attr::kPartition, claim.facts.partition);
  }
  // The negotiator may have had a newer policy, and the claim is what is enforced.
  const classad::Expr* shown = given(ad, attr::kTimeLimit);
  const classad::Value limit = limit_value(claim.facts.time_limit);
  if (shown == nullptr ? limit.is_undefined() : shown->literal() != nullptr && *shown->literal() == limit) return;
  AdFiller filler(ad);
  filler.set(attr::kTimeLimit, limit, shown == nullptr || is_defaulted(ad, attr::kTimeLimit));
  ad.update(filler.take());
}

bool has_old_pool_name(const PoolView& pool, const Ad& ad) {
  return pool.rules() != nullptr &&
         config::pool_name(pool.rules()->policy().accounts, resource_pool_of(ad)) != text_of(ad, attr::kResourcePool);
}

void take_new_pool_name(const PoolView& pool, Ad& ad) {
  if (!has_old_pool_name(pool, ad)) return;
  AdFiller filler(ad);
  filler.set_resource_pool(*pool.rules(), resource_pool_of(ad));
  ad.update(filler.take());
}

void restore_partition_list(const PoolView& pool, WallTime now, Ad& ad) {
  const std::vector<std::string> partitions = split_list(text_of(ad, attr::kPartitionChoices));
  if (partitions.empty()) return;
  take_terms_in(pool, now, ad, partitions.front());
  ad.set(attr::kPartition, join(partitions));
  ad.erase(attr::kPartitionChoices);
}

}  // namespace allot::submit
