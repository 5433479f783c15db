// What the conformance table does not reach: errors' wording, writing back, references and the stated limits.
#include <doctest/doctest.h>

#include "schema/classad/bounds.h"
#include "schema/classad/evaluate.h"
#include "schema/classad/meter.h"
#include "schema/classad/old_syntax.h"

namespace allot::classad {
namespace {

using Names = std::vector<std::string>;

std::string result_of(std::string_view expression, std::string_view my = "[]", std::string_view target = "[]") {
  const Ad own = Ad::parse(my).value();
  const Ad other = Ad::parse(target).value();
  return evaluate(Expr::parse(expression).value(), {&own, &other}).unparse();
}

std::string complaint_about(std::string_view text) {
  const Result<Expr> expr = Expr::parse(text);
  return expr ? "(parsed)" : expr.error().message;
}

std::string repeated(std::string_view piece, int times) {
  std::string text;
  for (int i = 0; i < times; ++i) text += piece;
  return text;
}

TEST_CASE("a syntax error gives the column and the cause") {
  CHECK(complaint_about("Memory > ") == "column 10: expected a value, found the end");
  CHECK(complaint_about("a = 1") ==
        "column 3: expected an operator or the end, found '='; to compare, write ==, <= or >=");
  CHECK(complaint_about("a and b") == "column 3: expected an operator or the end, found 'and'; write &&");
  CHECK(complaint_about("Memory > 4GB") == "column 10: 4GB is not a number; an expression has no units");
  CHECK(complaint_about("x == \"open") == "column 6: this \" is never closed");
  CHECK(complaint_about("9223372036854775808") == "column 1: 9223372036854775808 does not fit in a 64-bit integer");
  CHECK(Ad::from_text({{"Rank", "(1"}}).error().message == "Rank: column 3: expected ')', found the end");
}

TEST_CASE("an expression is written back as one that means the same") {
  for (const char* text : {"1 - -1", "-9223372036854775808", "1e+30", "2.0", "(a + b) * c", "a ? b : c ? d : e",
                           "MY.a && TARGET.'odd name'", R"("tab\t quote\" slash\\ bell\007")", "{ 1,{ a },\"x\" }[0]",
                           "[ a = 1; b = a.c ].b", "a ?: -1", "f(a,b) >>> 2"}) {
    CHECK(Expr::parse(text).value().unparse() == text);
  }
  CHECK(Expr::parse("my . a is UNDEFINED /* why */").value().unparse() == "MY.a =?= undefined");
  CHECK(result_of(Expr::parse("1 + Missing ? : 2 * 3").value().unparse()) == "6");
}

TEST_CASE("arithmetic at the edges wraps or gives error") {
  CHECK(result_of("9223372036854775807 + 1") == "-9223372036854775808");
  CHECK(result_of("-9223372036854775808 / -1") == "-9223372036854775808");
  CHECK(result_of("-9223372036854775808 % -1") == "0");
  CHECK(result_of("int(1e300)") == "9223372036854775807");
  CHECK(result_of("int(real(\"NaN\"))") == "error");
  CHECK(result_of("substr(\"abc\", -9223372036854775808, -9223372036854775808)") == "\"\"");
}

TEST_CASE("times convert and add") {
  CHECK(result_of(R"(absTime("2027-03-01T12:00:00+01:00") + relTime("1+00:30:00"))") ==
        R"(absTime("2027-03-02T12:30:00+01:00"))");
  CHECK(result_of(R"(int(relTime("1h 30m")))") == "5400");
  CHECK(result_of(R"(formatTime(absTime(86400, 0), "%Y-%m-%d"))") == "\"1970-01-02\"");
  CHECK(result_of("time()") == "undefined");
  CHECK(evaluate(Expr::parse("time() + CurrentTime").value(), {.now = 21}).as_integer() == 42);
}

TEST_CASE("random numbers follow the seed") {
  const Expr draws = Expr::parse("{random(1000000), random(1000000)}").value();
  CHECK(evaluate(draws, {.seed = 1}) == evaluate(draws, {.seed = 1}));
  CHECK(evaluate(draws, {.seed = 1}) != evaluate(draws, {.seed = 2}));
}

TEST_CASE("a nested ad is read one attribute at a time") {
  CHECK(result_of("Gpu.Name", "[Gpu = [Model = \"A40\"; Name = Label]; Label = Gpu.Model]") == "\"A40\"");
  CHECK(result_of("countMatches(Need, TARGET.Gpus)", "[Need = Mb > 10]", "[Gpus = {[Mb = 5], [Mb = 20]}]") == "1");
  CHECK(result_of("TARGET[Key]", "[Key = \"x\"]", "[x = MY.y; y = 3]") == "3");
}

TEST_CASE("an overlay shows its parent through, and the parent's expressions see the overlay") {
  Ad job(std::make_shared<const Ad>(Ad::parse("[Memory = ProcId * 100; Note = \"x\"]").value()));
  job.set("procid", 3);
  job.erase("NOTE");
  CHECK(job.get_integer("MEMORY") == 300);
  CHECK_FALSE(job.get_string("Note").has_value());
  CHECK(job.own_text() == AdText{{"NOTE", "undefined"}, {"procid", "3"}});
}

TEST_CASE("references are followed through the ad, and sorted by side") {
  const Ad job = Ad::parse("[Need = Base * TARGET.Cpus + Need; Base = Speed + time(); Other = Unread]").value();
  const References read = job.references_of(Expr::parse("Need > MY.Absent && [a = 1; b = a].b").value());
  CHECK(read.own == Names{"absent", "base", "need"});
  CHECK(read.target == Names{"cpus", "speed"});
  CHECK(read.reads_time);
  CHECK_FALSE(read.incomplete);
  CHECK(job.references_of(Expr::parse("TARGET[Other]").value()).incomplete);
  CHECK(job.references_of(Expr::parse("eval(\"x\")").value()).incomplete);
}

TEST_CASE("clauses are the operands of the top-level &&") {
  Names texts;
  for (const Expr& clause : Expr::parse("(a && (b || c)) && d > 1").value().clauses())
    texts.push_back(clause.unparse());
  CHECK(texts == Names{"a", "b || c", "d > 1"});
}

TEST_CASE("typed expressions keep their backslashes, and name a mistyped function") {
  CHECK(evaluate(parse_typed(R"(regexp("^n\d+\.x$", "n12.x"))").value()).is_true());
  CHECK(evaluate(parse_typed(R"("C:\temp\")").value()).display() == R"(C:\temp\)");
  CHECK(unparse_typed(parse_typed(R"("a\b \"c\" d")").value()) == R"("a\b \"c\" d")");
  CHECK(parse_typed("ifThenElze(a, 1, 2)").error().message ==
        "there is no function ifThenElze(); did you mean ifThenElse?");
}

TEST_CASE("nesting is bounded, and the length of a run of operators is not nesting") {
  for (const char* opener : {"(", "{", "!", "f(", "[a=", "a ? b : ", "a ?: "}) {
    CHECK(complaint_about(repeated(opener, 100'000)).ends_with("nested more than 500 deep"));
  }
  CHECK(complaint_about("a" + repeated(".b", 100'000)).ends_with("nested more than 500 deep"));
  CHECK(result_of(repeated("(", kMaxNesting - 2) + "1" + repeated(")", kMaxNesting - 2)) == "1");
  CHECK(result_of(repeated("Name != \"other\" && ", 5'000) + "true", "[Name = \"n1\"]") == "true");
}

TEST_CASE("an evaluation that needs too much gives error") {
  const auto doubling = [](std::string_view first, std::string_view open, std::string_view between,
                           std::string_view close, int levels) {
    Ad ad;
    CHECK(ad.set_text("a0", first).has_value());
    for (int i = 1; i <= levels; ++i) {
      CHECK(ad.set_text(fmt::format("a{}", i), fmt::format("{0}a{1}{2}a{1}{3}", open, i - 1, between, close))
                .has_value());
    }
    return ad.get(fmt::format("a{}", levels));
  };
  CHECK(doubling("1", "", "+", "", 10).as_integer() == 1024);
  CHECK(doubling("1", "", "+", "", 60).is_error());
  CHECK(doubling(quote(std::string(10'000, 'x')), "strcat(", ",", ")", 60).is_error());
  CHECK(doubling("1", "", "||", "", 2 * kMaxEvaluationDepth).is_error());
  CHECK(result_of("a", "[a = b; b = a]") == "error");
  CHECK(result_of("eval(a)", "[a = \"eval(a)\"]") == "error");
  CHECK(result_of("regexp(\"^(a+)+$\", \"" + std::string(60, 'a') + "b\")") == "error");
}

TEST_CASE("work that no step of an expression shows is counted too") {
  const auto overruns = [](const std::string& expression, const std::string& subject = "") {
    Ad ad;
    ad.set("s", subject);
    const Meter meter;
    return evaluate(Expr::parse(expression).value(), {.my = &ad}).is_error() && meter.overrun();
  };
  const std::string runs = repeated(std::string(59'999, 'a') + "-", 10);
  CHECK(overruns(R"(regexp("[a-z]{60000}", s))", runs));
  CHECK(overruns(R"(regexp("^(a+)-.*?\\1x", s, "i"))", runs + "x"));
  CHECK(overruns(R"x(replaceAll("(*UTF)a", s, ""))x", runs));
  CHECK_FALSE(overruns(R"(regexp("a-b", s))", runs));

  // Each level holds the one beneath it twice, without copying it.
  std::string shared = "[x = 1]";
  for (int i = 0; i < 60; ++i) {
    shared = fmt::format("evalInEachContext([{0} = [a = {1}; b = {1}]], {{{2}}})[0]", "yx"[i % 2], "xy"[i % 2], shared);
  }
  CHECK(overruns("string(" + shared + ")"));
}

TEST_CASE("a meter counts every evaluation under it, and names the attribute that passed its allowance") {
  const Ad ad = Ad::parse(R"([Plain = 1 + 1; Broken = 1 / 0; Slow = regexp("^(a+)+$", "aaaaaaaaaaaaaaaaab")])").value();
  const auto work_of = [&](std::string_view name) {
    const Meter meter;
    ad.get(name);
    CHECK_FALSE(meter.overrun());
    return meter.work();
  };
  const int64_t slow = work_of("Slow");
  CHECK(work_of("Slow") == slow);
  CHECK(slow > 1000 * work_of("Broken"));

  const Meter outer;
  {
    const Meter meter(slow * 3 / 2);
    CHECK(ad.get("Slow") == Value(false));
    CHECK_FALSE(meter.overrun());
    CHECK(ad.get("Slow").is_error());
    CHECK(meter.complaint().starts_with("the expression of Slow needs more work than is allowed"));
    CHECK(meter.work() == slow * 3 / 2);
    CHECK(ad.get_integer("Plain") == 2);
  }
  CHECK(outer.overrun() == "Slow");
  CHECK(ad.get("Slow") == Value(false));
}

}  // namespace
}  // namespace allot::classad
