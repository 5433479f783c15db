// What the submit daemon knows of the pool: its copy of the policy, and the kinds of machine.
#pragma once

#include <memory>

#include "config/rulebook.h"
#include "schema/proto/call.h"
#include "schema/proto/submitter_link.h"
#include "submit/core/admission/submit_requirements.h"
#include "submit/core/job/job_request.h"

namespace allot::submit {

class PoolView {
 public:
  void set_policy(Policy policy);
  void set_machines(MachineKinds machines);

  // Null until the negotiator has sent a policy.
  const config::Rulebook* rules() const { return rules_.get(); }
  const Settings& settings() const { return rules_ ? rules_->policy().settings : no_settings_; }
  const MachineKinds& machines() const { return kinds_; }
  const MatchNames& match_names() const { return match_names_; }

  const SubmitRequirements& requirements() const { return requirements_; }

  bool is_admin(const Caller& caller) const;
  // Whether the caller may change other users' jobs of that account.
  bool oversees(const Caller& caller, std::string_view account) const;

  // Why no machine of its partitions can ever hold the request. A pool with no machines yet rules nothing out.
  std::optional<Error> why_no_machine(const Request& request) const;

  // The first machine or feature that the request names and the pool lacks.
  std::optional<Error> unknown_name(const Request& request) const;

  // As ReqTRES and AllocTRES show it.
  std::string show_tres(Tres tres) const;

 private:
  void index_machines();
  std::optional<std::string> why_none_in(const PartitionSpec* partition, const Request& request) const;
  std::optional<std::string> why_none_spreads_in(const PartitionSpec* partition, Request request) const;

  Settings no_settings_;
  std::unique_ptr<const config::Rulebook> rules_;
  SubmitRequirements requirements_;
  MachineKinds kinds_;
  MatchNames match_names_;
  Names features_;
  std::map<std::string, Machine, std::less<>> configured_;
  std::set<std::string, std::less<>> joined_;  // machines that no NodeName= line names
};

}  // namespace allot::submit
