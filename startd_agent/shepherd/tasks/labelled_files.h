// Labels the lines that a task writes to files.
#pragma once

#include <string>

namespace allot::agent {

// Returns in a new child, whose chosen standard streams are now pipes. The calling process stays behind to copy them to
// the files that they were, and ends as the child does. It has the user's rights, so no shepherd waits on a file.
void label_files(const std::string& label, bool output, bool error);

}  // namespace allot::agent
