#include "tools/slurm/jobs/accounting_tests.h"

#include <algorithm>

#include "schema/base/text.h"
#include "schema/base/units.h"
#include "schema/posix/users.h"
#include "schema/resources/amount.h"
#include "tools/slurm/conventions.h"

namespace allot::tools::slurm {
namespace {

// "4", "2-8" or "1k".
Result<RowTest> count_test(std::string_view option, const std::string& text, std::string_view resource) {
  const auto count_in = [](std::string_view word) {
    const bool thousands = iends_with(word, "k");
    const auto count = parse_integer(word.substr(0, word.size() - (thousands ? 1 : 0)));
    return count >= 0 && count <= INT32_MAX ? count.value_or(0) * (thousands ? 1024 : 1) : -1;
  };
  const std::vector<std::string_view> ends = split_exact(text, '-');
  const int64_t least = count_in(ends.front());
  const int64_t most = count_in(ends.back());
  if (ends.size() > 2 || least < 0 || most < least)
    return fail("--{}: '{}' is not a number or a range, such as 2-8", option, text);
  return RowTest([=](const JobRow& job) {
    const int64_t count = amount_of(job.allocated(), resource).ceil();
    return count >= least && count <= most;
  });
}

// A least time alone means that time exactly.
Result<RowTest> time_limit_test(const Arguments& arguments) {
  const std::string least_text = arguments.value("timelimit-min").value_or("0");
  ALLOT_ASSIGN(const Seconds least, parse_duration(least_text, BareTime::minutes));
  ALLOT_ASSIGN(const Seconds most,
               parse_duration(arguments.value("timelimit-max").value_or(least_text), BareTime::minutes));
  return RowTest([=](const JobRow& job) {
    const std::optional<int64_t> limit = job.number(attr::kTimeLimit);
    return limit >= least.count() && limit <= most.count();
  });
}

}  // namespace

Result<std::vector<RowTest>> accounting_tests(const Arguments& arguments) {
  std::vector<RowTest> tests;
  for (const auto& [option, resource] : {std::pair("ncpus", "cpu"), std::pair("nnodes", "node")}) {
    if (const auto text = arguments.value(option)) {
      ALLOT_ASSIGN(tests.emplace_back(), count_test(option, *text, resource));
    }
  }
  if (arguments.has("timelimit-min") || arguments.has("timelimit-max")) {
    ALLOT_ASSIGN(tests.emplace_back(), time_limit_test(arguments));
  }
  if (arguments.has("group")) {
    tests.emplace_back([groups = listed(arguments, "group")](const JobRow& job) {
      const int64_t gid = job.number(attr::kOwnerGid).value_or(0);
      return contains(groups, std::to_string(gid)) || contains(groups, posix::group_name(gid));
    });
  }
  if (arguments.has("constraints")) {
    tests.emplace_back([wanted = listed(arguments, "constraints")](const JobRow& job) {
      const std::vector<std::string> features = split_list(job.text(attr::kFeatures), "&|(),");
      return std::ranges::all_of(wanted, [&](const std::string& feature) { return contains(features, feature); });
    });
  }
  if (arguments.has("reason")) {
    tests.emplace_back([reasons = listed(arguments, "reason")](const JobRow& job) {
      const std::string own = job.pending() ? job.reason() : "None";
      return std::ranges::any_of(reasons, [&](const std::string& reason) { return iequals(reason, own); });
    });
  }
  return tests;
}

}  // namespace allot::tools::slurm
