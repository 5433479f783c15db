// Each export of another scheduler is read, or refused with its name.
#include "tools/migrate/condor_readers.h"
#include "tools/migrate/slurm_readers.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace allot;
  using namespace allot::tools::migrate;
  const Export file{"export.txt", {data, size}};
  Site site;
  for (const Status& read :
       {read_qos_table(file, site), read_reservations(file, site), read_remote_licences(file, site),
        read_association_usage(file, {}, site), read_job_table(file, site), read_condor_history(file, site),
        read_condor_machines(file, site), read_user_priorities(file, {}, Seconds{86400}, site)})
    ALLOT_INVARIANT(read || read.error().message.starts_with(file.path));
  while (!site.history.take_batch().clusters.empty()) continue;
  return 0;
}
