// The conversions that say what a job runs, and with which files.
#include <array>
#include <map>

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include "schema/jobs/argument_list.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_variables.h"
#include "schema/posix/files.h"
#include "schema/transfer/file_names.h"
#include "tools/submit_file/conversions.h"

namespace allot::tools::convert {
namespace {

std::string path_within(const std::string& folder, std::string_view path) {
  if (path.starts_with('/')) return std::string(path);
  while (path.starts_with("./")) path.remove_prefix(2);
  return path.empty() || path == "." ? folder : fmt::format("{}{}{}", folder, folder.ends_with('/') ? "" : "/", path);
}

Status check_program(const std::string& path) {
  struct stat facts {};
  if (stat(path.c_str(), &facts) != 0) return system_failure(printable(path));
  if (!S_ISREG(facts.st_mode)) return fail("{} is not a file", printable(path));
  if (facts.st_size == 0) return fail("{} is empty", printable(path));
  std::array<char, 256> start{};
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};  // a program can be run without being readable
  const std::string_view head(start.data(), std::max<ssize_t>(read(file, start.data(), start.size()), 0));
  close(file);
  if (head.starts_with("#!") && head.substr(0, head.find('\n')).ends_with('\r')) {
    return fail("the script {} has CRLF line ends, so it cannot run; convert it with dos2unix", printable(path));
  }
  return {};
}

// `getenv` is a boolean, or patterns of names; a '!' before one leaves those out.
bool is_passed_on(const std::string& name, const std::vector<std::string>& patterns) {
  bool wanted = std::ranges::all_of(patterns, [](const std::string& pattern) { return pattern.starts_with('!'); });
  for (const std::string& pattern : patterns) {
    const bool excludes = pattern.starts_with('!');
    if (fnmatch(pattern.c_str() + (excludes ? 1 : 0), name.c_str(), FNM_CASEFOLD) != 0) continue;
    if (excludes) return false;
    wanted = true;
  }
  return wanted;
}

}  // namespace

Status executable(const Keyword& keyword, const std::string& value, JobDraft& job) {
  ALLOT_ASSIGN(const std::string docker, job.value_of("docker_image"));
  ALLOT_ASSIGN(const std::string other, job.value_of("container_image"));
  const bool contained = !docker.empty() || !other.empty();
  ALLOT_ASSIGN(const bool sent, flag(job, "transfer_executable", !contained || !unquoted(value).starts_with('/')));
  if (contained) job.ad.set(attr::kTransferExecutable, sent);
  // One that is not sent is a name on the machine that runs it.
  const std::string path = sent ? path_within(job.submit_folder, unquoted(value)) : std::string(unquoted(value));
  const bool is_known = path.find("$$(") == std::string::npos;
  if (sent && is_known && job.file_checks != FileChecks::none) ALLOT_TRY(check_program(path));
  job.ad.set(keyword.attribute, path);
  return {};
}

Status container_image(const Keyword& keyword, const std::string& value, JobDraft& job) {
  const bool docker = keyword.names == "docker_image";
  ALLOT_ASSIGN(const std::string other, job.value_of("container_image"));
  if (docker && !other.empty()) return fail("cannot be given with container_image");
  std::string image(unquoted(value));
  if (docker && !image.starts_with("docker://")) image.insert(0, "docker://");
  if (image.find("://") == std::string::npos) {
    ALLOT_ASSIGN(const std::string folder, job.value_of("initialdir"));
    ALLOT_ASSIGN(const bool sent, flag(job, "transfer_container", !image.starts_with("/cvmfs/")));
    image = path_within(path_within(job.submit_folder, unquoted(folder)), image);
    if (sent && job.file_checks != FileChecks::none && !posix::exists(image))
      return fail("there is no image {}", printable(image));
    // A folder's links and modes would not survive the journey.
    job.ad.set(attr::kTransferContainer, sent && !posix::is_folder(image));
  }
  job.ad.set(keyword.attribute, image);
  ALLOT_ASSIGN(const std::string program, job.value_of("executable"));
  ALLOT_ASSIGN(const std::string command, job.value_of("shell"));
  if (!program.empty() || !command.empty()) return {};
  // Apptainer keeps every image's own command here.
  job.ad.set(attr::kCmd, "/.singularity.d/runscript");
  job.ad.set(attr::kTransferExecutable, false);
  return {};
}

Status shell(const Keyword& /*keyword*/, const std::string& value, JobDraft& job) {
  ALLOT_ASSIGN(const std::string program, job.value_of("executable"));
  ALLOT_ASSIGN(const std::string words, job.value_of("arguments"));
  if (!program.empty() || !words.empty()) return fail("cannot be given with executable or arguments");
  job.ad.set(attr::kCmd, "/bin/sh");
  job.ad.set(attr::kArguments, join_arguments({"-c", value}));
  job.ad.set(attr::kTransferExecutable, false);
  return {};
}

