#include "tools/client/ad_output.h"

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <set>

#include "schema/classad/evaluate.h"
#include "schema/classad/old_syntax.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_id.h"
#include "tools/cli/foreign_text.h"
#include "tools/client/ad_json.h"
#include "tools/client/job_listing.h"
#include "tools/client/value_format.h"

namespace allot::tools {
namespace {

// One value of -af or -format.
struct OutputColumn {
  std::string label;
  classad::Expr expr;
  std::optional<ValueFormat> format;
  bool is_id = false;
  bool source = false;   // not evaluated
  bool literal = false;  // a string keeps its quotes
  bool labelled = false;
  std::optional<ValueFormat> as_time;
};

void write_out(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
}

Result<classad::Expr> typed_expression(const std::string& text) {
  Result<classad::Expr> expr = classad::parse_typed(text);
  if (!expr) return located(fmt::format("the expression '{}'", printable(text)), expr.error());
  return expr;
}

// For a lone name, the text of that attribute.
std::string source_text(const classad::Expr& expr, const classad::Ad& ad) {
  const std::string text = classad::unparse_typed(expr);
  if (!classad::is_attribute_name(text)) return classad::unparse_typed(expr);
  const classad::Expr* definition = ad.find(text);
  return definition ? classad::unparse_typed(*definition) : "undefined";
}

bool differs_by_proc(const classad::Expr& expr, const classad::Ad& shared) {
  const classad::References read = shared.references_of(expr);
  const auto names_proc = [](const std::vector<std::string>& names) {
    return contains(names, "procid") || contains(names, "globaljobid");
  };
  return read.incomplete || read.reads_randomness || names_proc(read.own) || names_proc(read.target);
}

}  // namespace

struct AdOutput::State {
  enum class Form { none, columns, whole, json };

  Form form = Form::none;
  std::vector<OutputColumn> columns;
  std::vector<std::string> projection;
  std::string row_start;
  std::string after_cell;   // but the last
  std::string before_cell;  // but the first
  std::string row_end;
  bool headings = false;
  std::vector<std::vector<std::string>> held_rows;  // until the widths under the headings are known
  uint64_t printed = 0;
  int64_t now = std::time(nullptr);

  Status add_autoformat(const GivenOption& option) {
    const auto has = [&](char letter) { return option.modifiers.find(letter) != std::string::npos; };
    if (const size_t bad = option.modifiers.find_first_not_of("jlhVroTYtng,"); bad != std::string::npos) {
      return fail("-af has no modifier '{}'; it has j, l, h, V, r, T, Y, t, n, g and a comma",
                  printable(option.modifiers.substr(bad, 1)));
    }
    if (std::exchange(row_end, "\n").empty()) before_cell = " ";
    // They hold for the whole row, and of two that disagree the later counts.
    for (const char letter : option.modifiers) {
      if (letter == ',' || letter == 'n') after_cell = letter == ',' ? "," : "\n";
      if (letter == 't' || letter == 'g') before_cell = letter == 't' ? "\t" : "";
      if (letter == 'g') row_start = "\n";
    }
    headings |= has('h');
    const bool labelled = has('l') && !has('h');
    std::optional<ValueFormat> as_time;
    if (has('T') || has('Y')) as_time = ValueFormat::parse(has('T') ? "%T" : "%Y").value();
    if (has('j')) columns.push_back({.label = has('h') ? " ID     " : "ID", .is_id = true, .labelled = labelled});
    for (const std::string& text : option.values) {
      ALLOT_ASSIGN(classad::Expr expr, typed_expression(text));
      columns.push_back({.label = text,
                         .expr = std::move(expr),
                         .source = has('r') || has('o'),
                         .literal = has('V'),
                         .labelled = labelled,
                         .as_time = as_time});
    }
    return {};
  }

  Status add_format(const GivenOption& option) {
    ALLOT_ASSIGN(const ValueFormat format, ValueFormat::parse(option.values[0]));
    ALLOT_ASSIGN(classad::Expr expr, typed_expression(option.values[1]));
    columns.push_back(
        {.label = option.values[1], .expr = std::move(expr), .format = format, .source = format.wants_source()});
    return {};
  }

