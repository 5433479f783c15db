// A submit file is refused with its name, or gives jobs numbered from 0 whose attributes all parse.
#include "tools/submit_file/submit_file.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace allot;
  const auto read = tools::read_submit_file({.name = "job.sub", .text = {data, size}, .most_jobs = 200});
  if (!read) {
    ALLOT_INVARIANT(read.error().message.starts_with("job.sub"));
    return 0;
  }
  ALLOT_INVARIANT(classad::Ad::from_text(read->jobs.ad));
  int64_t next = 0;
  for (const JobBlock& block : read->jobs.blocks) {
    ALLOT_INVARIANT(block.procs.first == next && block.procs.count > 0 && classad::Ad::from_text(block.ad));
    next += block.procs.count;
  }
  return 0;
}
