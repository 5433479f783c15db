// The statements of a configuration or submit file, with its conditions and includes already followed.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/language/macros.h"

namespace allot::config {

inline constexpr size_t kLargestSourceFile = size_t{64} << 20;
inline constexpr size_t kDeepestInclude = 20;

// A whole file, without its byte-order mark and with LF line ends.
Result<std::string> read_source_file(const std::string& path);
// The same of what a shell command prints. A command that fails is an error.
Result<std::string> read_command_output(const std::string& command);
// A relative path is looked for beside `file`, then in the current folder.
std::string path_beside(const std::string& file, const std::string& path);

struct Statement {
  std::string text;    // trimmed, with continued lines joined; for `NAME @=tag`, "NAME = the lines"
  std::string origin;  // FILE:LINE of its first line
  std::string name;    // of `NAME = value`, where NAME is one word (it may start with +); otherwise empty
  std::string value;   // trimmed and not expanded
};

// Skips blank lines and comments, and acts on if, elif, else, endif, `include [ifexist] : FILE`,
// `include command : COMMAND`, `error : TEXT` and `warning : TEXT`. It defines nothing: the caller sets each assignment
// in `macros` before it asks for the next statement. Every error starts with "FILE:LINE: ".
class SourceReader {
 public:
  // `name` is what messages call the text. A relative include is looked for beside it, then in the current folder.
  SourceReader(std::string name, std::string_view text, const MacroSet& macros, ExpandOptions options = {});
  SourceReader(SourceReader&&) noexcept;
  ~SourceReader();

  // Absent at the end.
  Result<std::optional<Statement>> next();

  // The next line of the current file as it stands, for the items of `queue from (`. Absent at that file's end.
  std::optional<std::string> next_raw_line();

  const std::vector<std::string>& warnings() const;
  const std::vector<std::string>& included_files() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace allot::config
