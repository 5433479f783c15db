// Protobuf's wire format, behind an interface that keeps its headers out of the generated code. Only their inline
// functions are used, so no program loads its library.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace allot::wire {

void put_varint(std::string& out, int field, uint64_t value);
void put_double(std::string& out, int field, double value);
void put_bytes(std::string& out, int field, std::string_view bytes);

// Whatever is appended between these two calls becomes one length-delimited field.
size_t begin_nested(std::string& out, int field);
void end_nested(std::string& out, size_t start);

// One field of an encoded message.
struct Field {
  enum class Type { varint, fixed, bytes };
  int number = 0;
  Type type = Type::varint;
  uint64_t scalar = 0;
  std::string_view bytes;
};

// Each takes its item off the front of `in`, and returns false if that is malformed.
bool take_field(std::string_view& in, Field& field);
bool take_varint(std::string_view& in, uint64_t& value);

}  // namespace allot::wire
