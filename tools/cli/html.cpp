#include "tools/cli/html.h"

#include <fcntl.h>
#include <fmt/format.h>

#include "schema/base/text.h"
#include "schema/posix/descriptor.h"

namespace allot::tools {
namespace {

constexpr std::string_view kCommonStyle =
    "body{font:15px/1.45 system-ui,sans-serif;max-width:760px;margin:2rem auto;padding:0 1rem;color:#1c2430;"
    "background:#fff}h2{font-size:1.1rem;margin:2rem 0 .5rem}table{border-collapse:collapse;width:100%}"
    "td,th{padding:.25rem .6rem;border-bottom:1px solid #dde2e8;text-align:right}th{font-size:.75rem;color:#566}"
    "td:first-child,th:first-child{text-align:left;overflow-wrap:anywhere}"
    "svg{width:100%;height:auto}svg text{font-size:12px;fill:#566}line{stroke:#dde2e8}";

}  // namespace

std::string html_text(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    escaped += std::string_view("<>&\"'").find(letter) == std::string_view::npos ? std::string(1, letter)
                                                                                 : fmt::format("&#{};", int{letter});
  }
  return escaped;
}

std::string html_table(const Table& rows) {
  std::string html = "<table>\n";
  for (const std::vector<std::string>& row : rows) {
    html += "<tr>";
    for (const std::string& cell : row)
      html += fmt::format("<{0}>{1}</{0}>", &row == &rows.front() ? "th" : "td", html_text(cell));
    html += "</tr>\n";
  }
  return html + "</table>\n";
}

std::string html_page(std::string_view title, std::string_view style, std::string_view body) {
  return fmt::format(R"(<!doctype html><html lang="en"><meta charset="utf-8">)"
                     R"(<meta name="viewport" content="width=device-width,initial-scale=1">)"
                     "<title>Allot: {0}</title><style>{1}{2}</style>\n<h1>{0}</h1>\n{3}</html>\n",
                     html_text(title), kCommonStyle, style, body);
}

Status save_page(const std::string& path, std::string_view page) {
  ALLOT_ASSIGN(const posix::Descriptor file, posix::open_file(path, O_WRONLY | O_CREAT | O_TRUNC, 0666));
  if (const Status written = posix::write_all(file.get(), page); !written) return located(path, written.error());
  return {};
}

}  // namespace allot::tools
