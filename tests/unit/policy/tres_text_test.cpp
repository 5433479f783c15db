#include "schema/resources/tres_text.h"

#include "tests/unit/policy/site.h"

namespace allot::testing {

TEST_CASE("a list of resources reads the same in both styles, and prints in one order") {
  const Tres tres = tres_of("GRES/gpu:A100=2, Memory=8gb,license/ansys@server=1,cpu=0.5,billing=3");
  CHECK(tres == tres_of("gres/gpu:a100:2,mem:8192,license/ansys@server:1,CPU:0.5,billing:3"));
  CHECK_EQ(format_tres(tres), "cpu=0.5,mem=8G,billing=3,gres/gpu:a100=2,license/ansys@server=1");
  CHECK_EQ(format_tres(tres_of("mem=1500"), TresStyle::colons), "mem:1500M");
}

TEST_CASE("-1 and unlimited clear one resource") {
  CHECK(parse_tres_changes("cpu=-1,mem:unlimited").value() ==
        TresChanges{{"cpu", std::nullopt}, {"mem", std::nullopt}});
  CHECK(parse_tres("cpu=-1").has_error());
}

TEST_CASE("a bad list of resources is quoted") {
  for (const auto& [text, part] : {std::pair{"cpu:lots", "'lots'"},
                                   {"bananas=1", "'bananas'"},
                                   {"cpu", "no amount"},
                                   {"gpu:2", "gres/gpu"},
                                   {"gres/=1", "needs a name"},
                                   {"cpu=1,CPU=2", "twice"},
                                   {"mem=4X", "'4X'"},
                                   {"cpu=-2", "'-2'"},
                                   {"cpu=1e30", "'1e30'"}}) {
    const auto parsed = parse_tres(text);
    REQUIRE(parsed.has_error());
    CHECK_SAYS(parsed.error().message, part);
  }
}

}  // namespace allot::testing
