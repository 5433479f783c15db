// What both ends of a file transfer call things.
#pragma once

#include <string>
#include <string_view>

#include "schema/base/result.h"
#include "schema/proto/channel.h"

namespace allot::transfer {

// The job's standard streams, within its scratch folder.
inline constexpr std::string_view kInputName = "_condor_stdin";
inline constexpr std::string_view kOutputName = "_condor_stdout";
inline constexpr std::string_view kErrorName = "_condor_stderr";

// The last part of a path, whatever slashes follow it.
inline std::string last_name(std::string_view path) {
  while (path.ends_with('/')) path.remove_suffix(1);
  return std::string(path.substr(path.rfind('/') + 1));
}

// A standard stream that is not /dev/null.
inline bool is_stream_file(std::string_view path) {
  return !path.empty() && path != "/dev/null";
}

inline FilePiece failure_piece(const Error& error, int error_number) {
  return {.kind = PieceKind::failure, .data = error.message, .error_number = error_number};
}

}  // namespace allot::transfer
