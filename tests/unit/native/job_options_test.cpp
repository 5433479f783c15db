#include "tools/native/job_options.h"

#include <doctest/doctest.h>

#include "schema/base/text.h"
#include "tests/unit/containing.h"
#include "tools/native/job_edits.h"

namespace allot::tools::native {
namespace {

std::string as_words(const Result<AdText>& ad) {
  if (!ad) return ad.error().message;
  std::vector<std::string> words;
  for (const auto& [name, text] : *ad) words.push_back(name + "=" + text);
  return join(words, " ");
}

std::string attributes_from(std::string_view line) {
  return as_words(job_attributes(parse_arguments(job_options(), Syntax::gnu, split_list(line, " ")).value(), {}));
}

}  // namespace

TEST_CASE("each job option gives its attribute") {
  CHECK(attributes_from("--limit Matlab --limit db:2") == "ConcurrencyLimits=\"db:2,matlab\"");
  CHECK(attributes_from("--cpus 0.5 --mem 2G --time 1:30:00") == "RequestCpus=0.5 RequestMemory=2048 TimeLimit=5400");
  CHECK(attributes_from("--gpus 2") == "RequestGpus=2");
  CHECK(attributes_from("--gpus A100:2 --gres fpga:1") == "Gres=\"fpga:1,gpu:a100:2\" RequestGpus=2");
  CHECK(attributes_from("--priority -5") == "JobPrio=-5");
  CHECK(attributes_from("--priority highest") == "PriorityLevel=\"Highest\"");
  CHECK(attributes_from("--exclude n[1-2] --begin now+1hour") == "DeferralTime=3600 ExcludedNodes=\"n1,n2\"");
  CHECK(attributes_from("--time unlimited") == "TimeLimit=undefined");
}

TEST_CASE("a bad value is refused under its option's name") {
  for (const std::string_view line :
       {"--limit db:0", "--cpus 0", "--mem 1,024", "--mem 0", "--gpus a100", "--gpus -1", "--gres fpga", "--time soon",
        "--time 0", "--at-most 0", "--priority urgent", "--requirements (", "--begin never"})
    CHECK(attributes_from(line).starts_with(std::string(line.substr(0, line.find(' '))) + ": "));
}

TEST_CASE("edits are pairs or assignments, and a name needs no quotes") {
  CHECK(as_words(parse_job_edits({"JobPrio", "-5", "QOS=short", "Partition", "\"gpu\"", "Account=undefined"})) ==
        "Account=undefined JobPrio=-5 Partition=\"gpu\" QOS=\"short\"");
  CHECK(as_words(parse_job_edits({"JobPrio"})) == "JobPrio needs a value");
  CHECK(as_words(parse_job_edits({"Rank", "1 +"})) == Containing{"is not an expression"});
}

}  // namespace allot::tools::native
