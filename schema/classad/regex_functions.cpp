// Regular expressions, by PCRE2.
#include <algorithm>
#include <charconv>
#include <map>
#include <memory>
#include <utility>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "schema/base/text.h"
#include "schema/classad/functions.h"

namespace allot::classad {
namespace {

constexpr size_t kCachedPatterns = 64;
constexpr uint32_t kMatchHeapKib = 16 * 1024;
constexpr size_t kLargestCompiledPattern = 64 << 10;

// Null if it does not compile. Good until the next call on this thread.
const pcre2_code* compiled_pattern(std::string_view pattern, std::string_view options) {
  // The callouts charge the budget, which is what stops a pattern that backtracks without end.
  uint32_t flags = PCRE2_AUTO_CALLOUT;
  for (const char option : to_lower(options)) {
    if (option == 'i') flags |= PCRE2_CASELESS;
    if (option == 'm') flags |= PCRE2_MULTILINE;
    if (option == 's') flags |= PCRE2_DOTALL;
    if (option == 'x') flags |= PCRE2_EXTENDED;
  }
  thread_local std::map<std::pair<uint32_t, std::string>, std::shared_ptr<pcre2_code>> cache;
  if (cache.size() >= kCachedPatterns) cache.clear();
  const auto [entry, is_new] = cache.try_emplace({flags, std::string(pattern)});
  if (is_new) {
    int problem = 0;
    PCRE2_SIZE offset = 0;
    const auto* bytes = reinterpret_cast<PCRE2_SPTR>(entry->first.second.c_str());
    entry->second.reset(pcre2_compile(bytes, pattern.size(), flags, &problem, &offset, nullptr), pcre2_code_free);
  }
  return entry->second.get();
}

template <class Figure>
Figure pattern_info(const pcre2_code* code, uint32_t what) {
  Figure figure = 0;
  pcre2_pattern_info(code, what, &figure);
  return figure;
}

// The most bytes that the next item of the pattern may compare before it fails. That moves no position, so the callout
// after it cannot tell.
size_t bytes_tried_by(std::string_view item, const pcre2_callout_block& block) {
  if (item.size() < 2) return 0;
  size_t bytes = 1;
  const bool refers_back =
      item.starts_with("(?P=") || (item[0] == '\\' && std::string_view("123456789gk").find(item[1]) != item.npos);
  for (size_t group = 1; refers_back && group < block.capture_top; ++group) {
    const PCRE2_SIZE* bounds = block.offset_vector + 2 * group;
    if (bounds[1] > bounds[0]) bytes = std::max(bytes, bounds[1] - bounds[0]);
  }
  if (const size_t brace = item.rfind('{'); brace != item.npos) {
    uint16_t times = 1;
    std::from_chars(item.data() + brace + 1, item.data() + item.size(), times);
    bytes *= times;
  }
  return std::min(bytes, block.subject_length - block.current_position);
}

class PatternSearch {
 public:
  PatternSearch(std::string_view pattern, std::string_view options, Budget& budget)
      : code_(budget.spend(pattern.size() * Budget::kStep) ? compiled_pattern(pattern, options) : nullptr),
        pattern_(pattern),
        budget_(budget) {
    // A short pattern with counted groups compiles to a long one. It is charged whether or not it was in the cache.
    budget.spend(code_ ? pattern_info<size_t>(code_, PCRE2_INFO_SIZE) : kLargestCompiledPattern);
    if (code_) {
      step_cost_ += pattern_info<size_t>(code_, PCRE2_INFO_FRAMESIZE) / 64;
      is_unicode_ = (pattern_info<uint32_t>(code_, PCRE2_INFO_ALLOPTIONS) & PCRE2_UTF) != 0;
    }
    pcre2_set_heap_limit(context_.get(), kMatchHeapKib);
    pcre2_set_callout(context_.get(), charge, this);
  }

  // True, false, or `error` for a bad pattern or one that needs too much.
  Value find(std::string_view subject, size_t from = 0) {
    // Before its first step it may look through the subject for a byte that it needs, or for bad UTF-8.
    if (!code_ || !budget_.spend((subject.size() - from) / (is_unicode_ ? 1 : 256))) return Value::error();
    subject_ = subject;
    position_ = from;
    groups_ = pcre2_match(code_, reinterpret_cast<PCRE2_SPTR>(subject.data()), subject.size(), from, 0, match_.get(),
                          context_.get());
    if (groups_ == PCRE2_ERROR_MATCHLIMIT || groups_ == PCRE2_ERROR_HEAPLIMIT) budget_.exhaust();
    if (groups_ == 0) groups_ = kGroups;
    return groups_ > 0 ? Value(true) : groups_ == PCRE2_ERROR_NOMATCH ? Value(false) : Value::error();
  }

  size_t match_start() const { return pcre2_get_ovector_pointer(match_.get())[0]; }
  size_t match_end() const { return pcre2_get_ovector_pointer(match_.get())[1]; }

