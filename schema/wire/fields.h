// How each C++ member type maps to a Protobuf field. Only the generated code includes this.
#pragma once

#include <bit>
#include <map>
#include <optional>
#include <type_traits>
#include <variant>
#include <vector>

#include "schema/base/shared_map.h"
#include "schema/base/values.h"
#include "schema/wire/message.h"
#include "schema/wire/stream.h"

namespace allot::wire {

template <class T>
concept Message = requires {
  T::kMessageName;
};

template <class T>
concept Varint = !Message<T> && !std::is_same_v<T, std::string> && !std::is_same_v<T, double>;

template <Varint T>
uint64_t to_varint(T value) {
  if constexpr (std::is_same_v<T, Amount>) {
    return value.ticks;
  } else if constexpr (requires { value.time_since_epoch(); }) {
    return value.time_since_epoch().count();
  } else if constexpr (requires { value.count(); }) {
    return value.count();
  } else {
    return static_cast<uint64_t>(value);
  }
}

template <Varint T>
T from_varint(uint64_t number) {
  if constexpr (std::is_same_v<T, Amount>) {
    return {static_cast<int64_t>(number)};
  } else if constexpr (requires { typename T::clock; }) {
    return T{typename T::duration{static_cast<int64_t>(number)}};
  } else {
    return static_cast<T>(number);
  }
}

// Writes the value even if it is the default.
template <class T>
void put_present(std::string& out, int field, const T& value) {
  if constexpr (Message<T>) {
    const size_t start = begin_nested(out, field);
    put_fields(out, value);
    end_nested(out, start);
  } else if constexpr (Varint<T>) {
    put_varint(out, field, to_varint(value));
  } else if constexpr (std::is_same_v<T, double>) {
    put_double(out, field, value);
  } else {
    put_bytes(out, field, value);
  }
}

template <class T>
void put(std::string& out, int field, const T& value) {
  if constexpr (!Message<T>) {
    if (value == T{}) return;
  }
  put_present(out, field, value);
}

template <class T>
void put(std::string& out, int field, const std::optional<T>& value) {
  if (value) put_present(out, field, *value);
}

template <class T>
void put(std::string& out, int field, const std::vector<T>& values) {
  for (const T& value : values) put_present(out, field, value);
}

void put_entries(std::string& out, int field, const auto& entries) {
  for (const auto& [key, value] : entries) {
    const size_t start = begin_nested(out, field);
    put_present(out, 1, key);
    put_present(out, 2, value);
    end_nested(out, start);
  }
}

template <class Key, class T, class Less>
void put(std::string& out, int field, const std::map<Key, T, Less>& entries) {
  put_entries(out, field, entries);
}

template <class T>
void put(std::string& out, int field, const SharedMap<T>& entries) {
  put_entries(out, field, entries);
}

template <Message T>
bool get_fields(std::string_view in, T& message) {
  for (Field field; !in.empty();) {
    if (!take_field(in, field) || !get_field(field, message)) return false;
  }
  return true;
}

template <class T>
bool get(const Field& field, T& value) {
  if constexpr (Message<T>) {
    return field.type == Field::Type::bytes && get_fields(field.bytes, value);
  } else if constexpr (Varint<T>) {
    value = from_varint<T>(field.scalar);
    return field.type == Field::Type::varint;
  } else if constexpr (std::is_same_v<T, double>) {
    value = std::bit_cast<double>(field.scalar);
    return field.type == Field::Type::fixed;
  } else {
    value = field.bytes;
    return field.type == Field::Type::bytes;
  }
}

template <class T>
bool get(const Field& field, std::optional<T>& value) {
  return get(field, value.emplace());
}

template <class T>
bool get(const Field& field, std::vector<T>& values) {
  if constexpr (Varint<T>) {
    if (field.type == Field::Type::bytes) {
      uint64_t number = 0;
      for (std::string_view packed = field.bytes; !packed.empty(); values.push_back(from_varint<T>(number))) {
        if (!take_varint(packed, number)) return false;
      }
      return true;
    }
  }
  return get(field, values.emplace_back());
}

bool get_entry(const Field& field, auto& key, auto& value) {
  if (field.type != Field::Type::bytes) return false;
  Field part;
  for (std::string_view in = field.bytes; !in.empty();) {
    if (!take_field(in, part) || (part.number == 1 && !get(part, key)) || (part.number == 2 && !get(part, value))) {
      return false;
    }
  }
  return true;
}

template <class Key, class T, class Less>
bool get(const Field& field, std::map<Key, T, Less>& entries) {
  Key key{};
  T value{};
  if (!get_entry(field, key, value)) return false;
  entries.insert_or_assign(entries.end(), std::move(key), std::move(value));
  return true;
}

template <class T>
bool get(const Field& field, SharedMap<T>& entries) {
  std::string key;
  T value{};
  if (!get_entry(field, key, value)) return false;
  entries[key] = std::move(value);
  return true;
}

template <class T>
std::string encode(const T& message) {
  std::string out;
  put_fields(out, message);
  return out;
}

template <class T>
std::optional<T> decode(std::string_view bytes) {
  std::optional<T> message(std::in_place);
  if (!get_fields(bytes, *message)) message.reset();
  return message;
}

}  // namespace allot::wire
