// A pool that is made beside its folder, and takes that folder's name only once it is whole.
#pragma once

#include <string>
#include <vector>

#include "schema/posix/process.h"
#include "tools/client/client.h"

namespace allot::tools::migrate {

class DraftPool {
 public:
  // The target must be missing, empty, or a stopped pool that an earlier migration made.
  static Result<DraftPool> beside(const std::string& target);
  DraftPool(DraftPool&& other) noexcept;
  // Unless it was published, it stops the daemons and leaves nothing.
  ~DraftPool();

  std::string config_folder() const { return path_ + "/config"; }
  std::string config_file() const { return config_folder() + "/allot.conf"; }

  // Starts the negotiator and the submit daemon, on loopback.
  Result<Client> start();
  // Runs `allot` against it.
  Result<std::string> run(std::vector<std::string> words) const;
  // Returns where an earlier pool was moved to, or nothing.
  Result<std::string> publish(const std::string& source);

 private:
  DraftPool(std::string target, std::string path) : target_(std::move(target)), path_(std::move(path)) {}

  std::string target_;
  std::string path_;
  bool started_ = false;
};

}  // namespace allot::tools::migrate
