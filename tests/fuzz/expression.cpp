// An expression that parses is written back as text that parses to the same, and evaluates within its bounds.
#include "schema/classad/evaluate.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace allot::classad;
  static const Ad my =
      Ad::parse(R"([a = 1; b = TARGET.b + a; s = "x,y"; l = {1, 2.5, "z"}; r = [n = a]; loop = loop])").value();
  static const Ad target = Ad::parse("[b = 2.5; t = TARGET.s]").value();
  const allot::Result<Expr> expr = Expr::parse({data, size});
  if (!expr) return 0;
  const std::string text = expr->unparse();
  const allot::Result<Expr> again = Expr::parse(text);
  ALLOT_INVARIANT(again && again->unparse() == text);
  evaluate(*expr, {&my, &target, 1'800'000'000}).unparse();
  my.references_of(*expr);
  ALLOT_INVARIANT(!expr->clauses().empty());
  return 0;
}
