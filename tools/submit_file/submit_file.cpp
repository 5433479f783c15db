#include "tools/submit_file/submit_file.h"

#include <ctime>
#include <map>

#include <sys/utsname.h>

#include "config/language/source.h"
#include "tools/submit_file/cluster_builder.h"
#include "tools/submit_file/keywords.h"

namespace allot::tools {
namespace {

constexpr std::string_view kAppendOrigin = "-append";

// +NAME is another spelling of MY.NAME.
std::string macro_name_of(std::string_view written) {
  return written.starts_with('+') ? fmt::format("MY.{}", written.substr(1)) : std::string(written);
}

struct Assignment {
  std::string name;
  std::string value;
};

Result<Assignment> parse_assignment(std::string_view line) {
  const size_t equals = line.find('=');
  const std::string_view name = trim(line.substr(0, equals));
  if (equals == std::string_view::npos || name.empty() || name.find_first_of(" \t") != std::string_view::npos) {
    return fail("'{}' is neither KEY = VALUE nor a queue statement", printable(line));
  }
  return Assignment{macro_name_of(name), std::string(trim(line.substr(equals + 1)))};
}

class SubmitFileReader {
 public:
  explicit SubmitFileReader(const SubmitFile& file) : file_(file), builder_(macros_, file, result_.warnings) {}

  Result<SubmitFileJobs> read() {
    predefine();
    ALLOT_TRY(read_command_line());
    config::SourceReader source(file_.name, file_.text, macros_, builder_.expand_options());
    while (true) {
      ALLOT_ASSIGN(const std::optional<config::Statement> statement, source.next());
      if (!statement) break;
      ALLOT_TRY(carry_out(*statement, source));
    }
    if (replacement_ || statements_ == 0) {
      const std::string origin = replacement_ ? std::string(kAppendOrigin) : file_.queue ? "-queue" : file_.name;
      ALLOT_ASSIGN(QueueStatement statement,
                   parse_queue(replacement_.value_or(file_.queue.value_or("")), origin, nullptr));
      ALLOT_TRY(queue(statement, origin));
    }
    ALLOT_ASSIGN(result_.jobs, builder_.finish());
    result_.warnings.insert(result_.warnings.end(), source.warnings().begin(), source.warnings().end());
    warn_of_unused();
    return std::move(result_);
  }

 private:
  // These have no origin, so nobody is told that they went unused.
  void predefine() {
    const std::time_t now = std::time(nullptr);
    std::tm today{};
    localtime_r(&now, &today);
    utsname system{};
    uname(&system);
    macros_.set("JobId", "$(ClusterId).$(ProcId)");
    macros_.set("Node", "0");
    macros_.set("SUBMIT_FILE", file_.name);
    macros_.set("SUBMIT_TIME", std::to_string(now));
    macros_.set("YEAR", std::to_string(today.tm_year + 1900));
    macros_.set("MONTH", fmt::format("{:02}", today.tm_mon + 1));
    macros_.set("DAY", fmt::format("{:02}", today.tm_mday));
    macros_.set("ARCH", to_upper(system.machine));
    macros_.set("OPSYS", "LINUX");
    macros_.set("IsLinux", "true");
    macros_.set("IsWindows", "false");
    for (const auto& [name, value] : file_.predefined) macros_.set(macro_name_of(name), value);
  }

  Status read_command_line() {
    for (const std::string& line : file_.defaults) {
      ALLOT_ASSIGN(const Assignment given, parse_assignment(line));
      macros_.set(given.name, given.value, "the command line");
    }
    for (const std::string& line : file_.appended) {
      if (const std::optional<std::string_view> arguments = queue_arguments(line)) {
        if (replacement_ || file_.queue) return fail("the command line gives two queue statements");
        replacement_ = *arguments;
        continue;
      }
      Result<Assignment> given = parse_assignment(line);
      if (!given) return located(kAppendOrigin, given.error());
      appended_.push_back(*std::move(given));
    }
    return {};
  }

  Status carry_out(const config::Statement& statement, config::SourceReader& source) {
    if (!statement.name.empty()) {
      macros_.set(macro_name_of(statement.name), statement.value, statement.origin);
      set_since_queue_[macro_name_of(statement.name)] = statement.origin;
      return {};
    }
    const std::optional<std::string_view> arguments = queue_arguments(statement.text);
    if (!arguments) return unreadable(statement);
    if (file_.queue)
      return fail("{}: the file has a queue statement, so -queue cannot be given; -a 'queue ...' replaces it",
                  statement.origin);
    if (++statements_ > 1 && replacement_)
      return fail("{}: an appended queue statement cannot replace several", statement.origin);
    ALLOT_ASSIGN(QueueStatement parsed, parse_queue(*arguments, statement.origin, &source));
    return replacement_ ? Status() : queue(parsed, statement.origin);
  }

