#include "tools/condor/dag_file.h"

#include <doctest/doctest.h>

namespace allot::tools::condor {
namespace {

std::string dag_fault(std::string_view lines) {
  const Result<Dag> dag = parse_dag("w.dag", "JOB A a.sub\nJOB B b.sub\n" + std::string(lines));
  return dag ? "(accepted)" : dag.error().message;
}

TEST_CASE("a DAG file's lines may come in any order and letter case") {
  const Dag dag = parse_dag("w.dag", R"(# a comment
parent A B child \
    C
PARENT A CHILD C
Job C c.sub DIR last
JOB A {
  executable = /bin/true
}
JOB B b.sub NOOP DONE
VARS C file="a \"b\" c" +Size = "3"
VARS C APPEND priority="1"
RETRY ALL_NODES 2 UNLESS-EXIT 9
SCRIPT POST C check.sh $RETURN
CATEGORY C heavy
MAXJOBS heavy 4)")
                      .value();
  const DagNode& last = dag.nodes.at(0);
  CHECK(dag.order == std::vector<size_t>{1, 2, 0});
  CHECK(last.parents == std::vector<size_t>{1, 2});
  CHECK(last.folder == "last");
  CHECK(last.variables == decltype(last.variables){{"file", "a \"b\" c"}, {"+Size", "3"}});
  CHECK(last.appended == std::vector<std::string>{"priority=1"});
  CHECK(last.post_script == std::vector<std::string>{"check.sh", "$RETURN"});
  CHECK(dag.max_jobs.at(last.category) == 4);
  CHECK(dag.nodes[1].submit_text == "  executable = /bin/true\n");
  CHECK((dag.nodes[2].noop && dag.nodes[2].done && dag.nodes[2].retries == 2 && dag.nodes[2].unless_exit == 9));
  CHECK(dag.warnings.empty());
}

TEST_CASE("a fault in a DAG file names the line and the cause") {
  CHECK(dag_fault("JOB C c.sub\nPARENT A CHILD B\nPARENT B CHILD C\nPARENT C CHILD A") ==
        "w.dag:1: these nodes form a cycle: A -> B -> C -> A");
  CHECK(dag_fault("PARENT B CHILD B") == "w.dag:2: these nodes form a cycle: B -> B");
  CHECK(dag_fault("JOB A again.sub") == "w.dag:3: the node A is declared already, at w.dag:1");
  CHECK(dag_fault("PARNET A CHILD B") == "w.dag:3: 'PARNET' is not a command of a DAG file; did you mean PARENT?");
  for (const char* line :
       {"PARENT A CHILD Zed", "PARENT A B CHILD", "VARS A x=1", "VARS A x=\"1", "RETRY A -1", "RETRY A 1 2",
        "MAXJOBS c 0", "SCRIPT HOLD A x", "SPLICE S s.dag", "JOB C", "JOB C {", "PRIORITY A high"}) {
    CAPTURE(line);
    CHECK(dag_fault(line).starts_with("w.dag:3: "));
  }
}

TEST_CASE("a long chain is put in order") {
  std::string text = "JOB n0 x\n";
  for (int i = 1; i < 5000; ++i) text += fmt::format("JOB n{0} x\nPARENT n{0} CHILD n{1}\n", i, i - 1);
  CHECK(parse_dag("w.dag", text).value().order.front() == 4999);
}

}  // namespace
}  // namespace allot::tools::condor
