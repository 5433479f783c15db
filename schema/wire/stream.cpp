#include "schema/wire/stream.h"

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

CodedInputStream stream_over(std::string_view in) {
  return CodedInputStream(reinterpret_cast<const uint8_t*>(in.data()), static_cast<int>(in.size()));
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
  CodedInputStream stream = stream_over(in);
  const uint32_t tag = stream.ReadTagNoLastTag();
  field.number = Format::GetTagFieldNumber(tag);
  uint32_t narrow = 0;
  bool read = false;
  switch (Format::GetTagWireType(tag)) {
    case Format::WIRETYPE_VARINT:
      field.type = Field::Type::varint;
      read = stream.ReadVarint64(&field.scalar);
      break;
    case Format::WIRETYPE_FIXED64:
      field.type = Field::Type::fixed;
      read = stream.ReadLittleEndian64(&field.scalar);
      break;
    case Format::WIRETYPE_FIXED32:
      field.type = Field::Type::fixed;
      read = stream.ReadLittleEndian32(&narrow);
      field.scalar = narrow;
      break;
    case Format::WIRETYPE_LENGTH_DELIMITED:
      field.type = Field::Type::bytes;
      read = stream.ReadVarint64(&field.scalar) && field.scalar <= in.size();
      field.bytes = in.substr(stream.CurrentPosition(), field.scalar);
      read = read && stream.Skip(static_cast<int>(field.scalar));
      break;
    default:
      return false;
  }
  in.remove_prefix(stream.CurrentPosition());
  return read && field.number != 0;
}

bool take_varint(std::string_view& in, uint64_t& value) {
  CodedInputStream stream = stream_over(in);
  const bool read = stream.ReadVarint64(&value);
  in.remove_prefix(stream.CurrentPosition());
  return read;
}

}  // namespace allot::wire
