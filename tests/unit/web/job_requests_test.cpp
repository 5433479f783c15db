#include "negotiator/web/job_requests.h"

#include <doctest/doctest.h>

#include "tests/unit/containing.h"

namespace allot::web {

TEST_CASE("a submission's fields become the job's ad") {
  const Submit submit = parse_submission(R"({"command": ["echo", "two words"], "folder": "/w", "mem": "2G", "count": 3,
                                             "gpus": "a100:2", "time": "1:00:00", "limits": "DB:2"})",
                                         {})
                            .value()
                            .request;
  CHECK(submit.jobs.blocks.at(0).procs == ProcRange{0, 3, 1});
  const AdText wanted = {{"Arguments", R"("'two words'")"},
                         {"RequestMemory", "2048"},
                         {"Gres", R"("gpu:a100:2")"},
                         {"TimeLimit", "3600"},
                         {"ConcurrencyLimits", R"("db:2")"}};
  for (const auto& [name, text] : wanted) CHECK(submit.jobs.ad.at(name) == text);
}

TEST_CASE("a bad submission names its field") {
  const std::pair<std::string, const char*> cases[] = {
      {R"("memm": 1)", "did you mean mem"},
      {R"("mem": "lots")", "mem: "},
      {R"("count": 0)", "count: "},
      {R"("name": "a\u0000b")", "name: "},
      {R"("script": "#!/bin/sh")", "either"},
      {R"("environment": {"A=B": "c"})", "environment: "},
      {R"("attributes": {"X": "1 +"})", "attributes: "},
      {R"("hold": "yes")", "hold: "},
      {R"("name": )" + std::string(50'000, '[') + std::string(50'000, ']'), "JSON object"},
  };
  for (const auto& [field, complaint] : cases) {
    const auto parsed = parse_submission(R"({"command": ["true"], "folder": "/w", )" + field + "}", {});
    CHECK((parsed ? "" : parsed.error().message) == Containing{complaint});
  }
}

TEST_CASE("a script whose first line ends in a CR is refused, and a CR elsewhere is kept") {
  CHECK(!parse_submission(R"({"script": "#!/bin/sh\r\ntrue\r\n", "folder": "/w"})", {}));
  CHECK(parse_submission(R"({"script": "#!/bin/sh\necho '\r'", "folder": "/w"})", {}).has_value());
}

TEST_CASE("an action takes ids as a listing gives them, and never means every job") {
  const ActOnJobs request = parse_action(R"({"jobs": ["7", "8.3", "9.1-9:2"]})", JobAction::hold).value().request;
  CHECK(request.filter.ids == std::vector<JobSelector>{{7}, {8, {{3, 1, 1}}}, {9, {{1, 5, 2}}}});
  for (const char* body : {"{}", R"({"jobs": []})", R"({"jobs": [""]})", R"({"jobs": ["7-9"]})",
                           R"({"jobs": ["7.5-2"]})", R"({"jobs": ["7.0-9:0"]})", R"({"jobs": "7"})"})
    CHECK(!parse_action(body, JobAction::remove));
}

}  // namespace allot::web
