#include "schema/resources/gres.h"

#include <doctest/doctest.h>

#include "schema/resources/amount.h"
#include "schema/resources/tres_text.h"

namespace allot {
namespace {

std::string gres_read_from(std::string_view text) {
  const Result<GresItem> item = parse_gres_item(text);
  return item ? item->name + "|" + item->type + "|" + to_string(item->count) : "refused";
}

}  // namespace

TEST_CASE("a count with a unit is kept whole or refused, and is never a type") {
  CHECK(gres_read_from("Scratch:800G") == "scratch||858993459200");
  CHECK(gres_read_from("scratch:nvme:1.5TB") == "scratch|nvme|1649267441664");
  CHECK(gres_read_from("scratch:858993459200") == "scratch||858993459200");
  CHECK(gres_read_from("gpu:0.5") == "gpu||0.5");
  for (const char* text : {"scratch:65T", "scratch:1P", "scratch:99999999999999999999", "gpu:-1", "a:b:c", ":1", ""})
    CHECK(gres_read_from(text) == "refused");
  CHECK(parse_tres("gres/scratch=2T").value().at("gres/scratch") == Amount::whole(int64_t{2} << 40));
}

TEST_CASE("a GPU's type may look like a size") {
  CHECK(gres_read_from("gpu:1080ti") == "gpu|1080ti|1");
  CHECK(gres_read_from("gpu:1g.5gb") == "gpu|1g.5gb|1");
  CHECK(gres_read_from("gpu:80gb") == "gpu|80gb|1");
  CHECK(gres_read_from("gpu:3090:2") == "gpu|3090|2");
}

TEST_CASE("an amount on many machines is exact, or above every cap") {
  const Amount each = Amount::whole(int64_t{800} << 30);
  CHECK(amount_on_machines("gres/scratch", each, 10) == each * 10);
  CHECK(amount_on_machines("gres/scratch", each, 100'000) > kLargestGresTotal);
  CHECK(amount_on_machines("cpu", kLargestAmount, 100'000) > kLargestAmount);
}

}  // namespace allot
