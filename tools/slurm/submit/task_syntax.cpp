#include "tools/slurm/submit/task_syntax.h"

#include <charconv>

#include "schema/base/text.h"

namespace allot::tools::slurm {
namespace {

// Of a CPU or a GPU, and of the tasks on one machine.
constexpr int kBindingNumberLimit = 4096;

constexpr std::pair<std::string_view, BindTo> kCpuBindings[] = {
    {"no", BindTo::nothing},      {"none", BindTo::nothing},     {"rank", BindTo::threads},
    {"thread", BindTo::threads},  {"threads", BindTo::threads},  {"core", BindTo::cores},
    {"cores", BindTo::cores},     {"socket", BindTo::sockets},   {"sockets", BindTo::sockets},
    {"ldom", BindTo::numa_nodes}, {"ldoms", BindTo::numa_nodes}, {"rank_ldom", BindTo::numa_nodes},
};

Result<int> binding_number(std::string_view text, int least) {
  const bool hexadecimal = text.starts_with("0x");
  const std::string_view digits = text.substr(hexadecimal ? 2 : 0);
  int number = -1;
  const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), number, hexadecimal ? 16 : 10).ptr;
  if (end != digits.data() + digits.size() || number < least || number >= kBindingNumberLimit)
    return fail("'{}' is not a number from {} to {}", printable(text), least, kBindingNumberLimit - 1);
  return number;
}

Result<NumberSet> bits_of_mask(std::string_view text) {
  const std::string_view digits = text.substr(text.starts_with("0x") ? 2 : 0);
  NumberSet bits;
  const bool sound = digits.find_first_not_of("0123456789abcdef") == std::string_view::npos &&
                     digits.size() * 4 <= kBindingNumberLimit;
  for (int bit = 0; sound && bit < std::ssize(digits) * 4; ++bit) {
    const size_t digit = std::string_view("0123456789abcdef").find(digits[digits.size() - 1 - bit / 4]);
    if ((digit >> bit % 4 & 1U) != 0) bits.numbers.push_back(bit);
  }
  if (bits.numbers.empty()) return fail("'{}' is not a hexadecimal mask with a bit set, such as 0x3", printable(text));
  return bits;
}

// "3", or "3*2" for two tasks in a row.
Status add_listed(Binding& binding, std::string_view item, bool is_mask) {
  const size_t star = item.find('*');
  ALLOT_ASSIGN(const int times,
               star == std::string_view::npos ? Result<int>(1) : binding_number(item.substr(star + 1), 1));
  NumberSet set;
  if (is_mask) {
    ALLOT_ASSIGN(set, bits_of_mask(item.substr(0, star)));
  } else {
    ALLOT_ASSIGN(set.numbers.emplace_back(), binding_number(item.substr(0, star), 0));
  }
  if (std::ssize(binding.listed) + times > kBindingNumberLimit)
    return fail("it lists more than {} tasks", kBindingNumberLimit);
  binding.to = BindTo::listed;
  binding.listed.insert(binding.listed.end(), times, set);
  return {};
}

// Reads what the two options have alike: verbose, quiet, and a list after map_UNIT: or mask_UNIT:. Returns the one
// other word, if there is one.
Result<std::string> read_binding_words(Binding& binding, std::string_view text, const std::string& unit) {
  std::string kind;
  for (const std::string& word : split_list(to_lower(text), ",")) {
    if (word == "v" || word == "verbose" || word == "q" || word == "quiet") {
      binding.verbose = word.starts_with('v');
      continue;
    }
    const bool first = kind.empty();
    const size_t colon = first ? word.find_first_of(":=") : std::string::npos;
    if (first) kind = word.substr(0, colon);
    if (kind == "map_" + unit || kind == "mask_" + unit) {
      if (first && colon == std::string::npos) return fail("{0} needs a list, as in {0}:1,2", kind);
      ALLOT_TRY(add_listed(binding, first ? word.substr(colon + 1) : word, kind.starts_with("mask")));
    } else if (first) {
      kind = word;
    } else {
      return fail("'{}' and '{}' cannot both be given", printable(kind), printable(word));
    }
  }
  return binding.listed.empty() ? kind : "";
}

}  // namespace

Result<Binding> parse_cpu_binding(std::string_view text) {
  Binding binding;
  ALLOT_ASSIGN(const std::string word, read_binding_words(binding, text, "cpu"));
  if (word.empty()) return binding;
  for (const auto& [name, to] : kCpuBindings) {
    if (name == word) return Binding{.to = to, .verbose = binding.verbose};
  }
  return fail("'{}' is not cores, threads, sockets, ldoms, rank, map_cpu:LIST, mask_cpu:LIST or none", printable(word));
}

Result<PartlyMet<Binding>> parse_gpu_binding(std::string_view text) {
  Binding binding;
  ALLOT_ASSIGN(const std::string word, read_binding_words(binding, text, "gpu"));
  const std::string kind = word.substr(0, word.find(':'));
  if (word == "none") {
    binding.count = 1;
  } else if ((kind == "single" || kind == "per_task") && kind != word) {
    binding.to = kind == "single" ? BindTo::shared_gpu : BindTo::own_gpus;
    ALLOT_ASSIGN(binding.count, binding_number(word.substr(kind.size() + 1), 1));
  } else if (!word.empty() && word != "closest") {
    return fail("'{}' is not single:N, per_task:N, map_gpu:LIST, mask_gpu:LIST, closest or none", printable(word));
  }
  return PartlyMet<Binding>{std::move(binding), word == "closest" ? word : ""};
}

Result<PartlyMet<int32_t>> parse_distribution(std::string_view text) {
  PartlyMet<int32_t> read;
  const std::string lower = to_lower(trim(text));
  const std::string first = lower.substr(0, lower.find_first_of(":,"));
  std::vector<std::string> unmet;
  if (first == "cyclic") {
    read.value = 1;
  } else if (first.starts_with("plane=")) {
    ALLOT_ASSIGN(read.value, binding_number(first.substr(first.find('=') + 1), 1));
  } else if (first == "arbitrary" || first == "pack") {
    unmet.push_back(first);
  } else if (first != "block" && first != "*" && first != "nopack") {
    return fail("'{}' is not block, cyclic or plane=N", printable(first));
  }
  // Within a machine, tasks always take the job's CPUs in order.
  for (const std::string& word : split_list(lower.substr(first.size()), ":,")) {
    if (word == "cyclic" || word == "fcyclic" || word == "pack") {
      unmet.push_back(word == "pack" ? word : ":" + word);
    } else if (word != "block" && word != "*" && word != "nopack") {
      return fail("'{}' is not block, cyclic, fcyclic, pack or nopack", printable(word));
    }
  }
  read.unmet = join(unmet, " ");
  return read;
}

}  // namespace allot::tools::slurm
