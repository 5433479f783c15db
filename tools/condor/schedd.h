// Which submit daemon a command of HTCondor's is for.
#pragma once

#include "tools/cli/command.h"
#include "tools/client/client.h"

namespace allot::tools::condor {

inline constexpr Option kScheddOption{"name", 0, Takes::value, "NAME",
                                      "the jobs of that submit daemon, and not of this host's"};

// They keep to one queue, unless they are given -global.
inline Result<Client> connect_to_schedd(const Arguments& arguments) {
  if (!arguments.has("global")) return Client::connect_to_queue(arguments.value("name").value_or(""));
  if (arguments.has("name")) return fail("give -global or -name, and not both");
  return Client::connect();
}

}  // namespace allot::tools::condor
