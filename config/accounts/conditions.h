// The conditions of a where clause that are not names. `show`, `modify` and `delete` choose by the same ones.
#pragma once

#include <string>
#include <vector>

#include "config/accounts/words.h"
#include "schema/proto/accounts.h"

namespace allot::config {

class Conditions {
 public:
  enum class On { qos, association };

  // False if the word is no condition on that kind of thing.
  bool take(On kind, const Word& word);
  static std::vector<std::string> fields(On kind);

  bool empty() const { return wanted_.empty(); }
  // Each condition must hold, for one of the values that it lists.
  bool admit(const Qos& qos) const;
  bool admit(const Accounts& store, const Association& association) const;

 private:
  struct Wanted {
    size_t row = 0;
    std::vector<std::string> values;
  };

  std::vector<Wanted> wanted_;
};

// As sacctmgr shows them, where none was given.
std::string description_of(const Account& account);
std::string organization_of(const Account& account);
// "None", "Operator" or "Administrator".
std::string slurm_admin_level(AdminLevel level);

}  // namespace allot::config
