// Frames on a blocking Unix socket, for tools. A frame is a 4-byte big-endian length and that many bytes.
#pragma once

#include <string>
#include <string_view>

#include "schema/posix/descriptor.h"

namespace allot::posix {

inline constexpr size_t kFrameHeaderBytes = 4;
inline constexpr size_t kMaxFrameBytes = size_t{64} << 20;

void append_frame(std::string& output, std::string_view frame);
// The length that a header's four bytes give.
size_t frame_length(std::string_view header);

// Both take a path of any length. The error is "PATH: cause".
Result<Descriptor> connect_unix(const std::string& path);
// Replaces a socket that is there already. Every user may connect.
Result<Descriptor> listen_unix(const std::string& path);

// Never raises SIGPIPE.
Status write_frame(int socket, std::string_view frame);
// Reads no byte past the frame, so poll() tells whether another has come. A closed connection is an error.
Result<std::string> read_frame(int socket);

}  // namespace allot::posix