  std::string id_cell(const OutputColumn& column, JobId job) const {
    if (headings) return fmt::format("{:4}.{:<3}", job.cluster, job.proc);
    return column.labelled ? "ID = " + to_string(job) : to_string(job);
  }

  std::string cell(const OutputColumn& column, const classad::Ad& ad) const {
    if (column.is_id)
      return id_cell(column, {ad.get_integer(attr::kClusterId).value_or(0), ad.get_integer(attr::kProcId).value_or(0)});
    const classad::Value value = column.source
                                     ? source_text(column.expr, ad)
                                     : classad::evaluate(column.expr, {.my = &ad, .now = now, .seed = printed});
    if (column.format) return column.format->apply(value);
    const std::string text =
        column.as_time && value.as_integer()
            ? column.as_time->apply(value)
            : printable_value(column.literal && !column.source ? classad::unparse_typed(classad::Expr(value))
                                                               : value.display());
    return column.labelled ? column.label + " = " + text : text;
  }

  void append_row(std::string& out, const std::vector<std::string>& cells) const {
    out += row_start;
    for (size_t i = 0; i < cells.size(); ++i) {
      if (i > 0 && !columns[i].format) out += after_cell + before_cell;
      out += cells[i];
    }
    out += row_end;
  }

  void add_row(std::string& out, const std::vector<std::string>& cells) {
    ++printed;
    if (headings) {
      held_rows.push_back(cells);
    } else {
      append_row(out, cells);
    }
  }

  std::string rows_under_headings() {
    std::vector<std::string>& labels = *held_rows.emplace(held_rows.begin());
    for (const OutputColumn& column : columns) labels.push_back(column.label);
    for (size_t i = 0; i + 1 < columns.size(); ++i) {
      size_t width = 0;
      for (const auto& row : held_rows) width = std::max(width, row[i].size());
      for (auto& row : held_rows) row[i].resize(width, ' ');
    }
    std::string text;
    for (const auto& row : held_rows) append_row(text, row);
    held_rows.clear();
    return text;
  }

