// The negotiator's durable state is a few tables of encoded messages, each under a key.
#pragma once

#include <optional>
#include <string>

#include "schema/base/result.h"
#include "schema/wire/message.h"

namespace allot::negotiator {

// The numbers are stored.
enum class Table {
  incarnation = 1,       // StoredIncarnation
  accounts = 2,          // Accounts
  machines = 3,          // StoredMachine, by name
  submitters = 4,        // StoredSubmitter, by name
  usage = 5,             // UsageTotal, by its encoded facts
  changes = 6,           // the record of edits, in order of key; never loaded into the core
  queues = 7,            // QueueDirectory
  accounts_changes = 8,  // AccountsChange, in order of key
  // The past of limits: see history/limit_recorder.h.
  record_clock = 20,   // StoredRecordClock
  record_mark = 21,    // RecordMark
  holdings = 22,       // StoredHolding, by claim
  limit_changes = 23,  // LimitChangeBatch, with no key: each is appended, and never loaded into the core
  // Not the core's.
  web_credentials = 40,  // Credential, by the digest of its secret
};

struct StoredRow {
  Table table{};
  std::string key;
  std::optional<std::string> value;  // absent deletes the row
};

template <class Message>
Result<Message> read_row(const StoredRow& row) {
  if (auto message = wire::decode<Message>(row.value.value_or(""))) return *std::move(message);
  return fail("the negotiator's database has a damaged {}; put back a copy made by `allot backup`",
              Message::kMessageName);
}

}  // namespace allot::negotiator