  static Error unreadable(const config::Statement& statement) {
    const std::string word = statement.text.substr(0, statement.text.find_first_of(" \t:"));
    return fail("{}: '{}' is neither KEY = VALUE nor a queue statement{}", statement.origin,
                printable(statement.text.substr(0, 200)),
                find_keyword(word) ? fmt::format("; put = after {}", word) : suggestion(word, {"queue"}));
  }

  Result<QueueStatement> parse_queue(std::string_view arguments, const std::string& origin,
                                     config::SourceReader* source) {
    set_appended();
    const Result<std::string> text = config::expand(arguments, macros_, builder_.expand_options());
    if (!text) return located(origin, text.error());
    Result<QueueStatement> statement =
        parse_queue_statement(*text, [&] { return source ? source->next_raw_line() : std::nullopt; });
    if (!statement) return located(origin, statement.error());
    return statement;
  }

  // One that still stands is not set again, or `x = $(x) more` would grow with each statement.
  void set_appended() {
    std::vector<const Assignment*> due;
    for (const Assignment& given : appended_) {
      const config::Macro* macro = macros_.find(given.name);
      if (!macro || macro->origin != kAppendOrigin) due.push_back(&given);
    }
    for (const Assignment* given : due) macros_.set(given->name, given->value, std::string(kAppendOrigin));
  }

  Status queue(QueueStatement& statement, const std::string& origin) {
    set_since_queue_.clear();
    if (statement.reads_files() && file_.file_checks == FileChecks::none) {
      result_.awaits_files = true;
      return {};
    }
    const Result<std::vector<QueueItem>> items = load_queue_items(statement);
    if (!items) return located(origin, items.error());
    for (const std::string& warning : statement.warnings) result_.warnings.push_back(origin + ": " + warning);
    if (items->empty()) result_.warnings.push_back(origin + ": the queue statement has no items, so it makes no jobs");
    if (statement.variables.size() > 1 && !items->empty() && items->front().cells.empty()) {
      const std::vector<std::string_view> values = split_queue_item(items->front().text, 2);
      if (values[1].empty() && values[0].find(';') != std::string_view::npos) {
        result_.warnings.push_back(origin + ": commas or spaces part an item's values, and semicolons do not");
      }
    }
    return builder_.queue(statement, *items, origin);
  }

  void warn_of_unused() {
    constexpr size_t kMostWarnings = 50;
    std::vector<std::string>& warnings = result_.warnings;
    for (const auto& [name, origin] : set_since_queue_) {
      if (warnings.size() < kMostWarnings)
        warnings.push_back(fmt::format("{}: {} has no effect, because it is set after the last queue statement", origin,
                                       printable(name)));
    }
    if (result_.jobs.blocks.empty()) return;
    for (const auto& [name, macro] : macros_.all()) {
      if (macro.origin.empty() || builder_.was_used(name) || set_since_queue_.contains(name) ||
          warnings.size() >= kMostWarnings)
        continue;
      const Keyword* keyword = find_keyword(name);
      warnings.push_back(fmt::format(
          "{}: {} has no effect, because {}", macro.origin, printable(macro.name),
          keyword ? fmt::format("{} is set too", keyword->names.substr(0, keyword->names.find('|')))
                  : "it is no submit command and nothing refers to it" + suggestion(name, keyword_names())));
    }
  }

  const SubmitFile& file_;
  SubmitFileJobs result_;
  config::MacroSet macros_;
  ClusterBuilder builder_;
  std::vector<Assignment> appended_;
  std::optional<std::string> replacement_;
  std::map<std::string, std::string, ILess> set_since_queue_;  // names, and where
  int64_t statements_ = 0;
};

}  // namespace

int64_t SubmitFileJobs::count() const {
  int64_t total = 0;
  for (const JobBlock& block : jobs.blocks) total += block.procs.count;
  return total;
}

Result<SubmitFileJobs> read_submit_file(const SubmitFile& file) {
  return SubmitFileReader(file).read();
}

}  // namespace allot::tools
