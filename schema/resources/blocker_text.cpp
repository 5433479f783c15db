#include "schema/resources/blocker_text.h"

#include <array>

#include <fmt/format.h>

#include "schema/resources/amount.h"

namespace allot {
namespace {

struct CountedNoun {
  std::string_view resource;
  std::string_view one;
  std::string_view many;
};

constexpr std::array kCountedNouns{
    CountedNoun{"cpu", "CPU", "CPUs"},
    CountedNoun{"gres/gpu", "GPU", "GPUs"},
    CountedNoun{"jobs", "job", "jobs"},
    CountedNoun{"node", "machine", "machines"},
    CountedNoun{"billing", "billing unit", "billing units"},
};

std::string size_in_words(double kibibytes) {
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB", "PiB"};
  size_t unit = 0;
  for (; kibibytes >= 1024 && unit + 1 < kUnits.size(); ++unit) kibibytes /= 1024;
  return fmt::format("{:.4g} {}", kibibytes, kUnits.at(unit));
}

std::string time_in_words(int64_t seconds) {
  const int64_t hours = seconds / 3600;
  if (hours < 24) return fmt::format("{}:{:02}:{:02}", hours, seconds / 60 % 60, seconds % 60);
  return fmt::format("{}-{:02}:{:02}:{:02}", hours / 24, hours % 24, seconds / 60 % 60, seconds % 60);
}

// The amount without its noun, where the sentence has given that already.
std::string bare_amount(std::string_view resource, Amount amount) {
  if (resource == "mem" || resource.starts_with(kBurstBufferPrefix)) return size_in_words(amount.real() * 1024);
  if (resource == "disk") return size_in_words(amount.real());
  if (resource == "seconds") return time_in_words(amount.floor());
  return to_string(amount);
}

std::string figures_in_words(const Blocker& blocker) {
  const std::string wanted =
      blocker.kind == BlockKind::token ? to_string(blocker.wanted) : describe_amount(blocker.resource, blocker.wanted);
  const std::string maximum = bare_amount(blocker.resource, *blocker.maximum);
  if (blocker.wanted > *blocker.maximum) return fmt::format("needs {}, and the maximum is {}", wanted, maximum);
  return fmt::format("needs {}, with {} of {} in use", wanted, bare_amount(blocker.resource, blocker.used), maximum);
}

}  // namespace

std::string describe_amount(std::string_view resource, Amount amount) {
  std::string figure = bare_amount(resource, amount);
  if (resource == "mem") return figure + " of memory";
  if (resource == "disk") return figure + " of disk";
  if (resource.starts_with(kBurstBufferPrefix)) return figure + " of burst buffer";
  if (resource == "seconds" || resource.empty()) return figure;
  if (const size_t colon = resource.find(':'); colon != std::string_view::npos) {
    figure += fmt::format(" {}", resource.substr(colon + 1));
    resource = resource.substr(0, colon);
  }
  for (const CountedNoun& noun : kCountedNouns) {
    if (noun.resource == resource)
      return fmt::format("{} {}", figure, amount == Amount::whole(1) ? noun.one : noun.many);
  }
  return fmt::format("{} {}", figure, resource.substr(resource.find('/') + 1));
}

std::string describe(const Blocker& blocker) {
  const bool is_limit = blocker.kind == BlockKind::rule || blocker.kind == BlockKind::token;
  if (!is_limit && !blocker.detail.empty()) return blocker.detail;
  if (blocker.limit.empty()) return blocker.detail.empty() ? blocker.reason : blocker.detail;
  const std::string name =
      blocker.key.empty() ? "limit " + blocker.limit : fmt::format("limit {} for {}", blocker.limit, blocker.key);
  if (!blocker.detail.empty()) return fmt::format("{}: {}", name, blocker.detail);
  return blocker.maximum ? fmt::format("{}: {}", name, figures_in_words(blocker)) : name;
}

std::string rejection_reason(const Blocker& blocker) {
  return blocker.kind == BlockKind::token ? "concurrency limit reached" : describe(blocker);
}

Blocker pool_blocker(std::string why) {
  return {.kind = BlockKind::pool,
          .reason = "WaitingForScheduling",
          .slurm_reason = "WaitingForScheduling",
          .detail = std::move(why)};
}

}  // namespace allot
