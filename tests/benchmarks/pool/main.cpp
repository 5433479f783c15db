// Benchmarks of the real daemons, with TLS and SQLite.
#include <csignal>

#include <sys/resource.h>
#include <unistd.h>

#include "schema/base/text.h"
#include "schema/daemon/log.h"
#include "tests/benchmarks/pool/cases.h"
#include "tools/cli/command.h"

namespace allot::bench {
namespace {

Result<int> run_cases(const tools::Arguments& arguments) {
  const std::optional<double> scale = parse_real(arguments.value("scale").value_or("1"));
  if (!scale || *scale < 0.02 || *scale > 5) return fail("--scale must be a number from 0.02 to 5");
  if (geteuid() != 0) return fail("this needs root, to submit as thousands of users");
  const std::vector<std::string> known{"throughput", "full", "differing", "forecast"};
  const std::vector<std::string>& chosen = arguments.operands.empty() ? known : arguments.operands;
  for (const std::string& name : chosen) {
    if (!contains(known, name)) return fail("there is no case {}; the cases are {}", name, join(known, ", "));
  }
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  std::signal(SIGPIPE, SIG_IGN);
  log::set_level("error");
  try {
    if (contains(chosen, "throughput")) jobs_through_the_queue(*scale);
    if (contains(chosen, "full")) full_pools(*scale);
    if (contains(chosen, "differing")) jobs_that_all_differ(*scale);
    if (contains(chosen, "forecast")) starts_during_forecasts(*scale);
  } catch (const std::exception& error) {
    return Error{error.what()};
  }
  return 0;
}

}  // namespace
}  // namespace allot::bench

int main(int argc, char** argv) {
  using namespace allot::tools;
  const Command command{
      .name = "bench-pool",
      .borrowed = true,
      .summary = "Measure the daemons of a large pool",
      .usage = "[--scale FACTOR] [throughput] [full] [differing] [forecast]",
      .options = {{"scale", 0, Takes::value, "FACTOR", "multiplies the number of jobs, users and machines"}},
      .run = allot::bench::run_cases};
  return run_command(command, {argv + 1, argv + argc});
}
