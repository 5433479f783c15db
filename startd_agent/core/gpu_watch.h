// What an agent knows of its GPUs over time.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "startd_agent/core/hardware.h"

namespace allot::agent {

// A GPU keeps its id when the vendor's tool numbers them anew, as it does when one vanishes. So an id that a claim
// holds never comes to mean another GPU. One that is missing stays listed, with a fault, until it is back.
class GpuWatch {
 public:
  // For a claim of the agent's last run, before the first survey.
  void adopt(const JobGpu& gpu);
  // `held` are the ids, as claims spell them, of those that jobs have now.
  void on_survey(const GpuSurvey& survey, const std::set<std::string>& held, WallTime now);
  // Its job has ended, so the next begins afresh.
  void release(const std::string& id);

  const std::vector<Gpu>& gpus() const { return gpus_; }

 private:
  struct Idleness {
    WallTime since;
    int samples = 0;
  };

  void take_in(Gpu found);
  void note_use(Gpu& gpu, const GpuSample& sample, bool held, WallTime now);

  std::vector<Gpu> gpus_;
  std::map<std::string, Idleness> idleness_;  // by id
  bool last_survey_failed_ = false;
};

}  // namespace allot::agent
