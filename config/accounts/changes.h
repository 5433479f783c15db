// The difference between two stores, which is what an edit stores and sends.
#pragma once

#include "schema/proto/accounts.h"

namespace allot::config {

// It costs what has changed, if one store is a changed copy of the other.
AccountsChange change_between(const Accounts& before, const Accounts& after);
void apply_change(Accounts& store, AccountsChange change);
// Whether the two differ in their accounts and users alone.
bool agree_but_for_members(const Accounts& a, const Accounts& b);

}  // namespace allot::config
