#include <doctest/doctest.h>
#include <unistd.h>

#include "config/language/configuration.h"
#include "config/language/source.h"
#include "schema/posix/files.h"
#include "tests/unit/containing.h"

namespace allot::config {
namespace {

std::string value_of_x(std::string_view text) {
  const Result<Configuration> configuration = parse_configuration("f", text);
  if (!configuration) return configuration.error().message;
  const auto value = configuration->value_of("X");
  return value ? value->value_or("(undefined)") : value.error().message;
}

class ConfigFolder {
 public:
  ConfigFolder() { REQUIRE(mkdtemp(path.data()) != nullptr); }
  ~ConfigFolder() { CHECK(posix::remove_tree(path).has_value()); }

  void write(const std::string& name, std::string_view text) const {
    REQUIRE(posix::make_folders(posix::parent_folder(path + "/" + name)).has_value());
    REQUIRE(posix::write_file_atomically(path + "/" + name, text, 0600, posix::Durability::unsynced).has_value());
  }

  std::string path = "/tmp/allot-config-XXXXXX";
};

}  // namespace

TEST_CASE("macros, conditions and continued lines") {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"X = $(y)\nY = 1\nY = 2", "2"},
      {"X = a\nX = $(X) b", "a b"},
      {"X\u00A0=\u00A01", "1"},
      {"X = $(A:$(B:c))", "c"},
      {"X = $(DOLLAR)(A) $$(B) $5", "$(A) $$(B) $5"},
      {"N = 7 * 3\nX = $INT(N,%03d) $REAL(N) $CHOICE(1, a, b)", "021 21 b"},
      {"P = /a/b/c.txt\nX = $Fn(P) $Fx(P) $Fp(P) $SUBSTR(P,-3)", "c .txt /a/b/ txt"},
      {"\xEF\xBB\xBF\tx\t=\ta, \\\r\n  b\r\n", "a, b"},
      {"X @=end\n a\n b\n@end", "a\nb"},
      {"if defined X\nX = 1\nelif version >= 8.1\nX = 2\nelse\nX = 3\nendif", "2"},
      {"if false\nif true\nX = 1\nelse\nX = 2\nendif\nendif", "(undefined)"},
      {"include command : echo X = 4", "4"},
  };
  for (const auto& [text, value] : cases) CHECK(value_of_x(text) == value);
}

TEST_CASE("a fault in the language has its place and cause") {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"\nX 5", "f:2: 'X 5' has no '='"},
      {"if true\nX = 1", "f:1: this `if` has no `endif`"},
      {"else", "f:1: `else` has no `if`"},
      {"if perhaps\nendif", "neither true nor false"},
      {"X @=end\n1", "no closing @end"},
      {"error : not for $(OPSYS)", "f:1: not for LINUX"},
      {"X = $INT(nine)", "'nine' is not a number"},
      {"X = $INT(1,%s)", "not a format"},
      {"include command : exit 3", "exited with 3"},
      {"NodeName=n1 Reason=\"open", "no closing \""},
      {"NodeName=n1 CPUs", "'CPUs' is not of the form Key=Value"},
  };
  for (const auto& [text, message] : cases) CHECK(value_of_x(text) == Containing{message});
}

TEST_CASE("expansion is bounded") {
  std::string doubling = "M0 = 0123456789\n";
  std::string chain = "X = $(M0)\n";
  for (int i = 1; i <= 60; ++i) doubling += fmt::format("M{0} = $(M{1})$(M{1})\n", i, i - 1);
  for (size_t i = 0; i <= kDeepestExpansion; ++i) chain += fmt::format("M{} = $(M{})\n", i, i + 1);
  CHECK(value_of_x(doubling + "X = $(M60)") == Containing{"macros expand to more than"});
  CHECK(value_of_x(chain) == Containing{"nested more than"});
}

TEST_CASE("a folder is read in order of name, without its backups") {
  const ConfigFolder folder;
  for (const char* name : {"20-b", "10-a.conf", "20-b.bak", "20-b~", ".20-b.swp"})
    folder.write(name, fmt::format("X = $(X) {}", name));
  folder.write("30-c", "Include more/*.conf");
  folder.write("more/d.conf", "X = $(X) d");
  CHECK(read_configuration(folder.path).value().value_of("X").value() == "10-a.conf 20-b d");
}

TEST_CASE("a file that includes itself is refused") {
  const ConfigFolder folder;
  folder.write("a", "include : a");
  CHECK(read_configuration(folder.path + "/a").error().message == Containing{"include itself"});
}

}  // namespace allot::config
