#include "tools/submit_file/item_table.h"

#include <doctest/doctest.h>

#include "schema/base/text.h"

namespace allot::tools {
namespace {

// The names, each row and each warning, parted by '/', or the error.
std::string table_read_from(std::string_view text, std::vector<std::string> names = {}) {
  const Result<ItemTable> table = read_item_table(text, table_separator(text).value_or('?'), std::move(names));
  if (!table) return table.error().message;
  std::string shown = join(table->names, "|");
  for (const std::vector<std::string>& row : table->rows) shown += "/" + join(row, "|");
  for (const std::string& warning : table->warnings) shown += "/" + warning;
  return shown;
}

}  // namespace

TEST_CASE("a table's cells keep their spaces, whatever parts them") {
  for (const char* text : {"a,b\nx y,1\n", "a;b\nx y;1", "a\tb\nx y\t1", "\n\"a\", b ,\r\n,\n\n x y ,\"1\",\r\n"})
    CHECK(table_read_from(text) == "a|b/x y|1");
  CHECK(table_read_from("a\nx y") == "a/x y");
  CHECK(table_read_from("x y,1", {"a", "b"}) == "a|b/x y|1");
  CHECK_FALSE(table_separator("a b\n1 2"));
}

TEST_CASE("quotes and empty cells move no other cell") {
  CHECK(table_read_from("a,b,c\n\"x, \"\"y\"\"\nz\",,3\n,2,\n5\" disk,\"\",3") ==
        "a|b|c/x, \"y\"\nz||3/|2|/5\" disk||3");
  CHECK(table_read_from(",a\n0,x") == "a/x");
}

TEST_CASE("a table that may be misread gets a word") {
  CHECK(table_read_from("a,b\n1,2,3") == "a|b/1|2,3/line 2 has 3 cells for 2 columns, so the last takes the rest");
  CHECK(table_read_from("a,b\n\n1") == "a|b/1|/line 3 has 1 cells for 2 columns, so the others are empty");
  CHECK(table_read_from("a (m),b\n1,2").starts_with("b/2/the column 'a (m)' cannot be used"));
  CHECK(table_read_from("a,A\n1,2") == "two columns are named A");
  CHECK(table_read_from("a,b\n1,2\n\"3,4\n") == "line 3: a double quote is never closed");
  CHECK(table_read_from("a,b\n\"1\"2,3").starts_with("line 2: text follows"));
}

}  // namespace allot::tools