  classad::Ad projected(const classad::Ad& ad) const {
    if (projection.empty()) return ad;
    const classad::Ad::Attributes all = ad.flattened();
    classad::Ad chosen;
    for (const std::string& name : projection) {
      if (const auto found = all.find(name); found != all.end()) chosen.set(found->first, found->second);
    }
    return chosen;
  }
};

std::vector<Option> with_ad_output_options(std::vector<Option> options) {
  options.insert(options.end(),
                 {
                     {"autoformat|af", 0, Takes::values, "EXPR...",
                      "print these values; -af:j adds the id, :h headings, :l labels, :t tabs"},
                     {"format", 0, Takes::two_values, "FORMAT EXPR", "print a value as printf would"},
                     {"long", 'l', Takes::nothing, "", "print every attribute"},
                     {"json", 0, Takes::nothing, "", "print every attribute as JSON"},
                     {"attributes", 0, Takes::value, "A,B,...", "print only these attributes, with -long or -json"},
                     {"constraint", 0, Takes::value, "EXPR", "only those for which the expression is true"},
                 });
  return options;
}

AdOutput::AdOutput(std::unique_ptr<State> state) : state_(std::move(state)) {}
AdOutput::AdOutput(AdOutput&& other) noexcept = default;
AdOutput& AdOutput::operator=(AdOutput&& other) noexcept = default;
AdOutput::~AdOutput() = default;

Result<AdOutput> AdOutput::from(const Arguments& arguments) {
  auto state = std::make_unique<State>();
  bool json = false;
  for (const GivenOption& option : arguments.options) {
    if (option.name == "autoformat") ALLOT_TRY(state->add_autoformat(option));
    if (option.name == "format") ALLOT_TRY(state->add_format(option));
    if (option.name == "long" && !option.modifiers.empty() && option.modifiers != "json") {
      return fail("-long:{} is not offered; there are -long and -json", printable(option.modifiers));
    }
    json |= option.name == "json" || (option.name == "long" && option.modifiers == "json");
  }
  state->projection = split_list(join(arguments.values("attributes")));
  const bool whole = json || arguments.has("long") || arguments.has("attributes");
  if (whole && !state->columns.empty()) return fail("-af and -format cannot be given with -long, -json or -attributes");
  if (whole) state->form = json ? State::Form::json : State::Form::whole;
  if (!state->columns.empty()) state->form = State::Form::columns;
  return AdOutput(std::move(state));
}

bool AdOutput::chosen() const {
  return state_->form != State::Form::none;
}

std::vector<std::string> AdOutput::attributes() const {
  if (state_->form != State::Form::columns) return state_->projection;
  std::set<std::string, ILess> names = {std::string(attr::kClusterId)};
  for (const OutputColumn& column : state_->columns) {
    if (column.expr.has_hidden_references()) return {};
    for (const classad::Reference& reference : column.expr.references()) names.insert(reference.name);
  }
  return {names.begin(), names.end()};
}

std::string AdOutput::render(const classad::Ad& ad) {
  if (state_->form == State::Form::whole) return long_form(state_->projected(ad)) + "\n";
  if (state_->form == State::Form::json)
    return (state_->printed++ == 0 ? "[\n" : ",\n") + json_form(state_->projected(ad)) + "\n";
  std::vector<std::string> cells;
  cells.reserve(state_->columns.size());
  for (const OutputColumn& column : state_->columns) cells.push_back(state_->cell(column, ad));
  std::string text;
  state_->add_row(text, cells);
  return text;
}

std::string AdOutput::render_end() {
  if (state_->form == State::Form::json) return state_->printed == 0 ? "[]\n" : "]\n";
  return state_->headings ? state_->rows_under_headings() : "";
}

void AdOutput::print(const classad::Ad& ad) {
  write_out(render(ad));
}

void AdOutput::print(const ListedJobs& jobs) {
  if (state_->form != State::Form::columns || jobs.procs.count == 1) {
    for_each_job({jobs}, [&](const classad::Ad& job) { print(job); });
    return;
  }
  const std::vector<OutputColumn>& columns = state_->columns;
  std::vector<std::string> cells(columns.size());
  std::vector<size_t> varying;
  for (size_t i = 0; i < columns.size(); ++i) {
    cells[i] = state_->cell(columns[i], jobs.job(jobs.procs.first));
    if (columns[i].is_id || differs_by_proc(columns[i].expr, *jobs.ad)) varying.push_back(i);
  }
  std::string text;
  for (int64_t n = 0; n < jobs.procs.count; ++n) {
    const int64_t proc = jobs.procs.first + n * jobs.procs.step;
    for (const size_t i : varying) {
      cells[i] = columns[i].is_id ? state_->id_cell(columns[i], {jobs.cluster, proc})
                                  : state_->cell(columns[i], jobs.job(proc));
    }
    state_->add_row(text, cells);
    if (text.size() < 65536 && n + 1 < jobs.procs.count) continue;
    write_out(text);
    text.clear();
  }
}

void AdOutput::finish() {
  write_out(render_end());
}

std::string long_form(const classad::Ad& ad) {
  std::string text;
  for (const auto& [name, expr] : ad.flattened())
    text += fmt::format("{} = {}\n", printable(name), printable(classad::unparse_typed(expr)));
  return text;
}

Result<classad::Expr> constraint_of(const Arguments& arguments) {
  ALLOT_ASSIGN(const JobFilter filter, job_filter({}, arguments.values("constraint")));
  return classad::Expr::parse(filter.constraint.empty() ? "true" : filter.constraint);
}

bool meets(const classad::Ad& ad, const classad::Expr& constraint) {
  return classad::evaluate(constraint, {.my = &ad, .now = std::time(nullptr)}).is_true();
}

}  // namespace allot::tools
