#include "config/language/macros.h"

#include <algorithm>
#include <cctype>
#include <vector>

#include "config/language/macro_functions.h"

namespace allot::config {
namespace {

// $(BODY) or $FUNCTION(BODY), as the span [start, end) of a text.
struct MacroUse {
  size_t start = 0;
  size_t end = 0;
  std::string_view function;
  std::string_view body;
};

// The place of the first `wanted` that no inner parentheses enclose.
size_t find_outside_parentheses(std::string_view text, char wanted, size_t from = 0) {
  int64_t depth = 0;
  for (size_t i = from; i < text.size(); ++i) {
    if (depth == 0 && text[i] == wanted) return i;
    if (text[i] == '(') ++depth;
    if (text[i] == ')') --depth;
  }
  return std::string_view::npos;
}

std::optional<MacroUse> next_macro_use(std::string_view text, size_t from) {
  for (size_t dollar = text.find('$', from); dollar != std::string_view::npos; dollar = text.find('$', dollar + 1)) {
    size_t open = dollar + 1;
    if (open < text.size() && text[open] == '$') {
      ++dollar;
      continue;
    }
    while (open < text.size() && (std::isalpha(static_cast<unsigned char>(text[open])) != 0 || text[open] == '_'))
      ++open;
    const std::string_view function = text.substr(dollar + 1, open - dollar - 1);
    if (open == text.size() || text[open] != '(' || !(function.empty() || is_macro_function(function))) continue;
    const size_t close = find_outside_parentheses(text, ')', open + 1);
    if (close == std::string_view::npos) return std::nullopt;
    return MacroUse{dollar, close + 1, function, text.substr(open + 1, close - open - 1)};
  }
  return std::nullopt;
}

class Expansion {
 public:
  Expansion(const MacroSet& macros, const ExpandOptions& options) : macros_(macros), options_(options) {}

  Result<std::string> text(std::string_view input) {
    if (++depth_ > kDeepestExpansion) return fail("macros are nested more than {} deep", kDeepestExpansion);
    std::string output;
    size_t done = 0;
    while (const auto use = next_macro_use(input, done)) {
      ALLOT_ASSIGN(const std::string value, use->function.empty() ? reference(use->body) : call(*use));
      output += input.substr(done, use->start - done);
      output += value;
      done = use->end;
      // Each use has a cost of its own, so that many uses of empty macros are bounded too.
      work_ += value.size() + use->body.size() + kCostOfUse;
      if (work_ > kLargestExpansion) return fail("macros expand to more than {} MiB", kLargestExpansion >> 20);
    }
    --depth_;
    output += input.substr(done);
    return output;
  }

 private:
  static constexpr size_t kCostOfUse = 32;

  Result<std::string> reference(std::string_view body) {
    const size_t colon = find_outside_parentheses(body, ':');
    ALLOT_ASSIGN(const std::string name, text(body.substr(0, colon)));
    if (!is_macro_name(name)) {
      // Such as a shell's $(date +%s).
      if (colon == std::string_view::npos) return "$(" + name + ")";
      ALLOT_ASSIGN(const std::string rest, text(body.substr(colon)));
      return "$(" + name + rest + ")";
    }
    if (iequals(name, "DOLLAR")) return std::string("$");
    ALLOT_ASSIGN(std::optional<std::string> value, value_of(name));
    if (value && !value->empty()) return *std::move(value);
    if (!value && colon == std::string_view::npos && options_.on_undefined) options_.on_undefined(name);
    return colon == std::string_view::npos ? std::string() : text(body.substr(colon + 1));
  }

  Result<std::string> call(const MacroUse& use) {
    ALLOT_ASSIGN(const std::string arguments, text(use.body));
    const MacroScope scope = {[this](std::string_view name) { return value_of(name); }, [this] { note("$RANDOM"); }};
    return call_macro_function(use.function, arguments, scope);
  }

  Result<std::optional<std::string>> value_of(std::string_view name) {
    note(name);
    if (auto live = options_.live ? options_.live(name) : std::nullopt) return live;
    const Macro* macro = macros_.find(name);
    if (macro == nullptr) return std::optional<std::string>();
    if (auto again = std::find(open_.begin(), open_.end(), macro); again != open_.end()) {
      std::string names;
      for (; again != open_.end(); ++again) names += (*again)->name + " -> ";
      return fail("macros refer to each other in a loop: {}{}", names, macro->name);
    }
    open_.push_back(macro);
    ALLOT_ASSIGN(std::string value, text(macro->value));
    open_.pop_back();
    return std::optional(std::move(value));
  }

  void note(std::string_view name) const {
    if (options_.on_use) options_.on_use(name);
  }

  const MacroSet& macros_;
  const ExpandOptions& options_;
  std::vector<const Macro*> open_;  // those being expanded, the outermost first
  size_t depth_ = 0;
  size_t work_ = 0;
};

// `value`, with `before` in place of each $(NAME) for either of the names.
std::string with_earlier_value(std::string_view value, std::string_view name, std::string_view other_name,
                               std::string_view before) {
  std::string output;
  size_t done = 0;
  size_t from = 0;
  for (size_t work = 0; work <= kLargestExpansion;) {
    const auto use = next_macro_use(value, from);
    if (!use) break;
    const size_t colon = use->body.find(':');
    const std::string_view used = use->body.substr(0, colon);
    work += use->body.size();
    from = use->start + 1;  // another macro's default may hold a use too
    if (!use->function.empty() || !(iequals(used, name) || iequals(used, other_name))) continue;
    output += value.substr(done, use->start - done);
    output += before.empty() && colon != std::string_view::npos ? use->body.substr(colon + 1) : before;
    done = from = use->end;
    work += before.size();
  }
  // Past the bound a use is left in place, where expansion refuses it.
  output += value.substr(done);
  return std::string(trim(output));
}

}  // namespace

void MacroSet::set(std::string_view name, std::string_view value, std::string origin) {
  const bool prefixed = !subsystem_.empty() && istarts_with(name, subsystem_ + ".");
  const std::string_view bare = prefixed ? name.substr(subsystem_.size() + 1) : name;
  const auto own = macros_.find(name);
  const Macro* before = own != macros_.end() ? &own->second : (prefixed ? find(bare) : nullptr);
  std::string stored =
      value.find("$(") == std::string_view::npos
          ? std::string(value)
          : with_earlier_value(value, name, bare, before != nullptr ? before->value : std::string_view());
  Macro macro = {std::string(name), std::move(stored), std::move(origin), ++definitions_};
  macros_.insert_or_assign(std::string(name), std::move(macro));
}

void MacroSet::erase(std::string_view name) {
  if (const auto found = macros_.find(name); found != macros_.end()) macros_.erase(found);
}

const Macro* MacroSet::find(std::string_view name) const {
  auto found = subsystem_.empty() ? macros_.end() : macros_.find(subsystem_ + "." + std::string(name));
  if (found == macros_.end()) found = macros_.find(name);
  return found == macros_.end() ? nullptr : &found->second;
}

Result<std::string> expand(std::string_view text, const MacroSet& macros, const ExpandOptions& options) {
  return Expansion(macros, options).text(text);
}

}  // namespace allot::config
