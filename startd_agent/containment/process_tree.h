// Finding a job's processes through /proc.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace allot::agent {

struct ProcessFacts {
  int parent = 0;
  int session = 0;
  bool zombie = false;
  bool has_run_program = false;  // since it was forked
  int64_t user_ms = 0;           // with that of the children that it has waited for
  int64_t system_ms = 0;
  int64_t virtual_bytes = 0;
};

// Absent if there is no such process.
std::optional<ProcessFacts> read_process(int pid);
// What it has in memory that no file backs.
int64_t private_memory_bytes(int pid);

// Parents come before their children. A process that forks meanwhile may have a child that is missed.
std::vector<int> descendants_of(int pid);
// To every descendant of this process.
void signal_descendants(int number);
// Those that have not yet died.
std::vector<int> session_members(int session);

}  // namespace allot::agent
