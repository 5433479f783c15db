// A shepherd's scratch folder, and the file from which it runs a batch script.
#pragma once

#include <string>
#include <vector>

#include "schema/posix/descriptor.h"
#include "schema/proto/shepherd.h"

namespace allot::agent {

// A job finds the folder empty and its own. One that a job leaves untouched serves that user's next job, since making
// and removing a folder costs a short job dearly.
class Scratch {
 public:
  explicit Scratch(int number) : number_(number) {}
  Scratch(const Scratch&) = delete;
  ~Scratch() { discard(); }

  // A failure sets errno.
  Status prepare(const Order& order);
  // Frees the blocks of a folder that prepare() replaced. That can wait for the disk, and the job need not.
  void let_go_of_last() { last_folder_.reset(); }
  // Returns the folders that the caller is to remove. What a job left in them can take any time, or resist.
  std::vector<std::string> clean_up();

  const std::string& path() const { return path_; }
  std::string script_path() const;

 private:
  Status make_folder(const Order& order);
  Status write_script(const Order& order);
  bool is_untouched() const;
  void discard();

  int number_;
  std::string usual_path_;
  std::string path_;  // another, if the usual one is taken by what could not be removed
  std::vector<std::string> leftovers_;
  posix::Descriptor folder_;
  posix::Descriptor last_folder_;
  uint32_t owner_ = 0;
  bool has_script_ = false;
};

}  // namespace allot::agent
