// One job's ad while the commands of a submit file are turned into its attributes.
#pragma once

#include <string>
#include <string_view>

#include "schema/base/result.h"
#include "schema/classad/ad.h"

namespace allot::tools {

// How much of what a job names must be on disk already.
enum class FileChecks {
  all,
  inputs,  // the executable and the initial folder; a dry run writes no log
  none,    // an earlier job of a workflow may make them
};

// A command may read others only through value_of(), which is how the reader learns what differs from job to job.
class JobDraft {
 public:
  virtual ~JobDraft() = default;

  // A command's expanded value, by the first name of its row. Empty if it is not set.
  virtual Result<std::string> value_of(std::string_view command) = 0;
  // Told to the user once, with the line of the command in hand.
  virtual void warn(std::string_view text) = 0;

  classad::Ad ad;
  std::string submit_folder;
  FileChecks file_checks = FileChecks::all;
};

struct Keyword;

// Turns a value, which is expanded and not empty, into attributes. An error gives only the cause.
using Conversion = Status (*)(const Keyword& keyword, const std::string& value, JobDraft& job);

// One command of the submit language.
struct Keyword {
  std::string_view names;  // other spellings follow a '|'; the first that is set counts
  std::string_view attribute;
  Conversion convert = nullptr;
  std::string_view note;  // a conversion's own use: the choices, or what to tell the user
};

}  // namespace allot::tools
