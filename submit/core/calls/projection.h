// Builds a JobList with only the attributes that were asked for, and all that they refer to.
#pragma once

#include <functional>

#include "schema/proto/queue_calls.h"
#include "submit/core/job/job_ad.h"

namespace allot::submit {

// It works on the text of ads, and parses only what is not a plain literal.
class Projection {
 public:
  // No names is all but BatchScript.
  explicit Projection(const std::vector<std::string>& names) : wanted_(names.begin(), names.end()) {}

  // `cluster_ad` is called unless the last block was of the same cluster. Returns false if the jobs joined that block.
  bool add(int64_t cluster, const std::function<AdText()>& cluster_ad, JobBlock block, bool with_private);

  size_t bytes() const { return bytes_; }
  std::vector<ClusterJobs> take();

 private:
  void copy_references(const AdText& own, AdText& shown, std::vector<std::string> expressions, bool with_private) const;
  void count_bytes(const AdText& text);

  Names wanted_;
  std::map<std::string, std::string, ILess> cluster_ad_;  // the whole of the last cluster's
  std::vector<std::string> shared_expressions_;           // those shown for it that are not literals
  std::vector<ClusterJobs> clusters_;
  size_t bytes_ = 0;
};

}  // namespace allot::submit
