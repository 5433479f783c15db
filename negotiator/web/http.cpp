#include "negotiator/web/http.h"

#include <charconv>

#include "negotiator/web/json.h"

namespace allot::web {
namespace {

Result<std::string> percent_decoded(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%') {
      plain += text[i] == '+' ? ' ' : text[i];
      continue;
    }
    const std::string_view digits = text.substr(i + 1, 2);
    unsigned byte = 0;
    const char* end = digits.data() + digits.size();
    if (digits.size() < 2 || std::from_chars(digits.data(), end, byte, 16).ptr != end || byte == 0)
      return fail("the address has a % that is not followed by the two hexadecimal digits of a character");
    plain += static_cast<char>(byte);
    i += 2;
  }
  return plain;
}

}  // namespace

std::string HttpRequest::parameter(std::string_view name) const {
  const auto found = query.find(name);
  return found == query.end() ? std::string() : found->second;
}

std::string HttpRequest::header(std::string_view name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string() : found->second;
}

Result<HttpRequest> parse_target(std::string_view target) {
  const size_t mark = target.find('?');
  HttpRequest request;
  ALLOT_ASSIGN(request.path, percent_decoded(target.substr(0, mark)));
  for (const std::string& pair : split_list(mark == std::string_view::npos ? "" : target.substr(mark + 1), "&")) {
    const size_t equals = pair.find('=');
    ALLOT_ASSIGN(std::string name, percent_decoded(pair.substr(0, equals)));
    ALLOT_ASSIGN(std::string value, percent_decoded(equals == std::string::npos ? "" : pair.substr(equals + 1)));
    request.query.emplace(std::move(name), std::move(value));
  }
  return request;
}

HttpResponse error_response(unsigned status, std::string_view message) {
  return {.status = status, .body = as_text(Json::object({{"error", message}}))};
}

}  // namespace allot::web
