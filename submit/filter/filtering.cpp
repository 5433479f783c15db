#include "submit/filter/filtering.h"

#include <algorithm>

#include "schema/jobs/argument_list.h"
#include "schema/jobs/job_attributes.h"
#include "submit/filter/job_fields.h"
#include "submit/filter/lua_script.h"

namespace allot::submit::filter {
namespace {

using classad::Ad;

LuaTable table_of(const JobView& view, const std::vector<JobField>& fields) {
  LuaTable table;
  for (const JobField& field : fields) {
    if (Value value = field.read(view); !value.is_undefined()) table.emplace(field.name, std::move(value));
  }
  return table;
}

LuaJob lua_job_of(const JobView& view) {
  LuaJob job{table_of(view, job_fields())};
  if (const auto entries = job_environment(view.ad)) {
    for (const std::string& entry : *entries)
      job.environment[entry.substr(0, entry.find('='))] = entry.substr(entry.find('=') + 1);
  }
  if (const auto command = view.ad.get_string(attr::kCmd)) {
    if (const auto arguments = job_arguments(view.ad)) job.argv = *arguments;
    job.argv.insert(job.argv.begin(), *command);
  }
  job.fields["argc"] = job.argv.size();
  // Scripts take a job with no script to be interactive.
  if (!view.call.is_edit && !view.call.shape && !view.ad.get(attr::kAttached).is_true())
    job.fields.try_emplace("script", "#!/bin/sh\n" + join_arguments(job.argv) + "\n");
  return job;
}

bool same_value(const Value& a, const Value& b) {
  return a == b || (a.as_real() && a.as_real() == b.as_real());
}

// Whether a block's jobs may look different to the script.
bool reads_proc(const Ad& ad) {
  const Ad::Attributes all = ad.flattened();
  std::vector<const classad::Expr*> read;
  for (const auto& [name, expr] : all) {
    if (expr.literal() == nullptr && !attr::has_trait(name, attr::kReadAlone)) read.push_back(&expr);
  }
  const classad::References references = ad.references_of(std::move(read));
  return contains(references.own, "procid");
}

class Filtering {
 public:
  Filtering(const FilterCall& call, LuaScript script, FilterVerdict& verdict)
      : call_(call), script_(std::move(script)), verdict_(verdict) {}

  Status run() {
    const Result<Ad> edits = Ad::from_text(call_.edits);
    for (const ClusterJobs& jobs : call_.jobs) {
      Result<Ad> cluster = Ad::from_text(jobs.ad);
      if (!cluster || !edits) return refuse({(cluster ? edits.error() : cluster.error()).message});
      cluster->set(attr::kClusterId, jobs.cluster);
      const auto parent = std::make_shared<const Ad>(*std::move(cluster));
      for (size_t i = 0; i < jobs.blocks.size() && !verdict_.refusal; ++i) {
        Result<Ad> ad = Ad::from_text(jobs.blocks[i].ad, parent);
        if (!ad) return refuse({ad.error().message});
        ALLOT_TRY(filter_block(*ad, jobs.blocks[i].procs, static_cast<int64_t>(i), *edits));
      }
    }
    return {};
  }

 private:
  Status refuse(Refusal refusal) {
    verdict_.refusal = std::move(refusal);
    return {};
  }

  Status filter_block(Ad& ad, const ProcRange& procs, int64_t block, const Ad& edits) {
    ad.set(attr::kProcId, procs.first);
    const int64_t count = procs.count > 1 && reads_proc(ad) ? procs.count : 1;
    std::optional<AdText> changes;
    for (int64_t i = 0; i < count; ++i) {
      ad.set(attr::kProcId, procs.first + i * procs.step);
      ALLOT_ASSIGN(AdText own, call_.is_edit ? changes_to_edit(ad, edits) : changes_to_job(ad));
      if (verdict_.refusal) return {};
      if (changes && *changes != own) return refuse_unlike();
      changes = std::move(own);
    }
    return keep(ad, block, changes.value_or(AdText()));
  }

  Status refuse_unlike() {
    return refuse({fmt::format("the site's filter changes these jobs in different ways, so {} them apart",
                               call_.is_edit ? "edit" : "submit")});
  }

