// The values of job options, each read into a request. An error quotes the value; the caller adds the option.
#pragma once

#include <string>

#include "tools/slurm/submit/job_request.h"

namespace allot::tools::slurm {

Result<int64_t> parse_count(const std::string& text);
// A whole number with perhaps K, M, G or T, and perhaps a B after that. The result is MiB.
Result<int64_t> parse_slurm_size(const std::string& text);
// "matlab@server:2,db" as a list of concurrency limits. A count of 0 asks for none.
Result<std::string> parse_licences(const std::string& text);
// A host list, or the path of a file that holds one.
Result<std::vector<std::string>> parse_node_names(const std::string& text);

Status read_array(JobRequest& request, const std::string& text);
Status read_begin(JobRequest& request, const std::string& text);
Status read_burst_buffer(JobRequest& request, const std::string& text);
Status read_constraint(JobRequest& request, const std::string& text);
Status read_deadline(JobRequest& request, const std::string& text);
Status read_excluded_nodes(JobRequest& request, const std::string& text);
Status read_exclusive(JobRequest& request, const std::string& text);
Status read_immediate(JobRequest& request, const std::string& text);
Status read_kill_command(JobRequest& request, const std::string& text);
Status read_kill_on_invalid(JobRequest& request, const std::string& text);
Status read_licences(JobRequest& request, const std::string& text);
Status read_mail_type(JobRequest& request, const std::string& text);
Status read_nice(JobRequest& request, const std::string& text);
Status read_node_count(JobRequest& request, const std::string& text);
Status read_open_mode(JobRequest& request, const std::string& text);
Status read_tres_per_task(JobRequest& request, const std::string& text);
Status read_priority(JobRequest& request, const std::string& text);
Status read_required_nodes(JobRequest& request, const std::string& text);
Status read_signal(JobRequest& request, const std::string& text);
Status read_time_limit(JobRequest& request, const std::string& text);
Status read_tmp(JobRequest& request, const std::string& text);

}  // namespace allot::tools::slurm
