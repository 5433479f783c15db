// Makes the jobs of each queue statement from the macros that are then in force.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "config/language/macros.h"
#include "schema/proto/queue_calls.h"
#include "tools/submit_file/job_draft.h"
#include "tools/submit_file/queue_statement.h"
#include "tools/submit_file/submit_file.h"

namespace allot::tools {

// A command is converted once for each statement, and again for a job only if it read something that differs from job
// to job. Jobs that come out alike share a block, so `queue 100000` costs what `queue 1` does.
class ClusterBuilder : private JobDraft {
 public:
  // It sets a statement's variables in `macros` while that statement is queued.
  ClusterBuilder(config::MacroSet& macros, const SubmitFile& file, std::vector<std::string>& warnings);

  // For text outside a job: it knows $(Cluster), and notes the names that are used.
  const config::ExpandOptions& expand_options() const { return expand_options_; }
  Status queue(const QueueStatement& statement, const std::vector<QueueItem>& items, const std::string& origin);

  bool was_used(std::string_view name) const { return used_.contains(name); }
  // The cluster's ad holds only what all of its jobs share.
  Result<ClusterJobs> finish();

 private:
  // A command, a request_NAME or a custom attribute, as the file sets it.
  struct Setting {
    const config::Macro* macro = nullptr;
    const Keyword* keyword = nullptr;  // null for the other two
    std::string attribute;
    bool custom = false;
  };

  // The jobs of one statement.
  struct Batch {
    AdText shared;
    std::vector<JobBlock> blocks;
  };

  Result<std::string> value_of(std::string_view command) override;
  void warn(std::string_view text) override;

  std::optional<std::string> live_value(std::string_view name);
  void warn_of_undefined(const config::Macro& macro, std::string_view name);
  const config::Macro* macro_for(const Keyword& keyword) const;
  Result<std::string> expanded(const config::Macro& macro);
  Result<std::vector<Setting>> settings_in_force();
  Status apply(const Setting& setting);
  Status start_batch(const std::string& origin);
  Status queue_item(int64_t count, const std::string& origin);
  Status spend(const AdText& text, size_t work);

  config::MacroSet& macros_;
  const SubmitFile& file_;
  std::vector<std::string>& warnings_;
  config::ExpandOptions expand_options_;
  std::set<std::string, ILess> used_;
  std::set<std::string> warned_;
  std::set<std::string, ILess> warned_of_;

  std::vector<Batch> batches_;
  int64_t cluster_ = 0;
  std::optional<Error> cluster_failure_;
  size_t bytes_ = 0;

  // Of the statement in hand.
  std::set<std::string, ILess> variables_;
  std::set<std::string, ILess> custom_attributes_;
  std::vector<Setting> varying_;
  const config::Macro* converting_ = nullptr;
  int64_t proc_ = 0;
  int64_t step_ = 0;
  int64_t row_ = 0;
  bool read_item_ = false;
  bool read_proc_ = false;
};

}  // namespace allot::tools
