#include "config/language/configuration.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "config/language/predefined.h"
#include "config/language/source.h"
#include "schema/posix/files.h"
#include "schema/posix/process.h"

namespace allot::config {
namespace {

bool is_backup_file(std::string_view name) {
  constexpr std::array kEndings = {"~",         ".rpmsave",  ".rpmnew",    ".rpmorig",  ".bak",
                                   ".old",      ".orig",     ".save",      ".swp",      ".tmp",
                                   ".dpkg-old", ".dpkg-new", ".dpkg-dist", ".dpkg-bak", ".ucf-old",
                                   ".ucf-new",  ".ucf-dist", ".backup",    ".disabled"};
  return name.starts_with('.') || name.starts_with('#') ||
         std::any_of(kEndings.begin(), kEndings.end(), [&](const char* ending) { return iends_with(name, ending); });
}

// Slurm keeps these beside slurm.conf, each in a language of its own.
bool is_other_kind_of_file(const std::string& name) {
  static const std::vector<std::string> names = split_list(
      "gres.conf cgroup.conf cgroup_allowed_devices_file.conf slurmdbd.conf topology.conf acct_gather.conf "
      "burst_buffer.conf job_container.conf helpers.conf mpi.conf oci.conf plugstack.conf knl.conf knl_generic.conf "
      "ext_sensors.conf nonstop.conf nss_slurm.conf slurmrestd.conf");
  constexpr std::array kEndings = {".lua", ".sh", ".py", ".pl", ".key", ".jwks", ".pem", ".yaml", ".example", ".md"};
  return contains(names, name) ||
         std::any_of(kEndings.begin(), kEndings.end(), [&](const char* ending) { return iends_with(name, ending); });
}

// Slurm lets several keys share a line: `SlurmUser=slurm KillWait=30`.
std::vector<RecordField> keys_sharing_a_line(const Statement& statement) {
  const auto is_slurm_key = [](const RecordField& field) {
    return std::isupper(static_cast<unsigned char>(field.key.front())) != 0 && field.key != to_upper(field.key) &&
           field.key.find('_') == std::string::npos && !field.value.starts_with('=');
  };
  if (!statement.text.starts_with(statement.name + "=")) return {};
  const auto fields = split_fields(without_comment(statement.text));
  if (!fields || fields->size() < 2 || !std::all_of(fields->begin(), fields->end(), is_slurm_key)) return {};
  return *fields;
}

// Lines that are pasted from a web page often have no-break spaces.
std::string with_plain_spaces(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  std::string plain;
  for (size_t at = text.find(kNoBreakSpace); at != std::string_view::npos; at = text.find(kNoBreakSpace)) {
    plain.append(text.substr(0, at)) += ' ';
    text.remove_prefix(at + kNoBreakSpace.size());
  }
  return plain.append(text);
}

class ConfigurationReader {
 public:
  explicit ConfigurationReader(std::string_view subsystem) {
    result_.macros.prefer(subsystem);
    for (const auto& [name, value] : predefined_macros(subsystem)) define(name, value);
  }

  Status read_text(const std::string& name, std::string_view text) {
    SourceReader reader(name, with_plain_spaces(text), result_.macros,
                        {.on_use = [this](std::string_view used) { note_use(used); }});
    while (true) {
      ALLOT_ASSIGN(const std::optional<Statement> statement, reader.next());
      if (!statement) break;
      if (const Status taken = take(*statement); !taken) return located(statement->origin, taken.error());
    }
    result_.files.insert(result_.files.end(), reader.included_files().begin(), reader.included_files().end());
    result_.warnings.insert(result_.warnings.end(), reader.warnings().begin(), reader.warnings().end());
    return {};
  }

  Status read_root(const std::string& path) {
    const bool folder = posix::is_folder(path);
    root_ = folder ? path + "/" : path;
    result_.folder = folder ? path + (path.ends_with('/') ? "" : "/") : path.substr(0, path.rfind('/') + 1);
    define("CONFIG_ROOT", folder ? posix::absolute_path(path) : posix::parent_folder(posix::absolute_path(path)));
    ALLOT_TRY(folder ? read_folder(path) : read_file(path));
    ALLOT_TRY(read_listed("LOCAL_CONFIG_DIR"));
    ALLOT_TRY(read_listed("LOCAL_CONFIG_FILE"));
    return read_listed("LOCAL_CONFIG_DIR");  // a local file may have named another
  }

