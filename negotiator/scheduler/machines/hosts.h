// The machines, and their slots sorted into classes by whatever the policy and the waiting requests refer to.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "config/calendar.h"
#include "config/rulebook.h"
#include "negotiator/scheduler/machines/slot_class.h"

namespace allot::negotiator::scheduling {

struct Host {
  Machine machine;
  bool open = false;
  int64_t arrival = 0;
  std::vector<SlotState> slots;

  SlotState* slot(int32_t id);
};

// What a request can tell slots apart by, beside their size and features.
struct Distinctions {
  std::vector<std::string> attributes;  // in lower case
  std::vector<std::string> node_lists;  // each joined by commas
};

Distinctions distinctions_of(const Request& request);

class Hosts {
 public:
  Hosts();

  ResourceId resource_id(const std::string& name);
  Wants wants_of(const Tres& per_machine);
  const std::string& resource_name(ResourceId id) const { return resource_names_[static_cast<size_t>(id)]; }

  // These three leave the classes alone, and remove() needs them dissolved.
  Host* find(const std::string& name);
  Host& add(const Machine& machine, bool open);
  void remove(const std::string& name) { hosts_.erase(name); }
  std::map<std::string, Host>& all() { return hosts_; }
  const std::map<std::string, Host>& all() const { return hosts_; }

  // False if the classes do not yet make these distinctions. They will after the next classify_all().
  bool notice(const Distinctions& distinctions);
  // From the next classify_all() on, each GPU has a column of its own: see devices.h.
  void count_gpus_singly() { wants_gpu_columns_ = true; }
  bool counts_gpus_singly() const { return wants_gpu_columns_; }
  bool lacks_gpu_columns() const { return wants_gpu_columns_ && !has_gpu_columns_; }
  // Whether some machine has the resource as no_consume.
  bool is_ever_unconsumed(ResourceId id) const;
  void dissolve();
  // From classify_all() until dissolve(). Only then do matches, wait lists and allocations exist.
  bool is_classified() const { return classified_; }
  void classify_all(const config::Rulebook& rules, WallTime now);
  // Sorts the slots of a new host into classes. False if that made or widened a class, which outdates every match.
  bool classify(Host& host);
  const std::vector<std::unique_ptr<SlotClass>>& classes() const { return classes_; }

  Amount open_cpus() const;
  // What the machines of a partition have, up or not. An empty name is the whole pool.
  const Tres& total_of(const std::string& partition);

 private:
  // What the policy says of one machine.
  struct Listing {
    std::optional<int64_t> position;
    int64_t weight = 1;
    int64_t cpus_in_a_core = 1;
    std::vector<std::string> partitions;
    std::vector<const Reservation*> reservations;
    std::string node_lists;
    std::vector<std::string> unconsumed;
  };

  void read_listings(WallTime now);
  Listing listing_of(const std::string& name) const;
  const std::string& signature_of(SlotState& slot) const;
  SlotClass& new_class(const SlotState& slot, const Listing& listing);
  void lay_out_columns(SlotClass& kind, const Slot& slot, const Listing& listing);
  std::string gpus_key(const Slot& slot) const;

  const config::Rulebook* rules_ = nullptr;
  std::map<std::string, Host> hosts_;
  int64_t arrivals_ = 0;
  bool classified_ = false;
  bool wants_gpu_columns_ = false;
  bool has_gpu_columns_ = false;
  std::set<std::string, std::less<>> unconsumed_;
  std::vector<std::string> resource_names_;
  std::unordered_map<std::string, ResourceId> resource_ids_;
  std::set<std::string> attributes_{"start"};
  std::set<std::string> node_lists_;
  std::unordered_map<std::string, Listing> listings_;
  std::vector<const Reservation*> unlisted_reservations_;  // those that name no machines
  std::vector<std::unique_ptr<SlotClass>> classes_;
  std::unordered_map<std::string, SlotClass*> class_by_key_;
  std::map<std::string, Tres> totals_;
};

// The period of a reservation that holds at that moment, or else comes next. One that floats has no end.
config::Period window_of(const Reservation& reservation, WallTime at);

}  // namespace allot::negotiator::scheduling
