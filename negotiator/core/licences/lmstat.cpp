// Reads FlexLM's report. For each server it has the state of the daemons, then a heading for each feature with the
// feature's checkouts beneath it.
#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "negotiator/core/licences/server_report.h"
#include "schema/base/text.h"

namespace allot::negotiator {
namespace {

bool lmstat_says_down(std::string_view line) {
  constexpr std::array kSigns = {"cannot connect to license server",
                                 "cannot read data from license server",
                                 "cannot write data to license server",
                                 "no socket connection to license server",
                                 "lmgrd is not running",
                                 " is down",
                                 "license server down",
                                 ": down"};
  const std::string lower = to_lower(line);
  return std::any_of(kSigns.begin(), kSigns.end(), [&](const char* sign) { return mentions(lower, sign); });
}

// The last number that stands before `words`: the 3 of "Total of 3 floating licenses in use".
std::optional<int64_t> count_before(std::string_view text, std::string_view words) {
  const size_t end = text.find(words);
  if (end == std::string_view::npos) return std::nullopt;
  text = text.substr(0, end);
  const size_t digit = text.find_last_of("0123456789");
  if (digit == std::string_view::npos) return std::nullopt;
  const size_t start = text.find_last_of(" \t(;", digit) + 1;
  return seat_count(text.substr(start, text.find_first_of(" \t", digit) - start));
}

std::string_view take_lmstat_word(std::string_view& text) {
  const size_t closing = text.starts_with('"') ? text.find('"', 1) : std::string_view::npos;
  const std::string_view word =
      text.substr(0, closing != std::string_view::npos ? closing + 1 : text.find_first_of(" \t"));
  text = trim(text.substr(word.size()));
  return word;
}

// "erin desk1 /dev/tty (v2.0) (lic/27000 101), start Tue 3/2 9:00, 2 licenses", or "... 101) queued for 1 license".
// Whoever checks out chooses the text before the handle, so the figures are taken only from what follows it.
std::optional<SeatLine> lmstat_checkout(std::string_view line) {
  const size_t started = line.rfind(", start ");
  const size_t queued = line.rfind(" queued for ");
  const bool is_queued = queued != std::string_view::npos && (started == std::string_view::npos || queued > started);
  const size_t mark = is_queued ? queued : started;
  if (mark == std::string_view::npos) return std::nullopt;
  std::string_view names = line.substr(0, mark);
  const std::string_view tail = line.substr(mark);
  return SeatLine{.use = is_queued ? SeatUse::queued : SeatUse::checked_out,
                  .user = report_text(take_lmstat_word(names)),
                  .host = report_text(take_lmstat_word(names)),
                  .seats = count_before(tail, " license").value_or(1)};
}

// "4 RESERVATIONs for HOST n1 (lic/27000)".
std::optional<SeatLine> lmstat_reservation(std::string_view line) {
  const std::optional<int64_t> seats = seat_count(take_lmstat_word(line));
  if (!seats || !istarts_with(take_lmstat_word(line), "RESERVATION") || take_lmstat_word(line) != "for")
    return std::nullopt;
  const std::string kind = report_text(take_lmstat_word(line));
  const std::string name = report_text(take_lmstat_word(line));
  if (kind == "HOST") return SeatLine{SeatUse::reserved, "", name, *seats};
  return SeatLine{SeatUse::reserved, kind + " " + name, "", *seats};
}

// `figures` is "(Total of 10 licenses issued;  Total of 3 licenses in use)", or what stands in its place.
FeaturePool lmstat_pool(std::string_view feature, std::string_view figures) {
  FeaturePool pool{.feature = report_text(feature)};
  const auto issued = count_before(figures, "issued");
  const auto in_use = issued ? count_before(figures.substr(figures.find("issued")), "in use") : std::nullopt;
  const std::string lower = to_lower(figures);
  if (in_use) {
    pool.state = FeaturePool::State::counted;
    pool.issued = *issued;
    pool.in_use = *in_use;
  } else if (mentions(lower, "uncounted")) {
    pool.state = FeaturePool::State::uncounted;
  } else {
    if (mentions(lower, "error") || mentions(lower, "cannot")) pool.state = FeaturePool::State::unserved;
    pool.words = report_text(figures);
  }
  return pool;
}

class LmstatReader {
 public:
  void read(std::string_view line) {
    constexpr std::string_view kServer = "License server status:";
    if (std::optional<SeatLine> seats = seat_line(line)) {
      if (!server_.pools.empty()) server_.pools.back().pool.lines.push_back(*std::move(seats));
    } else if (line.starts_with(kServer) || line.starts_with("Flexible License Manager status")) {
      end_server();
      if (line.starts_with(kServer)) server_.address = trim(line.substr(kServer.size()));
    } else if (!read_about_feature(line)) {
      read_status(line);
    }
  }