  void read_variables() {
    for (const std::string_view prefix : {"_CONDOR_", "_ALLOT_"}) {
      for (const std::string& variable : posix::current_environment()) {
        const size_t equals = variable.find('=');
        if (!istarts_with(variable, prefix) || equals == std::string::npos || equals == prefix.size()) continue;
        result_.macros.set(variable.substr(prefix.size(), equals - prefix.size()), variable.substr(equals + 1),
                           "the variable " + variable.substr(0, equals));
      }
    }
  }

  // Records are expanded last, so that they see the same values as macros do.
  Result<Configuration> finish() && {
    for (const Statement& statement : record_lines_) {
      if (const Status added = add_record(statement); !added) return located(statement.origin, added.error());
    }
    return std::move(result_);
  }

 private:
  void define(std::string_view name, const std::string& value) {
    result_.macros.set(name, value, std::string(kBuiltInOrigin));
  }

  void assign(const std::string& name, std::string_view value, const std::string& origin) {
    const std::string text = to_lower(value);
    const std::string use = "$(" + to_lower(name);
    const bool builds_on_it = text.find(use + ")") != std::string::npos || text.find(use + ":") != std::string::npos;
    const auto& all = result_.macros.all();
    if (const auto old = all.find(name); old != all.end() && !builds_on_it) result_.replaced.push_back(old->second);
    result_.macros.set(name, value, origin);
  }

  void note_use(std::string_view name) { result_.used_names.emplace(name); }

  Result<std::string> expand_noting(std::string_view text) {
    return expand(text, result_.macros, {.on_use = [this](std::string_view used) { note_use(used); }});
  }

  Status take(const Statement& statement) {
    if (record_kind(statement.text)) {
      record_lines_.push_back(statement);
    } else if (statement.name.empty()) {
      return take_other(statement);
    } else if (const auto fields = keys_sharing_a_line(statement); !fields.empty()) {
      for (const RecordField& field : fields) assign(field.key, field.value, statement.origin);
    } else {
      const bool limit = iends_with(statement.name, "_LIMIT") ||
                         to_upper(statement.name).find("CONCURRENCY_LIMIT_DEFAULT") != std::string::npos;
      assign(statement.name, limit ? without_comment(statement.value) : statement.value, statement.origin);
    }
    return {};
  }

  Status take_other(const Statement& statement) {
    const std::string& text = statement.text;
    const std::vector<std::string> words = split_list(without_comment(text), " \t");
    const size_t equals = text.find('=');
    if (words.size() > 1 && iequals(words.front(), "use") && text.find(':') != std::string::npos) {
      result_.templates.push_back({"use", std::string(without_comment(text.substr(3))), statement.origin});
      return {};
    }
    if (equals == std::string::npos) return fail("'{}' has no '='; write KEY = value", printable(text.substr(0, 200)));
    const std::vector<std::string> key = split_list(text.substr(0, equals), " \t");
    if (key.size() > 1)
      return fail("the key '{}' has a space in it; did you mean {}?", printable(join(key, " ")),
                  printable(join(key, "_")));
    return fail("'{}' does not start with a key; a key has letters, digits, '_' and '.'",
                printable(text.substr(0, 200)));
  }

  Status add_record(const Statement& statement) {
    ALLOT_ASSIGN(const std::string line, expand_noting(without_comment(statement.text)));
    ALLOT_ASSIGN(std::vector<RecordField> fields, split_fields(without_comment(line)));
    Record record = {std::string(record_kind(line).value_or("")),
                     fields.front().value,
                     {fields.begin() + 1, fields.end()},
                     statement.origin};
    if (record.name.empty()) return fail("{}= gives no name", record.kind);
    result_.records.push_back(std::move(record));
    return {};
  }

