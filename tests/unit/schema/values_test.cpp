#include <doctest/doctest.h>

#include "schema/base/text.h"
#include "schema/jobs/job_id.h"
#include "schema/resources/amount.h"
#include "schema/resources/claim_change.h"

namespace allot {
namespace {

TEST_CASE("three amounts of 0.1 are exactly 0.3") {
  CHECK((*parse_amount("0.1") * 3 == *parse_amount("0.3")));
  CHECK(to_string(*parse_amount("2.50")) == "2.5");
  for (const char* bad : {"", "-1", "abc", "1e30", "nan", "1,024"}) CHECK_FALSE(parse_amount(bad).has_value());
}

TEST_CASE("a job is named by its cluster, its proc or its own task number") {
  for (const std::string& name : {std::string("12.3"), std::string("12_3"), std::to_string(task_number({12, 3}))}) {
    const JobName read = parse_job_name(name).value();
    CHECK(read.cluster == 12);
    CHECK(read.proc == 3);
  }
  CHECK_FALSE(parse_job_name("12").value().proc.has_value());
  CHECK_FALSE(parse_job_name("alice").has_value());
}

TEST_CASE("a mistyped word gets the nearest right one, and a strange one gets none") {
  CHECK(nearest_word("matlba", {"db", "matlab"}) == "matlab");
  CHECK_FALSE(nearest_word("zebra", {"db", "matlab"}).has_value());
}

TEST_CASE("copies of a claim converge on the fewest tokens") {
  const Claim whole{
      .charged = {{"cpu", Amount::whole(1)}, {"license/db", Amount::whole(2)}, {"license/fs", Amount::whole(1)}},
      .limits = "db:2,fs"};
  Claim smaller = whole;
  apply_change(smaller, {.released_tokens = {"license/db", "cpu"}});
  CHECK(smaller.limits == "fs");
  CHECK(smaller.charged.size() == 2);
  CHECK_FALSE(change_toward(smaller, whole).has_value());
  Claim copy = whole;
  apply_change(copy, change_toward(whole, smaller).value());
  CHECK((copy == smaller));
}

}  // namespace
}  // namespace allot
