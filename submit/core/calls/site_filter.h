// A call's question to the site's job_submit.lua, which the service puts to it off the loop.
#pragma once

#include "schema/proto/site_filter.h"
#include "submit/core/lifecycle/context.h"

namespace allot::submit {

class SiteFilter {
 public:
  SiteFilter(Context& context, CallId id, const Caller& caller) : context_(context), id_(id), caller_(caller) {}

  // Whether the pool has a filter that has not been asked yet.
  bool is_due() const { return !asked_ && !context_.pool.settings().site_policy.lua_script.empty(); }
  bool is_awaited() const { return asked_ && !answered_; }
  // It adds what the filter is told of the caller and the pool.
  void ask(FilterCall call);
  void on_verdict() { answered_ = true; }

 private:
  Context& context_;
  CallId id_;
  const Caller& caller_;
  bool asked_ = false;
  bool answered_ = false;
};

// Lays the changes over `text`, with names in any letter case.
void apply_changes(AdText& text, const AdText& changes);

}  // namespace allot::submit
