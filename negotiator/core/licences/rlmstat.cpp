// Reads RLM's report. For each vendor's server it has a list of pools, and then a list of all their checkouts.
#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <set>

#include "negotiator/core/licences/server_report.h"
#include "schema/base/text.h"

namespace allot::negotiator {
namespace {

bool rlmstat_says_down(std::string_view line) {
  constexpr std::array kSigns = {"Error connecting to", "Communications error with license server",
                                 "Connection refused at server"};
  if (std::any_of(kSigns.begin(), kSigns.end(), [&](const char* sign) { return mentions(line, sign); })) return true;
  // A row of the table of vendors' servers: name, port, whether it runs, and restarts.
  if (!mentions(line, "No")) return false;
  const std::vector<std::string> cells = split_list(line.substr(0, 200), " \t");
  return cells.size() == 4 && cells[2] == "No" && parse_integer(cells[3]);
}

// The 3 of "count: 10, # reservations: 0, inuse: 3, exp: permanent".
std::optional<int64_t> rlmstat_figure(std::string_view line, std::string_view label) {
  const size_t at = line.find(label);
  const size_t colon = line.find(':', at);
  if (colon == std::string_view::npos) return std::nullopt;
  line = trim(line.substr(colon + 1));
  std::string_view figure = line.substr(0, line.find_first_of(" \t"));
  if (figure.ends_with(',')) figure.remove_suffix(1);
  return seat_count(figure);
}

class RlmstatReader {
 public:
  // The last line of a report that was cut short is not `whole`.
  void read(std::string_view line, bool whole) {
    if (line.empty() || read_checkout(line)) return;
    if (mentions(line, " license pool status on ")) {
      end_server();
      // A server that is twice in the licence path is reported twice.
      is_repeat_ = !headings_.insert(line).second;
    } else if (line.starts_with("count:") || line.starts_with("UNCOUNTED")) {
      read_figures(line, whole || std::isdigit(static_cast<unsigned char>(line.back())) == 0 || mentions(line, "exp:"));
    } else if (report_.down.empty() && rlmstat_says_down(line)) {
      report_.down = report_text(join(split_list(line, " \t"), " "));
    } else if (const std::string_view name = product_of(line); !name.empty()) {
      product_ = name;
    }
  }

  ServerReport finish() && {
    end_server();
    return std::move(report_);
  }

 private:
  // All of one server's pools of a product, since a checkout does not say which it came from.
  struct Product {
    FeaturePool pool;
    bool has_figures = false;
    int64_t reserved = 0;
    int64_t listed = 0;
    int64_t listed_as_reserved = 0;
  };

  // The "nuke" of "nuke v2024.0, pool: 7".
  static std::string_view product_of(std::string_view line) {
    const size_t space = line.find_first_of(" \t");
    return space != std::string_view::npos && trim(line.substr(space)).starts_with('v') ? line.substr(0, space) : "";
  }

  void read_figures(std::string_view line, bool whole) {
    if (product_.empty()) return;
    Product& product = products_[std::exchange(product_, {})];
    FeaturePool& pool = product.pool;
    if (std::exchange(product.has_figures, true) && pool.state == FeaturePool::State::unreadable) return;
    const auto in_use = rlmstat_figure(line, "inuse");
    const auto count = rlmstat_figure(line, "count:");
    if (line.starts_with("UNCOUNTED") || mentions(line, "count: unlimited")) {
      if (pool.state == FeaturePool::State::counted) return;
      pool.state = FeaturePool::State::uncounted;
      pool.in_use += in_use.value_or(0);
    } else if (count && in_use && whole) {
      if (std::exchange(pool.state, FeaturePool::State::counted) == FeaturePool::State::uncounted) pool.in_use = 0;
      pool.issued += *count;
      pool.in_use += *in_use;
      product.reserved += rlmstat_figure(line, " res").value_or(0);
    } else {
      pool.state = FeaturePool::State::unreadable;
      pool.words = report_text(line);
    }
  }

  // "nuke v2024.0: erin@desk1 2/0 at 03/28 21:44  (handle: 41)" has two seats, of which none was reserved.
  bool read_checkout(std::string_view line) {
    const std::string_view name = product_of(line);
    const size_t colon = line.find(": ");
    const size_t at = line.find(" at ", line.find('@'));
    if (name.empty() || at == std::string_view::npos || colon > at) return false;
    const std::string_view text = trim(line.substr(colon + 1, at - colon - 1));
    const size_t space = text.find_last_of(" \t");
    const size_t sign = text.rfind('@');
    const size_t slash = text.find('/', space);
    if (slash == std::string_view::npos || sign > space) return false;
    const auto floating = seat_count(text.substr(space + 1, slash - space - 1));
    const auto reserved = seat_count(text.substr(slash + 1));
    if (!floating || !reserved) return false;
    const auto product = products_.find(name);
    if (product == products_.end()) return true;
    product->second.listed += *floating + *reserved;
    product->second.listed_as_reserved += *reserved;
    product->second.pool.lines.push_back({SeatUse::checked_out, report_text(text.substr(0, sign)),
                                          report_text(text.substr(sign + 1, space - sign - 1)), *floating + *reserved});
    return true;
  }

  void end_server() {
    for (auto& [name, product] : std::exchange(products_, {})) {
      if (is_repeat_) return;
      FeaturePool& pool = report_.pools.emplace_back(std::move(product.pool));
      pool.feature = report_text(name);
      if (product.reserved == 0) continue;
      // The report does not say for whom seats are reserved, and counts them as in use only once they are taken.
      const int64_t untaken = std::max<int64_t>(product.reserved - product.listed_as_reserved, 0);
      pool.in_use = std::max(pool.in_use, product.listed) + untaken;
      if (untaken > 0) pool.lines.push_back({.use = SeatUse::reserved, .seats = untaken});
    }
  }

  ServerReport report_;
  std::map<std::string_view, Product> products_;
  std::string_view product_;  // whose figures come next
  std::set<std::string_view> headings_;
  bool is_repeat_ = false;
};

}  // namespace

ServerReport read_rlmstat(std::string_view text) {
  RlmstatReader reader;
  const std::vector<std::string_view> lines = split_exact(text, '\n');
  for (const std::string_view& line : lines) reader.read(trim(line), &line != &lines.back());
  return std::move(reader).finish();
}

}  // namespace allot::negotiator
