#include "schema/head/etcd.h"

#include <openssl/evp.h>

#include "schema/base/text.h"
#include "schema/head/etcd_reply.h"
#include "schema/head/http_client.h"

namespace allot::head {
namespace {

constexpr std::string_view kNoSpaceWords = "database space exceeded";

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                              reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size())));
  return text;
}

class EtcdGateway final : public Etcd {
 public:
  EtcdGateway(const HeadSettings& settings, Millis patience) : prefix_(settings.prefix + "/"), patience_(patience) {
    for (const std::string& url : settings.etcd) members_.emplace_back(url, settings);
  }

  Result<std::vector<KeyValue>> read(const KeyRange& range, int64_t limit) override {
    ALLOT_ASSIGN(EtcdReply reply, call("/v3/kv/range", fmt::format(R"({{{},"limit":{}}})", fields_of(range), limit)));
    return std::move(reply.keys);
  }

  Result<bool> commit(const Transaction& transaction) override {
    std::vector<std::string> conditions;
    std::vector<std::string> steps;
    conditions.reserve(transaction.if_created.size() + transaction.if_value.size());
    steps.reserve(transaction.put.size() + transaction.erase.size());
    for (const auto& [key, revision] : transaction.if_created)
      conditions.push_back(
          fmt::format(R"({{"key":"{}","target":"CREATE","create_revision":"{}"}})", full(key), revision));
    for (const auto& [key, value] : transaction.if_value)
      conditions.push_back(fmt::format(R"({{"key":"{}","target":"VALUE","value":"{}"}})", full(key), to_base64(value)));
    for (const KeyValue& put : transaction.put) {
      steps.push_back(fmt::format(R"({{"request_put":{{"key":"{}","value":"{}","lease":"{}"}}}})", full(put.key),
                                  to_base64(put.value), put.lease));
    }
    for (const KeyRange& range : transaction.erase)
      steps.push_back(fmt::format(R"({{"request_delete_range":{{{}}}}})", fields_of(range)));
    ALLOT_ASSIGN(const EtcdReply reply, call("/v3/kv/txn", fmt::format(R"({{"compare":[{}],"success":[{}]}})",
                                                                       join(conditions), join(steps))));
    return reply.succeeded;
  }

  Status compact() override {
    ALLOT_TRY(call("/v3/kv/compaction", fmt::format(R"({{"revision":"{}"}})", revision_)));
    return {};
  }

  Result<int64_t> grant_lease(Seconds length) override {
    ALLOT_ASSIGN(const EtcdReply reply, call("/v3/lease/grant", fmt::format(R"({{"TTL":"{}"}})", length.count())));
    return reply.lease;
  }

  Result<bool> renew_lease(int64_t lease) override {
    ALLOT_ASSIGN(const EtcdReply reply, call("/v3/lease/keepalive", fmt::format(R"({{"ID":"{}"}})", lease)));
    return reply.seconds_left > 0;
  }

  Status revoke_lease(int64_t lease) override {
    ALLOT_TRY(call("/v3/lease/revoke", fmt::format(R"({{"ID":"{}"}})", lease)));
    return {};
  }

 private:
  std::string full(const std::string& key) const { return to_base64(prefix_ + key); }

  std::string fields_of(const KeyRange& range) const {
    return fmt::format(R"("key":"{}","range_end":"{}")", full(range.first), full(range.end));
  }

  Result<EtcdReply> call(std::string_view path, const std::string& request) {
    std::vector<std::string> failures(members_.size());
    for (size_t tried = 0; tried < members_.size(); ++tried, current_ = (current_ + 1) % members_.size()) {
      const Result<HttpReply> reply = members_[current_].post(path, request, patience_);
      Result<EtcdReply> content = reply ? parse_etcd_reply(reply->status, reply->body, prefix_.size()) : reply.error();
      if (content) {
        revision_ = content->revision;
        return content;
      }
      failures[current_] = fmt::format("{}: {}", members_[current_].url(), content.error().message);
      if (is_out_of_space(content.error()) && tried == 0) return Error{"etcd is full: " + failures[current_], true};
    }
    return Error{"etcd cannot be reached, or has no quorum: " + join(failures, "; "), true};
  }

  std::string prefix_;
  Millis patience_;
  std::vector<HttpClient> members_;
  size_t current_ = 0;
  int64_t revision_ = 0;
};

}  // namespace

KeyRange keys_beneath(const std::string& folder) {
  return {folder + "/", folder + "0"};
}

Result<std::optional<std::string>> Etcd::get(const std::string& key) {
  ALLOT_ASSIGN(std::vector<KeyValue> found, read({key, key + '\0'}, 1));
  if (found.empty()) return std::optional<std::string>();
  return std::optional(std::move(found.front().value));
}

bool is_out_of_space(const Error& error) {
  return error.message.find(kNoSpaceWords) != std::string::npos;
}

std::unique_ptr<Etcd> connect_etcd(const HeadSettings& settings, Millis patience) {
  return std::make_unique<EtcdGateway>(settings, patience);
}

}  // namespace allot::head
