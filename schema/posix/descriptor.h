// An open file descriptor that closes itself.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "schema/base/result.h"

namespace allot::posix {

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Descriptor() { reset(); }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  int release() { return std::exchange(number_, -1); }
  void reset(int number = -1);

 private:
  int number_ = -1;
};

// Every descriptor made here is closed on exec. The error is "PATH: cause".
Result<Descriptor> open_file(const std::string& path, int flags, unsigned mode = 0600);

struct Pipe {
  Descriptor read;
  Descriptor write;
};
Result<Pipe> make_pipe();

Status set_nonblocking(int descriptor);
// Blocks until all is written, also on a non-blocking descriptor.
Status write_all(int descriptor, std::string_view bytes);
// Reads to the end. More than `max_bytes` is an error.
Result<std::string> read_all(int descriptor, size_t max_bytes);

}  // namespace allot::posix
