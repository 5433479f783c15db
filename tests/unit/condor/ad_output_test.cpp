#include "tools/client/ad_output.h"

#include <doctest/doctest.h>

#include "tools/client/job_listing.h"

namespace allot::tools {
namespace {

Result<AdOutput> output_for(const std::vector<std::string>& words) {
  return AdOutput::from(parse_arguments(with_ad_output_options({}), Syntax::condor, words).value());
}

std::string listed(const std::vector<std::string>& words) {
  AdOutput output = output_for(words).value();
  std::string text = output.render(
      classad::Ad::parse(R"([ClusterId = 7; ProcId = 1; Owner = "alice"; Wall = 90.5; Next = ProcId + 1])").value());
  return text + output.render_end();
}

TEST_CASE("-af prints values, as its modifiers say") {
  CHECK(listed({"-af", "Owner", "Next", "Absent"}) == "alice 2 undefined\n");
  CHECK(listed({"-af:jr", "Owner", "Next"}) == "7.1 \"alice\" ProcId + 1\n");
  CHECK(listed({"-af:l,", "Owner", "Wall"}) == "Owner = alice, Wall = 90.5\n");
  CHECK(listed({"-af:h", "Wall * 2", "Owner"}) == "Wall * 2 Owner\n181.0    alice\n");
  CHECK(listed({"-af:n", "Owner", "Next"}) == "alice\n 2\n");
  CHECK(listed({"-af:lrng", "Owner", "Next"}) == "\nOwner = \"alice\"\nNext = ProcId + 1\n");
  CHECK(listed({"-af:n,", "Owner", "Next"}) == "alice, 2\n");
  CHECK(listed({"-af:jlh", "Next"}) == " ID      Next\n   7.1   2\n");
  CHECK(listed({"-af:t", "Owner", "-af:l", "Next"}) == "alice\tNext = 2\n");
  CHECK(listed({"-af:T", "Wall", "Owner"}).ends_with("0+00:01:30 alice\n"));
  CHECK(listed({"-af:tV", "Owner", "Next"}) == "\"alice\"\t2\n");
}

TEST_CASE("-format converts like printf, and skips a value that does not suit") {
  CHECK(listed({"-format", "%-7s|", "Owner", "-format", "%03ld|", "Wall", "-format", "%.1f%%", "Next"}) ==
        "alice  |090|2.0%");
  CHECK(listed({"-format", "<%s>", "Absent", "-format", "<%d>", "Owner", "-format", "%v", "Absent", "-format", "\\n",
                "None"}) == "undefined\n");
  for (const char* bad : {"%n", "%s %s", "%", "%*d", "%99999999d"})
    CHECK(output_for({"-format", bad, "Owner"}).has_error());
}

TEST_CASE("-long and -json print the attributes asked for, under their own names") {
  CHECK(listed({"-long", "-attributes", "owner,next,absent"}) == "Next = ProcId + 1\nOwner = \"alice\"\n\n");
  CHECK(listed({"-json", "-attributes", "Next,Wall"}) ==
        "[\n{\n  \"Next\": \"/Expr(ProcId + 1)/\",\n  \"Wall\": 90.5\n}\n]\n");
  CHECK(output_for({"-json"}).value().render_end() == "[]\n");
  CHECK(output_for({"-json", "-af", "Owner"}).has_error());
}

TEST_CASE("only the attributes that the columns read are fetched") {
  CHECK(output_for({"-af", "A + b", "B"}).value().attributes() == std::vector<std::string>{"A", "b", "ClusterId"});
  CHECK(output_for({"-af", "eval(A)"}).value().attributes().empty());
}

TEST_CASE("an operand is a job, a cluster or a user, and a mistyped id is none of them") {
  const JobFilter filter = job_filter({"3", "4.1", "alice"}, {"a || b", "c"}).value();
  CHECK(filter.ids == std::vector<JobSelector>{{3}, {4, {{1, 1, 1}}}});
  CHECK(filter.users == std::vector<std::string>{"alice"});
  CHECK(filter.constraint == "(a || b) && (c)");
  for (const char* bad : {"", "1.2.3", "1,2", "JobStatus==5"}) CHECK(job_filter({bad}).has_error());
}

}  // namespace
}  // namespace allot::tools
