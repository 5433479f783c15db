#include "startd_agent/containment/process_tree.h"

#include <csignal>
#include <map>

#include <unistd.h>

#include "schema/base/text.h"
#include "schema/posix/files.h"

namespace allot::agent {
namespace {

constexpr int64_t kForkedWithoutExec = 0x40;  // the kernel's PF_FORKNOEXEC

std::vector<int> numbers_among(const std::vector<std::string>& words) {
  std::vector<int> numbers;
  for (const std::string& word : words) {
    if (const auto number = parse_integer(word)) numbers.push_back(static_cast<int>(*number));
  }
  return numbers;
}

std::vector<int> numbered_entries(const std::string& folder) {
  const Result<std::vector<std::string>> names = posix::list_folder(folder);
  return names ? numbers_among(*names) : std::vector<int>{};
}

void append_children(int pid, std::vector<int>& found) {
  for (const int thread : numbered_entries(fmt::format("/proc/{}/task", pid))) {
    const Result<std::string> listed = posix::read_file(fmt::format("/proc/{}/task/{}/children", pid, thread));
    if (!listed) continue;
    for (const int child : numbers_among(split_list(*listed, " \n"))) found.push_back(child);
  }
}

// For a kernel that does not list children.
std::multimap<int, int> children_by_parent() {
  std::multimap<int, int> children;
  for (const int pid : numbered_entries("/proc")) {
    if (const auto facts = read_process(pid)) children.emplace(facts->parent, pid);
  }
  return children;
}

}  // namespace

std::optional<ProcessFacts> read_process(int pid) {
  const Result<std::string> text = posix::read_file(fmt::format("/proc/{}/stat", pid));
  if (!text) return std::nullopt;
  // The second field is the program's name, which may hold anything.
  const std::vector<std::string> fields = split_list(std::string_view(*text).substr(text->rfind(')') + 1), " ");
  if (fields.size() < 21) return std::nullopt;
  const auto field = [&](size_t number) { return parse_integer(fields[number - 3]).value_or(0); };
  const int64_t ticks_a_second = sysconf(_SC_CLK_TCK);
  return ProcessFacts{.parent = static_cast<int>(field(4)),
                      .session = static_cast<int>(field(6)),
                      .zombie = fields[0] == "Z",
                      .has_run_program = (field(9) & kForkedWithoutExec) == 0,
                      .user_ms = (field(14) + field(16)) * 1000 / ticks_a_second,
                      .system_ms = (field(15) + field(17)) * 1000 / ticks_a_second,
                      .virtual_bytes = field(23)};
}

int64_t private_memory_bytes(int pid) {
  const Result<std::string> text = posix::read_file(fmt::format("/proc/{}/statm", pid));
  const std::vector<std::string> pages = split_list(text ? *text : "", " ");
  if (pages.size() < 3) return 0;
  return (parse_integer(pages[1]).value_or(0) - parse_integer(pages[2]).value_or(0)) * sysconf(_SC_PAGESIZE);
}

std::vector<int> descendants_of(int pid) {
  static const bool kernel_lists_children = posix::exists("/proc/thread-self/children");
  const std::multimap<int, int> scanned = kernel_lists_children ? std::multimap<int, int>{} : children_by_parent();
  std::vector<int> found{pid};
  for (size_t i = 0; i < found.size(); ++i) {
    if (kernel_lists_children) append_children(found[i], found);
    const auto [first, last] = scanned.equal_range(found[i]);
    for (auto child = first; child != last; ++child) found.push_back(child->second);
  }
  found.erase(found.begin());
  return found;
}

void signal_descendants(int number) {
  for (const int pid : descendants_of(getpid())) kill(pid, number);
}

std::vector<int> session_members(int session) {
  std::vector<int> members = numbered_entries("/proc");
  std::erase_if(members, [session](int pid) {
    const auto facts = read_process(pid);
    return !facts || facts->session != session || facts->zombie;
  });
  return members;
}

}  // namespace allot::agent
