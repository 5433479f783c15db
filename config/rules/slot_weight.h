// HTCondor's SLOT_WEIGHT: a job's billing as an expression over what it holds on one machine.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "schema/base/result.h"
#include "schema/classad/expr.h"
#include "schema/proto/settings.h"

namespace allot::config {

class SlotWeight {
 public:
  // Fails if it reads anything but Cpus, Memory, Disk, GPUs and the configuration's other machine resources, since a
  // record of past use holds nothing else.
  static Result<SlotWeight> parse(std::string_view expression, const Settings& settings);

  // Over all of the job's machines, which are taken to hold equal shares. Absent unless it gives a number from 0 up.
  std::optional<double> of(const Tres& charged) const;

 private:
  classad::Expr expr_;
  std::vector<std::pair<std::string, std::string>> resources_;  // each attribute that it reads, and its TRES
};

}  // namespace allot::config
