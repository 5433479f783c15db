#include <doctest/doctest.h>

#include "schema/base/text.h"
#include "tools/cli/command.h"

namespace allot::tools {
namespace {

const std::vector<Option> kSampleOptions{{"cpus", 'c', Takes::value, "N", "."},
                                         {"count", 0, Takes::value, "N", "."},
                                         {"quiet", 'q', Takes::nothing, "", "."},
                                         {"autoformat|af", 0, Takes::values, "A", "."}};

TEST_CASE("options may be glued, shortened and mixed with operands") {
  const Arguments read = parse_arguments(kSampleOptions, Syntax::gnu, {"file", "-qc12", "--cou=3", "--", "-x"}).value();
  CHECK(read.value("cpus") == "12");
  CHECK(read.value("count") == "3");
  CHECK(read.has("quiet"));
  CHECK(join(read.operands) == "file");
  CHECK(join(read.after_dashes.value()) == "-x");
}

TEST_CASE("HTCondor's options have one dash, modifiers and lists of values") {
  const Arguments read = parse_arguments(kSampleOptions, Syntax::condor, {"-AF:j", "A", "B", "-quiet"}).value();
  CHECK(read.options.at(0).modifiers == "j");
  CHECK(join(read.options.at(0).values) == "A,B");
  CHECK(read.has("quiet"));
}

TEST_CASE("an unknown, unclear or unfinished option is named") {
  for (const std::string word : {"--cpsu", "--c", "--count"}) {
    CHECK(parse_arguments(kSampleOptions, Syntax::gnu, {word}).error().message.find(word) != std::string::npos);
  }
}

}  // namespace
}  // namespace allot::tools
