#include "tools/simulate/log_lines.h"

#include <memory>

#include <zlib.h>

#include "schema/base/text.h"

namespace allot::tools {

Status for_each_log_line(const std::string& path,
                         const std::function<Status(std::string_view line, int64_t number)>& visit) {
  constexpr int kLongestLine = 1 << 16;
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file) return system_failure(path);
  std::string buffer(kLongestLine, '\0');
  for (int64_t number = 1;; ++number) {
    const bool read = gzgets(file.get(), buffer.data(), kLongestLine) != nullptr;
    int code = Z_OK;
    const char* problem = gzerror(file.get(), &code);
    if (code != Z_OK) return Error{problem};
    if (!read) return {};
    std::string_view line = buffer.c_str();
    if (!line.ends_with('\n') && gzeof(file.get()) == 0) {
      return fail("{}:{}: this is not a line of text: it holds a NUL, or is over {} bytes long", path, number,
                  kLongestLine);
    }
    if (number == 1 && line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
    while (line.ends_with('\n') || line.ends_with('\r')) line.remove_suffix(1);
    if (trim(line).empty()) continue;
    if (const Status status = visit(line, number); !status)
      return located(fmt::format("{}:{}", path, number), status.error());
  }
}

}  // namespace allot::tools
