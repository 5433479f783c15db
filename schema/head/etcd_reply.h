// What etcd's JSON gateway answers.
#pragma once

#include "schema/head/etcd.h"

namespace allot::head {

// The fields of every kind of answer that Allot asks for. Those that one lacks are empty.
struct EtcdReply {
  int64_t revision = 0;
  std::vector<KeyValue> keys;
  bool succeeded = false;
  int64_t lease = 0;
  int64_t seconds_left = 0;
};

// Keys lose their first `prefix_length` bytes. A refusal is an error, in etcd's words.
Result<EtcdReply> parse_etcd_reply(unsigned status, std::string_view body, size_t prefix_length);

}  // namespace allot::head
