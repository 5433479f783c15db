#include "tests/unit/config/settings_fixture.h"

namespace allot::config {

using Commands = std::vector<std::string>;

TEST_CASE("every line of a prolog, an epilog or a health check counts, in the order written") {
  const LoadedSettings all = loaded(
      "Prolog=/b/*\nEpilog=/c Prolog=/a\nD = /d\nEpilog = \"$(D)\"  # last but one\nepilog=/e\n"
      "HealthCheckProgram=/f\nHealthCheckProgram=/g\n");
  CHECK(all.settings.hooks.prolog == Commands{"/b/*", "/a"});
  CHECK(all.settings.hooks.epilog == Commands{"/c", "/d", "/e"});
  CHECK(all.settings.hooks.health_check == Commands{"/f", "/g"});
  CHECK(all.unused.empty());
}

TEST_CASE("a hook's earlier lines can be undone, built on or repeated") {
  CHECK(loaded("Prolog=/a\nProlog=\nProlog=/b").settings.hooks.prolog == Commands{"/b"});
  CHECK(loaded("Prolog=/a\nProlog=/b\nProlog=").settings.hooks.prolog.empty());
  CHECK(loaded("Prolog=/a\nProlog = $(PROLOG) -v").settings.hooks.prolog == Commands{"/a -v"});
  CHECK(loaded("Prolog=/a\nProlog=/a").settings.hooks.prolog == Commands{"/a"});
  CHECK(loaded("Prolog=/a\nSTARTD.Prolog=/b").settings.hooks.prolog == Commands{"/b"});
}

TEST_CASE("of a hook that there is one of, a replaced line gets a warning") {
  const LoadedSettings all = loaded("JOB_WRAPPER = /a\nUSER_JOB_WRAPPER = /b\nMailProg=/c\nMailProg=/d\n");
  CHECK(all.settings.hooks.job_wrapper == "/b");
  CHECK(all.warnings ==
        Commands{"config:1: JOB_WRAPPER has no effect: there is one such hook, and config:2 replaces it",
                 "config:3: MailProg has no effect: there is one such hook, and config:4 replaces it"});
}

TEST_CASE("the pool chooses the resource limits that jobs get") {
  CHECK(loaded("").settings.jobs.unpropagated_limits == Commands{"MEMLOCK"});
  CHECK(loaded("PropagateResourceLimits=ALL").settings.jobs.unpropagated_limits.empty());
  CHECK(loaded("PropagateResourceLimits=stack,CORE").settings.jobs.unpropagated_limits.size() == 8);
  CHECK(loaded("PropagateResourceLimitsExcept=CPU,AS").settings.jobs.unpropagated_limits == Commands{"CPU", "AS"});
  CHECK(fault_in("PropagateResourceLimits=STAK").starts_with("config:1: PropagateResourceLimits: 'STAK' is not"));
}

}  // namespace allot::config
