// HTCondor's macros, as configuration and submit files share them.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "schema/base/result.h"
#include "schema/base/text.h"

namespace allot::config {

inline constexpr size_t kLargestExpansion = size_t{16} << 20;  // bytes made while one text is expanded
inline constexpr size_t kDeepestExpansion = 200;

struct Macro {
  std::string name;    // as last written
  std::string value;   // not yet expanded
  std::string origin;  // FILE:LINE
  int64_t order = 0;   // a later definition has a higher one
};

// Names are read in any letter case. Values are expanded when they are used, so a later definition counts.
class MacroSet {
 public:
  // A $(NAME) in NAME's own value is replaced at once by what NAME was before.
  void set(std::string_view name, std::string_view value, std::string origin = {});
  void erase(std::string_view name);
  const Macro* find(std::string_view name) const;
  const std::map<std::string, Macro, ILess>& all() const { return macros_; }

  // Makes SUBSYSTEM.NAME stand in for NAME wherever it is defined.
  void prefer(std::string_view subsystem) { subsystem_ = subsystem; }

 private:
  std::map<std::string, Macro, ILess> macros_;
  std::string subsystem_;
  int64_t definitions_ = 0;
};

struct ExpandOptions {
  // Asked before the set, for names such as Process. What it gives is not expanded again.
  std::function<std::optional<std::string>(std::string_view name)> live;
  // Told each name that is looked up, defined or not. "$RANDOM" means that the result differs each time.
  std::function<void(std::string_view name)> on_use;
  // Told each $(NAME) that has neither a definition nor a default.
  std::function<void(std::string_view name)> on_undefined;
};

// Expands $(NAME), $(NAME:default), $(DOLLAR), $ENV, $INT, $REAL, $STRING, $EVAL, $CHOICE, $SUBSTR, $F[fpdnxbqauw],
// $BASENAME, $DIRNAME, $RANDOM_CHOICE and $RANDOM_INTEGER. An undefined name gives nothing; $$(NAME) and any other $
// are kept. An error gives the cause, such as the names of a loop, and the caller adds the place.
Result<std::string> expand(std::string_view text, const MacroSet& macros, const ExpandOptions& options = {});

}  // namespace allot::config
