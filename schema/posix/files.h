// Whole files and folders. Every error names the path.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"

namespace allot::posix {

inline constexpr size_t kMaxFileBytes = size_t{64} << 20;

// A larger file is an error.
Result<std::string> read_file(const std::string& path, size_t max_bytes = kMaxFileBytes);

enum class Durability {
  synced,    // survives a power cut
  unsynced,  // survives only the death of the process
};

// A reader sees the old contents or the new, never a part. The file gets exactly `mode`, whatever the umask.
Status write_file_atomically(const std::string& path, std::string_view contents, unsigned mode = 0600,
                             Durability durability = Durability::synced);

// Makes what is missing of the path. A new last folder gets exactly `mode`, and new parents 0755.
Status make_folders(const std::string& path, unsigned mode = 0755);
// Makes the folder's list of names durable.
Status sync_folder(const std::string& path);
// Sorted names, without "." and "..".
Result<std::vector<std::string>> list_folder(const std::string& path);
// Follows no symbolic link. A path that does not exist is no error.
Status remove_tree(const std::string& path);

bool exists(const std::string& path);
bool is_folder(const std::string& path);
// From the current folder. Symbolic links stay as they are.
std::string absolute_path(const std::string& path);
std::string parent_folder(const std::string& path);
// The folder that holds the running program, where its sibling programs are too.
std::string program_folder();

}  // namespace allot::posix
