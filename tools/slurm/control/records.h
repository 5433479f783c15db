// What `scontrol show` prints: records of Key=value words, on several lines or on one.
#pragma once

#include <string>
#include <vector>

#include "tools/client/client.h"

namespace allot::tools::slurm {

struct ShowRequest {
  Client& client;
  std::vector<std::string> words;  // those after the kind of thing
  bool one_line = false;
  bool json = false;
  bool details = false;
};

using Record = std::vector<std::string>;  // its lines

struct RecordStyle {
  size_t indent = 3;
  bool blank_line = true;
};

void print_record(const ShowRequest& request, const Record& record, RecordStyle style = {});

Status show_jobs(const ShowRequest& request);
Status show_steps(const ShowRequest& request);
Status show_nodes(const ShowRequest& request);
Status show_partitions(const ShowRequest& request);
Status show_licences(const ShowRequest& request);
Status show_reservations(const ShowRequest& request);
Status show_configuration(const ShowRequest& request);
Status show_associations(const ShowRequest& request);

}  // namespace allot::tools::slurm
