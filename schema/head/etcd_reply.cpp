#include "schema/head/etcd_reply.h"

#include <nlohmann/json.hpp>
#include <openssl/evp.h>

#include "schema/base/text.h"

namespace allot::head {
namespace {

using nlohmann::json;

constexpr size_t kLongestQuotedReply = 200;

Result<std::string> from_base64(std::string_view text) {
  std::string bytes(text.size() / 4 * 3 + 3, '\0');
  const int length =
      EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                      reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()));
  const int padding = int{text.ends_with('=')} + int{text.ends_with("==")};
  if (length < padding) return Error{"etcd sent a key or value that is not Base64", true};
  bytes.resize(length - padding);
  return bytes;
}

// The gateway leaves out a field that is empty, false or 0, and writes numbers as strings.
const json& member(const json& object, const char* name) {
  static const json absent;
  const auto found = object.find(name);
  return found == object.end() ? absent : *found;
}

std::string_view text_in(const json& object, const char* name) {
  const json& value = member(object, name);
  return value.is_string() ? std::string_view(value.get_ref<const std::string&>()) : std::string_view();
}

int64_t number_in(const json& object, const char* name) {
  return parse_integer(text_in(object, name)).value_or(0);
}

Result<std::vector<KeyValue>> keys_in(const json& reply, size_t prefix_length) {
  std::vector<KeyValue> found;
  for (const json& each : member(reply, "kvs")) {
    ALLOT_ASSIGN(const std::string key, from_base64(text_in(each, "key")));
    ALLOT_ASSIGN(std::string value, from_base64(text_in(each, "value")));
    if (key.size() < prefix_length) return Error{"etcd sent a key that was not asked for", true};
    found.push_back(
        {key.substr(prefix_length), std::move(value), number_in(each, "create_revision"), number_in(each, "lease")});
  }
  return found;
}

}  // namespace

Result<EtcdReply> parse_etcd_reply(unsigned status, std::string_view body, size_t prefix_length) {
  const json whole = json::parse(body, nullptr, false);
  // The renewal of a lease is a stream, whose one answer is wrapped.
  const json& content = whole.contains("result") ? member(whole, "result") : whole;
  if (status != 200 || !content.contains("header")) {
    std::string_view words = text_in(content, "message");
    if (words.empty()) words = trim(body);
    return fail("it answered {}: {}", status, printable(words.substr(0, kLongestQuotedReply)));
  }
  ALLOT_ASSIGN(std::vector<KeyValue> keys, keys_in(content, prefix_length));
  return EtcdReply{number_in(member(content, "header"), "revision"), std::move(keys),
                   member(content, "succeeded") == true, number_in(content, "ID"), number_in(content, "TTL")};
}

}  // namespace allot::head
