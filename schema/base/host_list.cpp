#include "schema/base/host_list.h"

#include <algorithm>
#include <optional>
#include <tuple>

#include "schema/base/text.h"

namespace allot {
namespace {

constexpr std::string_view kHostDigits = "0123456789";
constexpr size_t kMostHostDigits = 18;
constexpr size_t kLongestHostName = 255;

std::optional<int64_t> host_number(std::string_view digits) {
  if (digits.size() > kMostHostDigits || digits.find_first_not_of(kHostDigits) != std::string_view::npos)
    return std::nullopt;
  return parse_integer(digits);
}

Error too_many_hosts() {
  return fail("it names more than {} hosts", kLongestHostList);
}

// What stands between one pair of brackets.
Result<std::vector<std::string>> expand_host_numbers(std::string_view ranges) {
  std::vector<std::string> numbers;
  for (std::string_view range : split_exact(ranges, ',')) {
    range = trim(range);
    const size_t dash = range.find('-');
    const std::string_view first_text = range.substr(0, dash);
    const auto first = host_number(first_text);
    const auto last = dash == std::string_view::npos ? first : host_number(range.substr(dash + 1));
    if (!first || !last) return fail("'{}' is not a number or a range such as 1-4", printable(range));
    if (*last < *first) return fail("the range {} runs backwards", range);
    if (numbers.size() + static_cast<size_t>(*last - *first) >= kLongestHostList) return too_many_hosts();
    for (int64_t n = *first; n <= *last; ++n) numbers.push_back(fmt::format("{:0{}}", n, first_text.size()));
  }
  return numbers;
}

Status expand_host_item(std::string_view item, std::vector<std::string>& all) {
  std::vector<std::string> names = {""};
  while (!item.empty()) {
    const size_t open = std::min(item.find('['), item.size());
    if (item.substr(0, open).find(']') != std::string_view::npos) return fail("a ] has no [");
    if (names.back().size() + open > kLongestHostName) return fail("a name is over {} characters", kLongestHostName);
    for (std::string& name : names) name += item.substr(0, open);
    if (open == item.size()) break;
    const size_t close = item.find(']', open);
    if (close == std::string_view::npos) return fail("a [ has no ]");
    ALLOT_ASSIGN(const auto numbers, expand_host_numbers(item.substr(open + 1, close - open - 1)));
    if (names.size() * numbers.size() > kLongestHostList) return too_many_hosts();
    std::vector<std::string> longer;
    longer.reserve(names.size() * numbers.size());
    for (const std::string& name : names) {
      for (const std::string& number : numbers) longer.push_back(name + number);
    }
    names = std::move(longer);
    item.remove_prefix(close + 1);
  }
  if (all.size() + names.size() > kLongestHostList) return too_many_hosts();
  all.insert(all.end(), names.begin(), names.end());
  return {};
}

struct HostParts {
  std::string_view prefix;
  std::string_view digits;  // at the end of the name; may be empty
  int64_t number = 0;
};

HostParts host_parts(std::string_view name) {
  const size_t start = name.find_last_not_of(kHostDigits) + 1;
  const std::optional<int64_t> number = host_number(name.substr(start));
  if (!number) return {name};
  return {name.substr(0, start), name.substr(start), *number};
}

// Joins the numbers of neighbours that share a prefix: "1-3,07".
std::string compress_host_numbers(const std::vector<HostParts>& hosts) {
  std::vector<std::string> ranges;
  for (size_t first = 0, last = 0; first < hosts.size(); first = ++last) {
    const size_t width = hosts[first].digits.size();
    while (last + 1 < hosts.size() && hosts[last + 1].digits == fmt::format("{:0{}}", hosts[last].number + 1, width))
      ++last;
    ranges.push_back(last == first ? std::string(hosts[first].digits)
                                   : fmt::format("{}-{}", hosts[first].digits, hosts[last].digits));
  }
  return join(ranges);
}

}  // namespace

Result<std::vector<std::string>> expand_host_list(std::string_view text) {
  std::vector<std::string> names;
  size_t start = 0;
  bool in_brackets = false;
  for (size_t i = 0; i <= text.size(); ++i) {
    if (i < text.size()) {
      in_brackets = text[i] == '[' || (in_brackets && text[i] != ']');
      if (in_brackets || std::string_view(", \t\r\n").find(text[i]) == std::string_view::npos) continue;
    }
    const Status status = i > start ? expand_host_item(text.substr(start, i - start), names) : Status();
    if (!status) return fail("bad host list '{}': {}", printable(text.substr(0, 200)), status.error().message);
    start = i + 1;
  }
  return names;
}

std::string compress_host_list(const std::vector<std::string>& names) {
  std::vector<std::string> items;
  for (size_t i = 0; i < names.size();) {
    std::vector<HostParts> run = {host_parts(names[i++])};
    for (; i < names.size() && !run.front().digits.empty(); ++i) {
      const HostParts next = host_parts(names[i]);
      if (next.digits.empty() || next.prefix != run.front().prefix) break;
      run.push_back(next);
    }
    items.push_back(run.size() == 1 ? names[i - 1]
                                    : fmt::format("{}[{}]", run.front().prefix, compress_host_numbers(run)));
  }
  return join(items);
}

bool host_name_less(std::string_view a, std::string_view b) {
  const HostParts left = host_parts(a);
  const HostParts right = host_parts(b);
  return std::tie(left.prefix, left.number, a) < std::tie(right.prefix, right.number, b);
}

}  // namespace allot
