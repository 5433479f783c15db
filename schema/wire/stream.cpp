#include "schema/wire/stream.h"

#include <algorithm>
#include <array>

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

namespace allot::wire {
namespace {

using Format = google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

// Room for a tag and the longest varint.
using Scratch = std::array<uint8_t, 16>;

std::string_view filled(const Scratch& scratch, const uint8_t* end) {
  return {reinterpret_cast<const char*>(scratch.data()), static_cast<size_t>(end - scratch.data())};
}

bool take_bytes(std::string_view& in, uint64_t count, std::string_view& bytes) {
  if (count > in.size()) return false;
  bytes = in.substr(0, count);
  in.remove_prefix(count);
  return true;
}

bool take_fixed(std::string_view& in, size_t width, uint64_t& value) {
  std::string_view bytes;
  if (!take_bytes(in, width, bytes)) return false;
  Scratch padded{};
  std::copy(bytes.begin(), bytes.end(), padded.begin());
  (void)CodedInputStream::ReadLittleEndian64FromArray(padded.data(), &value);
  return true;
}

void put_length(std::string& out, int field, size_t length) {
  Scratch scratch;
  uint8_t* end = Format::WriteTagToArray(field, Format::WIRETYPE_LENGTH_DELIMITED, scratch.data());
  out += filled(scratch, CodedOutputStream::WriteVarint64ToArray(length, end));
}

}  // namespace

void put_varint(std::string& out, int field, uint64_t value) {
  Scratch scratch;
  out += filled(scratch, Format::WriteUInt64ToArray(field, value, scratch.data()));
}

void put_double(std::string& out, int field, double value) {
  Scratch scratch;
  out += filled(scratch, Format::WriteDoubleToArray(field, value, scratch.data()));
}

void put_bytes(std::string& out, int field, std::string_view bytes) {
  put_length(out, field, bytes.size());
  out += bytes;
}

size_t begin_nested(std::string& out, int field) {
  put_length(out, field, 0);
  return out.size();
}

void end_nested(std::string& out, size_t start) {
  Scratch scratch;
  const uint8_t* end = CodedOutputStream::WriteVarint64ToArray(out.size() - start, scratch.data());
  out.replace(start - 1, 1, filled(scratch, end));
}

bool take_field(std::string_view& in, Field& field) {
  uint64_t wide_tag = 0;
  if (!take_varint(in, wide_tag)) return false;
  const auto tag = static_cast<uint32_t>(wide_tag);
  field.number = Format::GetTagFieldNumber(tag);
  if (field.number == 0) return false;
  switch (Format::GetTagWireType(tag)) {
    case Format::WIRETYPE_VARINT:
      field.type = Field::Type::varint;
      return take_varint(in, field.scalar);
    case Format::WIRETYPE_FIXED64:
      field.type = Field::Type::fixed;
      return take_fixed(in, sizeof(uint64_t), field.scalar);
    case Format::WIRETYPE_FIXED32:
      field.type = Field::Type::fixed;
      return take_fixed(in, sizeof(uint32_t), field.scalar);
    case Format::WIRETYPE_LENGTH_DELIMITED:
      field.type = Field::Type::bytes;
      return take_varint(in, field.scalar) && take_bytes(in, field.scalar, field.bytes);
    default:
      return false;
  }
}

// Protobuf's own reader is not inline. From Protobuf 22 it would load fifty Abseil libraries into every tool and
// shepherd.
bool take_varint(std::string_view& in, uint64_t& value) {
  value = 0;
  for (int shift = 0; shift < 64 && !in.empty(); shift += 7) {
    const uint64_t byte = static_cast<uint8_t>(in.front());
    in.remove_prefix(1);
    value |= (byte & 0x7f) << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

}  // namespace allot::wire
