// System calls that glibc 2.28, the oldest that Allot runs on, has no function for.
#pragma once

#include "schema/posix/descriptor.h"

namespace allot::posix {

// Each acts on every descriptor from `first` up, and is safe between fork and exec.
void close_from(int first);
void close_on_exec_from(int first);

// Becomes readable when the process ends. It is empty before Linux 5.3.
Descriptor open_process(int pid);

}  // namespace allot::posix
