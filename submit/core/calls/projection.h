// Builds a JobList with only the attributes that were asked for, and all that they refer to.
#pragma once

#include <functional>

#include "schema/proto/queue_calls.h"
#include "submit/core/base/shared_ad.h"
#include "submit/core/job/job_ad.h"

namespace allot::submit {

// It works on the text of ads, and parses only what is not a plain literal.
class Projection {
 public:
  using ClusterAd = std::function<AdView()>;

  // No attributes is all but BatchScript.
  explicit Projection(const ListJobs& request)
      : wanted_(request.attributes.begin(), request.attributes.end()), sends_differences_(request.takes_differences) {}

  // Returns false if the jobs joined the last block.
  bool add(int64_t cluster, const ClusterAd& cluster_ad, JobBlock block, bool with_private);

  size_t bytes() const { return bytes_; }
  std::vector<ClusterJobs> take();

 private:
  struct NameTraits {
    bool is_wanted = false;
    bool is_private = false;
  };
  struct NameHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  bool is_shown(std::string_view name, bool with_private);
  void begin_cluster(int64_t cluster, AdView ad, bool with_private);
  void copy_references(const AdView& cluster_ad, const AdText& own, AdText& shown, std::vector<std::string> expressions,
                       bool with_private) const;
  void count_bytes(const AdText& text);

  Names wanted_;
  bool sends_differences_;
  std::unordered_map<std::string, NameTraits, NameHash, std::equal_to<>> traits_;  // of each spelling that was met
  std::vector<std::string> shared_expressions_;  // those shown for the last cluster that are not literals
  std::vector<ClusterJobs> clusters_;
  size_t last_whole_ = 0;
  size_t bytes_ = 0;
};

}  // namespace allot::submit
