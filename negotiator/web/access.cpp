#include "negotiator/web/access.h"

#include <algorithm>
#include <array>
#include <cctype>

#include <arpa/inet.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>

#include "schema/base/text.h"
#include "schema/posix/files.h"

namespace allot::web {
namespace {

constexpr size_t kShortestToken = 16;

}  // namespace

Result<std::string> random_secret() {
  std::array<unsigned char, kShortestToken> bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1) return fail("cannot make a secret for the web page");
  std::string text;
  for (const unsigned char byte : bytes) text += fmt::format("{:02x}", byte);
  return text;
}

Result<std::string> load_token(const std::string& path) {
  if (!posix::exists(path)) {
    ALLOT_ASSIGN(const std::string text, random_secret());
    ALLOT_TRY(posix::write_file_atomically(path, text + "\n"));
  }
  ALLOT_ASSIGN(const std::string text, posix::read_file(path));
  const std::string_view token = trim(text);
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_'; };
  if (token.size() < kShortestToken || !std::all_of(token.begin(), token.end(), allowed))
    return fail("{}: a token is {} or more letters, digits, '-' and '_'; delete the file to get a new one", path,
                kShortestToken);
  return std::string(token);
}

std::string secret_of(const HttpRequest& request) {
  constexpr std::string_view kScheme = "Bearer ";
  const std::string header = request.header("Authorization");
  return istarts_with(header, kScheme) ? std::string(trim(header.substr(kScheme.size()))) : std::string();
}

bool is_same_secret(std::string_view given, std::string_view right) {
  return !right.empty() && given.size() == right.size() && CRYPTO_memcmp(given.data(), right.data(), right.size()) == 0;
}

bool is_from_another_site(const HttpRequest& request) {
  if (const std::string site = request.header("Sec-Fetch-Site"); !site.empty()) return site != "same-origin";
  const std::string origin = request.header("Origin");
  return !origin.empty() && !iends_with(origin, "://" + request.header("Host"));
}

bool is_own_host(std::string_view header, const std::vector<std::string>& names) {
  const size_t colon = header.rfind(':');
  if (colon != std::string_view::npos && parse_integer(header.substr(colon + 1))) header = header.substr(0, colon);
  in6_addr parsed{};
  if (header.starts_with('[') && header.ends_with(']'))
    return inet_pton(AF_INET6, std::string(header.substr(1, header.size() - 2)).c_str(), &parsed) == 1;
  return iequals(header, "localhost") || inet_pton(AF_INET, std::string(header).c_str(), &parsed) == 1 ||
         std::any_of(names.begin(), names.end(), [&](const std::string& name) { return iequals(name, header); });
}

}  // namespace allot::web
