#include "schema/resources/features.h"

#include <algorithm>
#include <utility>

#include "schema/base/text.h"

namespace allot {
namespace {

constexpr int kDeepestFeatureNesting = 32;
constexpr std::string_view kFeatureOperators = "&,|()[]*! \t";

// Evaluates as it reads, and notes the names on the way.
class FeatureReader {
 public:
  FeatureReader(std::string_view expression, const std::vector<std::string>& features)
      : whole_(expression), rest_(expression), features_(features) {}

  Result<bool> read() {
    if (trim(rest_).empty()) return true;
    ALLOT_ASSIGN(const bool holds, any_of(0));
    if (!trim(rest_).empty()) return expected("& or |");
    return holds;
  }

  const std::vector<std::string>& names() const { return names_; }
  const std::vector<std::string>& choices() const { return choices_; }

 private:
  bool take(char mark) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(mark)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  Error expected(std::string_view what) const {
    if (trim(rest_).empty()) return fail("constraint '{}' ends where {} should follow", whole_, what);
    return fail("constraint '{}' has '{}' where {} should be", whole_, trim(rest_), what);
  }

  Result<bool> any_of(int depth) {
    bool holds = false;
    do {
      ALLOT_ASSIGN(const bool branch, all_of(depth));
      holds = holds || branch;
    } while (take('|'));
    return holds;
  }

  Result<bool> all_of(int depth) {
    bool holds = true;
    do {
      ALLOT_ASSIGN(const bool part, term(depth));
      holds = holds && part;
    } while (take('&') || take(','));
    return holds;
  }

  Result<bool> one_for_all(int depth) {
    if (std::exchange(has_brackets_, true)) return fail("constraint '{}' may have only one [...]", whole_);
    bool holds = false;
    const std::string_view before = whole_.substr(0, whole_.find('['));
    const std::string_view after = whole_.substr(std::min(whole_.find(']'), whole_.size() - 1) + 1);
    do {
      if (choices_.size() == kMostFeatureChoices) return fail("[...] may have {} choices at most", choices_.size());
      const std::string_view from = rest_;
      ALLOT_ASSIGN(const bool branch, all_of(depth));
      choices_.push_back(fmt::format("{}({}){}", before,
                                     trim(from.substr(0, static_cast<size_t>(rest_.data() - from.data()))), after));
      holds = holds || branch;
    } while (take('|'));
    if (!take(']')) return expected("']'");
    return holds;
  }

  Result<bool> term(int depth) {
    if (take('[')) return one_for_all(depth);
    if (take('(')) {
      if (depth == kDeepestFeatureNesting) return fail("a constraint may nest {} parentheses at most", depth);
      ALLOT_ASSIGN(const bool holds, any_of(depth + 1));
      if (!take(')')) return expected("')'");
      return holds;
    }
    const std::string_view name = rest_.substr(0, rest_.find_first_of(kFeatureOperators));
    if (name.empty()) return expected("a feature's name");
    rest_.remove_prefix(name.size());
    names_.emplace_back(name);
    return std::any_of(features_.begin(), features_.end(), [&](const auto& own) { return iequals(own, name); });
  }

  std::string_view whole_;
  std::string_view rest_;
  const std::vector<std::string>& features_;
  std::vector<std::string> names_;
  bool has_brackets_ = false;
  std::vector<std::string> choices_;
};

}  // namespace

Result<bool> has_features(std::string_view expression, const std::vector<std::string>& features) {
  return FeatureReader(expression, features).read();
}

Result<std::vector<std::string>> feature_names(std::string_view expression) {
  const std::vector<std::string> none;
  FeatureReader reader(expression, none);
  ALLOT_TRY(reader.read());
  return reader.names();
}

std::vector<std::string> feature_choices(std::string_view expression) {
  const std::vector<std::string> none;
  FeatureReader reader(expression, none);
  return reader.read() ? reader.choices() : none;
}

}  // namespace allot