Status arguments(const Keyword& /*keyword*/, const std::string& value, JobDraft& job) {
  ALLOT_ASSIGN(const std::vector<std::string> words, parse_submit_arguments(value));
  if (value.starts_with('"')) {
    job.ad.set(attr::kArguments, join_arguments(words));
  } else {
    job.ad.set(attr::kArgs, join(words, " "));
  }
  return {};
}

Status environment(const Keyword& keyword, const std::string& /*value*/, JobDraft& job) {
  ALLOT_ASSIGN(const std::string inherited, job.value_of("getenv"));
  ALLOT_ASSIGN(const std::string own, job.value_of("environment"));
  std::map<std::string, std::string> by_name;
  if (const std::optional<bool> all = parse_boolean(inherited); !inherited.empty() && all != false) {
    const std::vector<std::string> patterns = split_list(all ? "*" : unquoted(inherited), ", \t;");
    for (const std::string& entry : current_environment()) {
      const std::string name = entry.substr(0, entry.find('='));
      if (is_passed_on(name, patterns)) by_name[name] = without_match_macros(entry);
    }
  }
  ALLOT_ASSIGN(std::vector<std::string> entries, parse_submit_environment(own));
  for (const std::string& entry : entries) by_name[entry.substr(0, entry.find('='))] = entry;
  entries.clear();
  for (const auto& [name, entry] : by_name) entries.push_back(entry);
  job.ad.set(keyword.attribute, join_arguments(entries));
  return {};
}

Status initial_folder(const Keyword& keyword, const std::string& value, JobDraft& job) {
  const std::string folder = path_within(job.submit_folder, unquoted(value));
  if (job.file_checks != FileChecks::none && !posix::is_folder(folder))
    return fail("there is no folder {}", printable(folder));
  job.ad.set(keyword.attribute, folder);
  return {};
}

Status event_log(const Keyword& keyword, const std::string& value, JobDraft& job) {
  ALLOT_ASSIGN(const std::string folder, job.value_of("initialdir"));
  const std::string path = path_within(path_within(job.submit_folder, unquoted(folder)), unquoted(value));
  if (job.file_checks == FileChecks::all) {
    if (posix::is_folder(path)) return fail("{} is a folder", printable(path));
    const std::string written = posix::exists(path) ? path : posix::parent_folder(path);
    if (access(written.c_str(), W_OK) != 0) return system_failure("cannot write " + printable(path));
  }
  job.ad.set(keyword.attribute, path);
  return {};
}

Status transfer_list(const Keyword& keyword, const std::string& value, JobDraft& job) {
  ALLOT_ASSIGN(const std::string transfers, job.value_of("should_transfer_files"));
  const std::vector<std::string> files = split_list(unquoted(value), ",\n");
  if (!files.empty() && parse_boolean(transfers) == false) return fail("names files, but should_transfer_files is NO");
  std::map<std::string, std::string> by_name;
  for (const std::string& file : files) {
    if (const auto [first, is_new] = by_name.try_emplace(transfer::last_name(file), file);
        !is_new && first->second != file && !file.ends_with('/')) {
      job.warn(fmt::format("{} and {} arrive under one name, so one of them is lost", printable(first->second),
                           printable(file)));
    }
    if (file.find("://") != std::string::npos)
      return fail("{} is a URL; only files are sent, so fetch it in the job", printable(file));
  }
  job.ad.set(keyword.attribute, join(files));
  return {};
}

Status output_remaps(const Keyword& keyword, const std::string& value, JobDraft& job) {
  ALLOT_ASSIGN(const std::string outputs, job.value_of("transfer_output_files"));
  for (const std::string& remap : split_list(unquoted(value), ";")) {
    const std::string name(trim(std::string_view(remap).substr(0, remap.find('='))));
    if (name.find('/') != std::string::npos && !contains(split_list(unquoted(outputs), ",\n"), name))
      job.warn(fmt::format("has no effect on {}, which transfer_output_files does not name", printable(name)));
  }
  return text(keyword, value, job);
}

Status streaming(const Keyword& keyword, const std::string& value, JobDraft& job) {
  ALLOT_TRY(boolean(keyword, value, job));
  ALLOT_ASSIGN(const std::string transfers, job.value_of("should_transfer_files"));
  if (job.ad.get(keyword.attribute).is_true() && parse_boolean(transfers) == true) {
    job.warn("has no effect with should_transfer_files = YES: the stream comes back when the job ends");
  }
  return {};
}

}  // namespace allot::tools::convert
