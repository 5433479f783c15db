// The pool's forecast, looked up by job.
#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "schema/proto/forecast.h"
#include "tools/client/client.h"

namespace allot::tools {

class ExpectedStarts {
 public:
  ExpectedStarts() = default;
  // One call. It has no starts if the negotiator cannot be asked.
  ExpectedStarts(Client& client, const std::set<int64_t>& clusters, bool hurried);

  struct Part {
    ProcRange procs;
    const JobsForecast* forecast = nullptr;
  };
  // The jobs, cut where their estimates differ.
  std::vector<Part> parts_of(const std::string& submitter, int64_t cluster, ProcRange procs) const;

  // A line for beneath a table if the forecast is old or was cut short, or else nothing.
  std::string caveat(WallTime now) const;

 private:
  std::optional<WallTime> as_of_;
  bool is_partial_ = false;
  std::map<std::tuple<int64_t, std::string, int64_t>, JobsForecast> rows_;  // by cluster, submitter and last proc
};

}  // namespace allot::tools
