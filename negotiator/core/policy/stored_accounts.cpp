#include "negotiator/core/policy/stored_accounts.h"

#include <map>

#include "config/accounts/changes.h"
#include "config/accounts/edit.h"

namespace allot::negotiator {
namespace {

std::string key_of_change(size_t number) {
  return fmt::format("{:020}", number);
}

}  // namespace

Result<Accounts> StoredAccounts::load(const std::vector<StoredRow>& rows) {
  Accounts accounts = config::initial_accounts();
  std::map<std::string_view, const StoredRow*> changes;
  for (const StoredRow& row : rows) {
    if (row.table == Table::accounts_changes) changes.emplace(row.key, &row);
    if (row.table != Table::accounts) continue;
    ALLOT_ASSIGN(accounts, read_row<Accounts>(row));
    bytes_ = whole_bytes_ = row.value.value_or("").size();
  }
  for (const auto& [key, row] : changes) {
    ALLOT_ASSIGN(AccountsChange change, read_row<AccountsChange>(*row));
    config::apply_change(accounts, std::move(change));
    bytes_ += row->value.value_or("").size();
  }
  changes_ = changes.size();
  return accounts;
}

StoredAccounts::Write StoredAccounts::write_of(const Accounts& after, const AccountsChange& change, bool whole) const {
  std::string record = wire::encode(change);
  if (const size_t bytes = bytes_ + record.size(); !whole && bytes <= 2 * whole_bytes_)
    return {{{Table::accounts_changes, key_of_change(changes_), std::move(record)}}, false, bytes};
  record = wire::encode(after);
  Write write{.is_whole = true, .bytes = record.size()};
  write.rows.push_back({Table::accounts, "", std::move(record)});
  for (size_t number = 0; number < changes_; ++number)
    write.rows.push_back({Table::accounts_changes, key_of_change(number), std::nullopt});
  return write;
}

void StoredAccounts::on_written(bool is_whole, size_t bytes) {
  bytes_ = bytes;
  changes_ = is_whole ? 0 : changes_ + 1;
  if (is_whole) whole_bytes_ = bytes;
}

}  // namespace allot::negotiator
