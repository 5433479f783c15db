// Turns the structs generated from schema/proto into Protobuf bytes and back.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace allot::wire {

// The generated code instantiates these for every message.
template <class Message>
std::string encode(const Message& message);

// Absent if the bytes are malformed. Unknown fields are skipped, so a newer peer may add some.
template <class Message>
std::optional<Message> decode(std::string_view bytes);

}  // namespace allot::wire
