#include <optional>

#include "config/accounts/words.h"
#include "schema/base/text.h"
#include "tools/accounts/dump.h"
#include "tools/accounts/script.h"

namespace allot::tools {
namespace {

// In the order of DumpLine::Title.
constexpr std::string_view kDumpTitles[] = {"Cluster", "Parent", "Account", "User", "QOS"};

// Takes "Account - " off the line.
std::optional<DumpLine::Title> take_title(std::string_view& line) {
  const size_t dash = line.find('-');
  for (size_t i = 0; i < std::size(kDumpTitles) && dash != std::string_view::npos; ++i) {
    if (!iequals(trim(line.substr(0, dash)), kDumpTitles[i])) continue;
    line = trim(line.substr(dash + 1));
    return static_cast<DumpLine::Title>(i);
  }
  return std::nullopt;
}

// Whether a colon after `word` is inside a resource, as in GrpTRES=gres/gpu:a100=2 or MaxTRES=node:2.
bool ends_in_resource_name(std::string_view word) {
  const size_t equals = word.find('=');
  if (equals == std::string_view::npos || to_upper(word.substr(0, equals)).find("TRES") == std::string::npos)
    return false;
  const std::string_view last = word.substr(word.find_last_of(",=") + 1);
  const bool is_amount = word[word.size() - last.size() - 1] == '=' && word.size() - last.size() - 1 != equals;
  return !is_amount && !last.empty() && last != "-1" && !parse_integer(last.substr(last.rfind(':') + 1));
}

// A quote counts only at the start of a name or a value, and closes only at its end, so Bob's needs no escape.
Result<std::vector<std::string>> split_dump_line(std::string_view line) {
  std::vector<std::string> pieces(1);
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    const std::string_view so_far = trim(pieces.back());
    if ((c == '\'' || c == '"') && (so_far.empty() || so_far.back() == '=')) {
      size_t close = line.find(c, i + 1);
      const auto ends_value = [&] {
        const std::string_view rest = trim(line.substr(close + 1));
        return rest.empty() || rest[0] == ':' || rest[0] == '#';
      };
      while (close != std::string_view::npos && !ends_value()) close = line.find(c, close + 1);
      if (close == std::string_view::npos) return fail("a {} is opened and not closed", c);
      pieces.back() += line.substr(i + 1, close - i - 1);
      i = close;
    } else if (c == '#' && i > 0 && (line[i - 1] == ' ' || line[i - 1] == '\t')) {
      break;
    } else if (c == ':' && !ends_in_resource_name(so_far)) {
      pieces.emplace_back();
    } else {
      pieces.back() += c;
    }
  }
  return pieces;
}

Result<DumpLine> read_dump_line(std::string_view text) {
  const std::optional<DumpLine::Title> title = take_title(text);
  if (!title) return fail("a line must begin with Cluster -, Parent -, Account -, User - or QOS -");
  ALLOT_ASSIGN(const std::vector<std::string> pieces, split_dump_line(text));
  DumpLine line{*title, std::string(trim(pieces[0]))};
  if (line.name.empty()) return fail("a name must follow the -");
  for (size_t i = 1; i < pieces.size(); ++i) {
    if (trim(pieces[i]).empty()) continue;
    ALLOT_TRY(config::parse_word(pieces[i]));
    line.words.emplace_back(trim(pieces[i]));
  }
  if (line.title == DumpLine::Title::parent && !line.words.empty()) return fail("a Parent line has only a name");
  return line;
}

}  // namespace

bool is_dump(std::string_view text) {
  const auto lines = script_lines(text, "");
  for (std::string_view line : lines ? *lines : std::vector<std::string_view>{}) {
    if (!line.empty() && line[0] != '#') return take_title(line).has_value();
  }
  return false;
}

Result<std::vector<DumpLine>> parse_dump(std::string_view text, std::string_view file) {
  ALLOT_ASSIGN(const std::vector<std::string_view> texts, script_lines(text, file));
  std::vector<DumpLine> lines;
  for (size_t i = 0; i < texts.size(); ++i) {
    if (texts[i].empty() || texts[i][0] == '#') continue;
    const std::string place = fmt::format("{}:{}", file, i + 1);
    Result<DumpLine> line = read_dump_line(texts[i]);
    if (!line) return located(place, line.error());
    lines.emplace_back(*std::move(line)).place = place;
  }
  if (lines.empty()) return fail("{} has no accounts and no users", file);
  return lines;
}

}  // namespace allot::tools