  Status read_file(const std::string& path) {
    ALLOT_ASSIGN(const std::string text, read_source_file(path));
    result_.files.push_back(path);
    return read_text(path, text);
  }

  // What a folder's slurm.conf includes is read there, and not also in its turn.
  static std::vector<std::string> included_by(const std::string& file) {
    ConfigurationReader trial("");
    return posix::exists(file) && trial.read_file(file) ? trial.result_.files : std::vector<std::string>();
  }

  Status read_folder(const std::string& path) {
    ALLOT_ASSIGN(const std::vector<std::string> names, posix::list_folder(path));
    const std::string folder = path + (path.ends_with('/') ? "" : "/");
    std::vector<std::string> included = included_by(folder + "slurm.conf");
    for (std::string& file : included) file = posix::absolute_path(file);
    for (const std::string& name : names) {
      const std::string file = folder + name;
      if (is_backup_file(name) || is_other_kind_of_file(name) || posix::is_folder(file) ||
          contains(result_.files, file) || (name != "slurm.conf" && contains(included, posix::absolute_path(file))))
        continue;
      ALLOT_ASSIGN(const std::string text, read_source_file(file));
      if (text.starts_with("#!/")) continue;  // a prolog, or another of the site's programs
      result_.files.push_back(file);
      ALLOT_TRY(read_text(file, text));
    }
    return {};
  }

  // Reads what a key lists. A file so read may change the list, and what is new in it is then read too.
  Status read_listed(std::string_view key) {
    while (const Macro* macro = result_.macros.find(key)) {
      const std::string origin = macro->origin;
      const Result<std::string> list = expand_noting(without_comment(macro->value));
      if (!list) return located(origin, list.error());
      std::vector<std::string> items = list->ends_with('|') ? std::vector{*list} : split_list(*list, ", \t\n");
      std::erase_if(items, [&](const std::string& item) { return contains(listed_, item); });
      if (items.empty()) break;
      listed_.push_back(items.front());
      ALLOT_TRY(read_listed_item(key, items.front(), origin));
    }
    return {};
  }

  Status read_listed_item(std::string_view key, const std::string& item, const std::string& origin) {
    if (item.ends_with('|')) {
      const Result<std::string> output = read_command_output(item.substr(0, item.size() - 1));
      return output ? read_text("output of " + std::string(key), *output) : located(origin, output.error());
    }
    const std::string path = path_beside(root_, item);
    if (posix::is_folder(path)) return read_folder(path);
    if (posix::exists(path)) return read_file(path);
    ALLOT_ASSIGN(const auto required, result_.value_of("REQUIRE_LOCAL_CONFIG_FILE"));
    if (key == "LOCAL_CONFIG_DIR") {
      result_.warnings.push_back(fmt::format("{}: the folder {} does not exist", origin, path));
    } else if (parse_boolean(without_comment(required.value_or(""))).value_or(true)) {
      return fail("{}: {} does not exist; set REQUIRE_LOCAL_CONFIG_FILE = false if it need not", origin, path);
    }
    return {};
  }

  Configuration result_;
  std::string root_;
  std::vector<Statement> record_lines_;
  std::vector<std::string> listed_;
};

}  // namespace

Result<std::optional<std::string>> Configuration::value_of(std::string_view name) const {
  const Macro* macro = macros.find(name);
  if (macro == nullptr) return std::optional<std::string>();
  const Result<std::string> value = expand(macro->value, macros);
  if (!value) return located(macro->origin + ": " + macro->name, value.error());
  return trim(*value).empty() ? std::nullopt : std::optional<std::string>(trim(*value));
}

Result<Configuration> read_configuration(const std::string& path, std::string_view subsystem) {
  ConfigurationReader reader(subsystem);
  if (!path.empty()) ALLOT_TRY(reader.read_root(path));
  reader.read_variables();
  return std::move(reader).finish();
}

Result<Configuration> parse_configuration(const std::string& name, std::string_view text, std::string_view subsystem) {
  ConfigurationReader reader(subsystem);
  ALLOT_TRY(reader.read_text(name, text));
  return std::move(reader).finish();
}

}  // namespace allot::config
