// A DAG file is refused with its name, or gives an order in which every node follows its parents.
#include "tools/condor/dag_file.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const auto dag = allot::tools::condor::parse_dag("w.dag", {data, size});
  if (!dag) {
    ALLOT_INVARIANT(dag.error().message.starts_with("w.dag"));
    return 0;
  }
  ALLOT_INVARIANT(dag->order.size() == dag->nodes.size());
  std::vector<bool> placed(dag->nodes.size());
  for (const size_t index : dag->order) {
    for (const size_t parent : dag->nodes[index].parents) ALLOT_INVARIANT(placed[parent]);
    placed[index] = true;
  }
  return 0;
}
