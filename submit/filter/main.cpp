// allot-job-submit: runs a site's job_submit.lua on one call of a submit daemon. With a file's name, it only loads it.
#include <iostream>
#include <iterator>

#include <fcntl.h>
#include <unistd.h>

#include "schema/base/text.h"
#include "schema/wire/fields.h"
#include "submit/filter/filtering.h"

int main(int argc, char** argv) {
  using namespace allot;
  const std::string word = argc > 1 ? argv[1] : "";
  if (word.starts_with('-')) {
    fmt::print("{}\n", word == "--version" ? "allot-job-submit " ALLOT_VERSION
                                           : "allot-job-submit runs job_submit.lua. Only allot-submitd starts it.");
    return 0;
  }
  // Neither the script nor a program that it starts may print into the answer.
  FILE* answer = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "w");
  dup2(STDERR_FILENO, STDOUT_FILENO);
  std::ios::sync_with_stdio(false);
  const std::optional<FilterCall> call =
      word.empty() ? wire::decode<FilterCall>(std::string(std::istreambuf_iterator<char>(std::cin), {}))
                   : FilterCall{.policy = {word}};
  const Result<FilterVerdict> verdict = call ? submit::filter::filter_jobs(*call) : fail("the call is malformed");
  if (!verdict) {
    fmt::print(stderr, "\n{}\n", join(split_list(verdict.error().message, "\n"), " "));
    return 1;
  }
  if (word.empty()) fmt::print(answer, "{}", wire::encode(*verdict));
  return 0;
}
