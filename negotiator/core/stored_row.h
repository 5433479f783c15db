// The negotiator's durable state is a few tables of encoded messages, each under a key.
#pragma once

#include <optional>
#include <string>

namespace allot::negotiator {

// The numbers are stored.
enum class Table {
  incarnation = 1,  // StoredIncarnation
  accounts = 2,     // Accounts
  machines = 3,     // StoredMachine, by name
  submitters = 4,   // StoredSubmitter, by name
  usage = 5,        // UsageTotal, by its encoded facts
  changes = 6,      // the record of edits, in order of key; never loaded into the core
};

struct StoredRow {
  Table table{};
  std::string key;
  std::optional<std::string> value;  // absent deletes the row
};

}  // namespace allot::negotiator
