// A binding is refused, or gives each task that it lists something that a machine may have.
#include "tools/slurm/submit/task_syntax.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace allot;
  using namespace allot::tools::slurm;
  const auto check = [](const Binding& binding) {
    ALLOT_INVARIANT((binding.to == BindTo::listed) == !binding.listed.empty());
    for (const NumberSet& set : binding.listed) ALLOT_INVARIANT(!set.numbers.empty() && set.numbers.back() < 4096);
  };
  if (const auto cpus = parse_cpu_binding({data, size})) check(*cpus);
  if (const auto gpus = parse_gpu_binding({data, size})) check(gpus->value);
  if (const auto plane = parse_distribution({data, size})) ALLOT_INVARIANT(plane->value >= 0);
  return 0;
}
