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

bool equal_in_constant_time(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

}  // namespace

Result<std::string> load_token(const std::string& path) {
  if (!posix::exists(path)) {
    std::array<unsigned char, kShortestToken> bytes{};
    if (RAND_bytes(bytes.data(), bytes.size()) != 1) return fail("cannot make a token for the web page");
    std::string text;
    for (const unsigned char byte : bytes) text += fmt::format("{:02x}", byte);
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

bool bears_token(const HttpRequest& request, std::string_view token) {
  constexpr std::string_view kScheme = "Bearer ";
  const std::string_view header = request.authorization;
  return (istarts_with(header, kScheme) && equal_in_constant_time(trim(header.substr(kScheme.size())), token)) ||
         equal_in_constant_time(request.parameter("token"), token);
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
