// A daemon that is no longer the head starts its program again, in the same process. So nothing that it believed as the
// head can outlive its term, and it becomes a standby by the one road that every standby takes.
#pragma once

#include <string>
#include <vector>

namespace allot::head {

// From now on, a signal that asks the daemon to stop is noted before its handler runs.
void note_requests_to_stop();

// `words` are the program's path and its arguments. It keeps the descriptor `lock`. If the daemon has been asked to
// stop, it exits instead.
[[noreturn]] void restart_process(std::vector<std::string> words, int lock);

}  // namespace allot::head