  // The first block's changes are the cluster's. A block gets its own where it would otherwise come out wrong.
  Status keep(const Ad& ad, int64_t block, const AdText& changes) {
    if (!std::exchange(has_common_, true)) verdict_.changes = changes;
    if (call_.is_edit) return changes == verdict_.changes ? Status() : refuse_unlike();
    BlockChanges own{block};
    for (const auto& [name, text] : changes) {
      const auto common = verdict_.changes.find(name);
      if (ad.own().contains(name) || common == verdict_.changes.end() || common->second != text)
        own.changes[name] = text;
    }
    for (const auto& entry : verdict_.changes) {
      if (changes.contains(entry.first) || ad.own().contains(entry.first)) continue;
      const classad::Expr* original = ad.find(entry.first);
      own.changes[entry.first] = original != nullptr ? original->unparse() : "undefined";
    }
    if (!own.changes.empty()) verdict_.blocks.push_back(std::move(own));
    return {};
  }

  Result<AdText> changes_to_job(const Ad& ad) {
    const JobView view{call_, ad, call_.shape.value_or(shape_in(ad))};
    const LuaJob before = lua_job_of(view);
    LuaJob after = before;
    ALLOT_ASSIGN(const int64_t code, script_.submit(after));
    return changes_made(code, before, after, view.shape);
  }

  Result<AdText> changes_to_edit(const Ad& ad, const Ad& edits) {
    const JobView job{call_, ad, shape_in(ad), &ad};
    LuaTable record = table_of(job, job_fields());
    record.merge(table_of(job, record_fields()));
    const LuaJob before = lua_job_of({call_, edits, shape_in(edits), &ad});
    LuaJob after = before;
    ALLOT_ASSIGN(const int64_t code, script_.modify(after, record));
    Ad edited = ad;
    edited.update(edits);
    return changes_made(code, before, after, shape_in(edited));
  }

  Status write_field(JobDraft& draft, const std::string& name, const Value& value) {
    const auto field = std::ranges::find(job_fields(), name, &JobField::name);
    if (field != job_fields().end() && field->write) {
      const Status written = field->write(draft, value);
      return written ? Status() : located("job_desc." + name, written.error());
    }
    const std::string remark = fmt::format("the site's filter sets job_desc.{}, which has no effect in Allot", name);
    for (std::vector<std::string>* lines : {&verdict_.notes, &verdict_.log}) {
      if (!contains(*lines, remark)) lines->push_back(remark);
    }
    return {};
  }

  Result<AdText> changes_made(int64_t code, const LuaJob& before, LuaJob& after, const JobShape& shape) {
    if (code != 0) {
      Refusal refusal{.message = fmt::format("the site's filter refuses the {}{}{}", call_.is_edit ? "edit" : "job",
                                             verdict_.notes.empty() ? "" : ": ", join(verdict_.notes, "; ")),
                      .cause = cause_of_code(code)};
      refusal.notes = verdict_.notes;
      verdict_.refusal = std::move(refusal);
      return AdText();
    }
    JobDraft draft{.shape = shape};
    for (const auto& entry : before.fields) after.fields.try_emplace(entry.first);
    for (const auto& [name, value] : after.fields) {
      const auto old = before.fields.find(name);
      if (old == before.fields.end() || !same_value(old->second, value)) ALLOT_TRY(write_field(draft, name, value));
    }
    if (after.environment != before.environment) {
      std::vector<std::string> entries;
      for (const auto& [name, value] : after.environment) entries.push_back(name + "=" + value.display());
      draft.changes.set(attr::kEnvironment, join_arguments(entries));
    }
    // A submission that has its shape is made uneven afterwards, from that.
    const bool is_uneven = !call_.shape && shape.max_nodes != shape.min_nodes;
    ALLOT_ASSIGN(AdText changes, shape_changes(shape, draft.shape, is_uneven));
    if (call_.shape) verdict_.shape = draft.shape;
    changes.merge(draft.changes.to_text());
    return changes;
  }

  const FilterCall& call_;
  LuaScript script_;
  FilterVerdict& verdict_;
  bool has_common_ = false;
};

}  // namespace

Result<FilterVerdict> filter_jobs(const FilterCall& call) {
  FilterVerdict verdict;
  ALLOT_ASSIGN(LuaScript script, LuaScript::load(call, verdict));
  ALLOT_TRY(Filtering(call, std::move(script), verdict).run());
  verdict.finished = true;
  return verdict;
}

}  // namespace allot::submit::filter