  // Appends `replacement`, with \0 to \9 standing for the groups of the last match.
  void substitute(std::string& out, std::string_view replacement) {
    const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(match_.get());
    for (size_t i = 0; i < replacement.size() && budget_.spend(1); ++i) {
      const int group = replacement[i] == '\\' && i + 1 < replacement.size() ? replacement[i + 1] - '0' : -1;
      if (group < 0 || group >= kGroups) {
        out += replacement[i];
        continue;
      }
      ++i;
      if (group >= groups_ || bounds[2 * group] >= bounds[2 * group + 1]) continue;
      const size_t length = bounds[2 * group + 1] - bounds[2 * group];
      if (budget_.spend(length)) out += subject_.substr(bounds[2 * group], length);
    }
  }

 private:
  static constexpr int kGroups = 10;

  static int charge(pcre2_callout_block* block, void* self) {
    auto& search = *static_cast<PatternSearch*>(self);
    const size_t moved =
        std::max(block->current_position, search.position_) - std::min(block->current_position, search.position_);
    search.position_ = block->current_position;
    const std::string_view item = search.pattern_.substr(block->pattern_position, block->next_item_length);
    // A long class of characters may be gone through for each byte.
    const auto cost_of = [](size_t bytes, size_t item_length) { return bytes * (1 + item_length / 32) / 4; };
    const size_t scanned = cost_of(moved, std::exchange(search.last_item_length_, item.size()));
    const size_t tried = cost_of(bytes_tried_by(item, *block), item.size());
    return search.budget_.spend(search.step_cost_ + scanned + tried) ? 0 : PCRE2_ERROR_CALLOUT;
  }

  const pcre2_code* code_;
  std::string_view pattern_;
  Budget& budget_;
  size_t step_cost_ = 8;  // more where each step copies the bounds of many groups
  bool is_unicode_ = false;
  std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match_{pcre2_match_data_create(kGroups, nullptr),
                                                                        pcre2_match_data_free};
  std::unique_ptr<pcre2_match_context, void (*)(pcre2_match_context*)> context_{pcre2_match_context_create(nullptr),
                                                                                pcre2_match_context_free};
  std::string_view subject_;
  size_t position_ = 0;
  size_t last_item_length_ = 0;
  int groups_ = 0;
};

Value matches_pattern(const Invocation& call) {
  return PatternSearch(call.text(0), call.text(2), call.budget).find(call.text(1));
}

Value any_matches(PatternSearch search, const std::vector<Value>& items) {
  Value result = false;
  for (const Value& item : items) {
    Value found = item.as_string() ? search.find(*item.as_string()) : item.is_undefined() ? item : Value::error();
    if (found.is_error() || found.is_true()) return found;
    if (found.is_undefined()) result = found;
  }
  return result;
}

Value list_has_match(const Invocation& call) {
  if (!call[0].as_string() || !call[1].as_list() || (call.size() > 2 && !call[2].as_string())) return Value::error();
  return any_matches({call.text(0), call.text(2), call.budget}, *call[1].as_list());
}

Value string_list_has_match(const Invocation& call) {
  const std::vector<std::string> items = items_of(call, call.text(1), 2);
  if (items.empty()) return {};
  return any_matches({call.text(0), call.text(3), call.budget}, {items.begin(), items.end()});
}

// The option f keeps the text around the matches, and g goes on past the first.
Value substituted(const Invocation& call, std::string_view more_options) {
  const std::string options = to_lower(call.text(3)) + std::string(more_options);
  const bool keeps_rest = options.find('f') != std::string::npos;
  const bool repeats = options.find('g') != std::string::npos;
  const std::string_view subject = call.text(1);
  PatternSearch search(call.text(0), options, call.budget);
  std::string out;
  size_t copied = 0;
  for (size_t from = 0; from <= subject.size();) {
    const Value found = search.find(subject, from);
    if (found.is_error()) return Value::error();
    if (!found.is_true() || search.match_start() < from || search.match_end() < search.match_start()) break;
    if (keeps_rest) out += subject.substr(copied, search.match_start() - copied);
    search.substitute(out, call.text(2));
    copied = search.match_end();
    from = copied + (copied == search.match_start() ? 1 : 0);
    if (!repeats) break;
  }
  if (keeps_rest) out += subject.substr(copied);
  return out;
}

constexpr Function kRegexFunctions[] = {
    {"regexp", 2, 3, Needs::strings, matches_pattern},
    {"regexpMember", 2, 3, Needs::defined, list_has_match},
    {"stringList_regexpMember", 2, 4, Needs::only_strings, string_list_has_match},
    {"regexps", 3, 4, Needs::strings, [](const Invocation& call) { return substituted(call, ""); }},
    {"replace", 3, 4, Needs::strings, [](const Invocation& call) { return substituted(call, "f"); }},
    {"replaceAll", 3, 4, Needs::strings, [](const Invocation& call) { return substituted(call, "fg"); }},
};

}  // namespace

std::span<const Function> regex_functions() {
  return kRegexFunctions;
}

}  // namespace allot::classad