  ServerReport finish() && {
    end_server();
    return std::move(report_);
  }

 private:
  struct VendorPool {
    FeaturePool pool;
    std::string_view vendor;  // given only where seats are in use
  };

  // One server, or three that stand in for each other.
  struct Server {
    std::string_view address;
    bool up = false;
    bool vendor_up = false;
    bool lists_vendors = false;
    std::string down;
    std::map<std::string_view, std::string> vendors_down;
    std::vector<VendorPool> pools;
    std::set<std::string_view> totalled;  // the features whose heading has summed their pools
  };

  static std::optional<SeatLine> seat_line(std::string_view line) {
    std::optional<SeatLine> checkout = lmstat_checkout(line);
    return checkout ? checkout : lmstat_reservation(line);
  }

  bool read_about_feature(std::string_view line) {
    constexpr std::string_view kHeading = "Users of ";
    constexpr std::string_view kOnePool = "Feature \"";
    constexpr std::string_view kVendor = " vendor: ";
    if (line.starts_with("vendor_string") || line.starts_with("Users of features served by")) return true;
    if (line.starts_with(kHeading)) {
      line.remove_prefix(kHeading.size());
      const std::string_view feature = line.substr(0, line.find(':'));
      server_.totalled.insert(feature);
      server_.pools.push_back({lmstat_pool(feature, line.substr(std::min(feature.size() + 1, line.size())))});
      return true;
    }
    if (line.starts_with(kOnePool)) {
      line.remove_prefix(kOnePool.size());
      const std::string_view feature = line.substr(0, line.find('"'));
      in_own_pool_ = !server_.totalled.contains(feature);
      if (in_own_pool_) server_.pools.push_back({lmstat_pool(feature, line.substr(feature.size()))});
      return true;
    }
    if (server_.pools.empty()) return false;
    VendorPool& last = server_.pools.back();
    // The figures of one pool may have a line of their own, and leave its reserved seats to the next.
    if (in_own_pool_ && last.pool.state == FeaturePool::State::unreadable && mentions(line, "issued")) {
      last.pool = lmstat_pool(last.pool.feature, line);
    } else if (const auto reserved = count_before(line, " reserved"); reserved && mentions(line, "Total of")) {
      if (std::exchange(in_own_pool_, false)) last.pool.in_use += *reserved;
    } else if (const size_t at = line.find(kVendor); at != std::string_view::npos && line.starts_with('"')) {
      line.remove_prefix(at + kVendor.size());
      last.vendor = trim(line.substr(0, line.find(',')));
    } else {
      return false;
    }
    return true;
  }

  void read_status(std::string_view line) {
    if (line.starts_with("Vendor daemon status")) {
      server_.lists_vendors = true;
    } else if (mentions(line, "license server UP")) {
      server_.up = true;
    } else if (mentions(line, ": UP")) {
      server_.vendor_up = true;
    } else if (!lmstat_says_down(line)) {
      return;
    } else if (server_.lists_vendors || mentions(line, "vendor daemon")) {
      server_.vendors_down.emplace(line.substr(0, line.find(':')), report_text(line));
    } else if (server_.down.empty()) {
      server_.down = report_text(line);
    }
  }

  void end_server() {
    Server server = std::exchange(server_, {});
    in_own_pool_ = false;
    if (server.up) server.down.clear();
    const std::string a_vendor_down = server.vendors_down.empty() ? "" : server.vendors_down.begin()->second;
    if (!server.vendor_up && server.down.empty()) server.down = a_vendor_down;
    if (report_.down.empty()) report_.down = server.down.empty() ? a_vendor_down : server.down;
    if (!server.down.empty()) return;
    const size_t number = ++servers_read_;
    for (auto& [pool, vendor] : server.pools) {
      const bool is_repeat = !server.address.empty() &&
                             first_told_by_.try_emplace({server.address, pool.feature}, number).first->second != number;
      if (!is_repeat && !server.vendors_down.contains(vendor)) report_.pools.push_back(std::move(pool));
    }
  }

  ServerReport report_;
  Server server_;
  bool in_own_pool_ = false;  // the last pool came from a line `Feature "NAME"`
  size_t servers_read_ = 0;
  // A server that is twice in the licence path is reported twice.
  std::map<std::pair<std::string_view, std::string>, size_t> first_told_by_;
};

}  // namespace

ServerReport read_lmstat(std::string_view text) {
  LmstatReader reader;
  for (const std::string_view line : split_exact(text, '\n')) reader.read(trim(line));
  return std::move(reader).finish();
}

}  // namespace allot::negotiator
