// allot-pmix: the PMI server of one step on one machine, with the OpenPMIx library beside the wire protocol.
#include <cstdio>

#include "schema/base/text.h"
#include "startd_agent/pmix/pmix_host.h"

int main(int argc, char** argv) {
  using namespace allot;
  using namespace allot::agent;
  const std::string_view word = argc == 2 ? argv[1] : "";
  const auto shepherd = static_cast<int>(parse_integer(word).value_or(-1));
  Result<PmiSetup> setup = read_pmi_setup(shepherd);
  if (!setup) {
    std::puts(word == "--version" ? "allot-pmix " ALLOT_VERSION
                                  : "allot-pmix joins the MPI ranks of a step. Only allot-shepherd starts it.");
    return word == "--version" || word == "--help" ? 0 : 2;
  }
  PmiProcess process(shepherd, *std::move(setup));
  const Status started = start_pmix_host(process);
  process.serve([&](int task) { return started ? pmix_variables(task) : started.error(); });
  stop_pmix_host();
  return 0;
}
