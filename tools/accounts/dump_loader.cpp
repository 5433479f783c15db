// Turns the lines of a dump into edits of the store.
#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "config/accounts/tree.h"
#include "config/accounts/words.h"
#include "tools/accounts/dump.h"
#include "tools/accounts/script.h"

namespace allot::tools {
namespace {

using DumpWords = std::vector<std::string>;

// Takes a field's words out, and gives the last.
std::optional<config::Word> take_dump_word(DumpWords& words, std::string_view spellings) {
  std::optional<config::Word> taken;
  std::erase_if(words, [&](const std::string& text) {
    const Result<config::Word> word = config::parse_word(text);
    const bool wanted = word && config::is_spelling(spellings, word->field);
    if (wanted) taken = *word;
    return wanted;
  });
  return taken;
}

class DumpLoader {
 public:
  DumpLoader(const Policy& policy, std::string cluster, std::vector<std::string>& warnings)
      : settings_(policy.settings), store_(policy.accounts), cluster_(std::move(cluster)), warnings_(warnings) {
    for (const Association* at : config::all_associations(store_)) {
      known_.emplace(to_lower(at->account), at->user, at->partition);
      if (at->user.empty() && at->qos) qos_lists_[to_lower(at->account)] = at->qos->names;
      if (at->user.empty()) parents_[to_lower(at->account)] = to_lower(store_.accounts.at(at->account).parent);
    }
    for (const auto& [name, qos] : store_.qos) known_qos_.insert(to_lower(name));
  }

  Status read(const DumpLine& line) {
    switch (line.title) {
      case DumpLine::Title::cluster:
        return read_cluster(line);
      case DumpLine::Title::parent:
        parent_ = to_lower(line.name);
        if (!parents_.contains(parent_)) return fail("account {} must come before this line", line.name);
        return {};
      case DumpLine::Title::account:
        return read_account(line);
      case DumpLine::Title::user:
        return read_user(line);
      case DumpLine::Title::qos:
        return read_qos(line);
    }
    return {};
  }

  std::vector<AccountEdit> finish() {
    for (auto& [name, user] : users_) {
      if (user.default_account && !is_member(name, to_lower(user.default_account->value))) {
        warnings_.push_back(fmt::format("{}: user {} is not in their default account, {}, so another is the default",
                                        user.line->place, name, user.default_account->value));
        user.default_account.reset();
      }
      DumpWords words;
      if (user.default_account) words.push_back("DefaultAccount=" + user.default_account->value);
      if (user.level) words.push_back("AdminLevel=" + user.level->value);
      put(*user.line, false, Entity::user, {}, words);
      if (user.coordinates && !user.coordinates->value.empty())
        put(*user.line, true, Entity::coordinator, {"Account=" + user.coordinates->value}, {});
    }
    for (const auto& [line, word] : preempt_lists_) put(*line, false, Entity::qos, {}, {word});
    return std::move(edits_);
  }

 private:
  // What a dump repeats on each of a user's lines. It may name accounts that come later.
  struct UserFacts {
    const DumpLine* line = nullptr;
    std::optional<config::Word> default_account;
    std::optional<config::Word> level;
    std::optional<config::Word> coordinates;
  };

  void put(const DumpLine& line, bool is_new, Entity entity, DumpWords where, DumpWords words) {
    if (is_new) words.insert(words.begin(), where.begin(), where.end());
    if (is_new) where.clear();
    if (!is_new && words.empty()) return;
    edits_.push_back({is_new ? EditVerb::add : EditVerb::modify,
                      entity,
                      Dialect::slurm,
                      {line.name},
                      std::move(where),
                      std::move(words),
                      line.place});
  }

  bool is_member(const std::string& user, const std::string& account) const {
    const auto next = known_.lower_bound({account, user, ""});
    return next != known_.end() && std::get<0>(*next) == account && std::get<1>(*next) == user;
  }

  DumpWords qos_of(std::string account) const {
    // The bound ends a loop of parents, which the edit will refuse.
    for (size_t steps = 0; steps < parents_.size() && parents_.contains(account); ++steps) {
      if (const auto own = qos_lists_.find(account); own != qos_lists_.end()) return own->second;
      account = parents_.at(account);
    }
    return {std::string(config::kNormalQos)};
  }

  // Slurm keeps `+long,-short` as a change to the parent's list. This writes the list out, and gives it.
  Result<std::optional<DumpWords>> settle_qos(DumpWords& words, const std::string& parent) const {
    const std::optional<config::Word> word = take_dump_word(words, "Qos|QosLevel");
    if (!word || word->value.empty()) return std::optional<DumpWords>();
    const DumpWords items = split_list(word->value);
    const auto is_signed = [](const std::string& item) { return item[0] == '+' || item[0] == '-'; };
    const bool changes = word->operation != config::Operation::assign || std::ranges::all_of(items, is_signed);
    DumpWords list = changes ? qos_of(parent) : DumpWords{};
    for (const std::string& item : items) {
      const std::string name = item.substr(is_signed(item) ? 1 : 0);
      if (!known_qos_.contains(to_lower(name)))
        return fail("there is no QoS '{}'. A dump leaves out the QoS, so add them first", name);
      std::erase_if(list, [&](const std::string& listed) { return iequals(listed, name); });
      if (is_signed(item) ? item[0] == '+' : word->operation != config::Operation::remove) list.push_back(name);
    }
    if (!list.empty()) words.push_back("Qos=" + join(list));
    return std::optional(list);
  }

  Status read_cluster(const DumpLine& line) {
    if (!iequals(cluster_.empty() ? line.name : cluster_, settings_.cluster_name))
      return fail(
          "this is for the cluster {}, and the pool is {}; to load it here, use `sacctmgr load FILE cluster={}`",
          cluster_.empty() ? line.name : cluster_, settings_.cluster_name, settings_.cluster_name);
    parent_ = config::kRootAccount;
    DumpWords words = line.words;
    ALLOT_ASSIGN(const auto list, settle_qos(words, parent_));
    if (list) qos_lists_[parent_] = *list;
    put({.name = settings_.cluster_name, .place = line.place}, false, Entity::cluster, {}, words);
    return {};
  }

  Status read_account(const DumpLine& line) {
    const std::string name = to_lower(line.name);
    DumpWords words = line.words;
    ALLOT_ASSIGN(const auto list, settle_qos(words, parent_));
    if (list) qos_lists_[name] = *list;
    if (name != config::kRootAccount) {
      parents_[name] = parent_;
      words.insert(words.begin(), "Parent=" + parent_);
    }
    put(line, known_.emplace(name, "", "").second, Entity::account, {}, words);
    return {};
  }

  Status read_user(const DumpLine& line) {
    DumpWords words = line.words;
    std::string partition = take_dump_word(words, "Partition").value_or(config::Word{}).value;
    if (!partition.empty()) {
      const auto is_it = [&](const PartitionSpec& spec) { return iequals(spec.name, partition); };
      const auto found = std::ranges::find_if(settings_.partitions, is_it);
      if (found == settings_.partitions.end()) {
        warnings_.push_back(fmt::format("{}: user {} is left out here, as the pool has no partition {}", line.place,
                                        line.name, partition));
        return {};
      }
      partition = found->name;
    }
    UserFacts& user = users_.try_emplace(line.name, UserFacts{&line}).first->second;
    if (auto word = take_dump_word(words, "DefaultAccount")) user.default_account = std::move(word);
    if (auto word = take_dump_word(words, "AdminLevel")) user.level = std::move(word);
    if (auto word = take_dump_word(words, "Coordinator")) user.coordinates = std::move(word);
    ALLOT_ASSIGN(const auto list, settle_qos(words, parent_));
    if (list.value_or(qos_of(parent_)).empty()) {
      warnings_.push_back(
          fmt::format("{}: user {} has no QoS, and is blocked in account {}", line.place, line.name, parent_));
      words.emplace_back("Blocked=yes");
    }
    const bool is_new = known_.emplace(parent_, line.name, partition).second;
    DumpWords where{"Account=" + parent_};
    if (!is_new || !partition.empty()) where.push_back("Partition=" + partition);
    put(line, is_new, Entity::user, where, words);
    return {};
  }

  Status read_qos(const DumpLine& line) {
    DumpWords words = line.words;
    if (const auto word = take_dump_word(words, "Preempt"))
      preempt_lists_.emplace_back(&line, "Preempt=" + word->value);
    put(line, known_qos_.insert(to_lower(line.name)).second, Entity::qos, {}, words);
    return {};
  }

  const Settings& settings_;
  const Accounts& store_;
  const std::string cluster_;
  std::vector<std::string>& warnings_;
  // Accounts and QoS are in lower case here. All of these are as the edits so far leave the store.
  std::string parent_{config::kRootAccount};
  std::set<std::tuple<std::string, std::string, std::string>> known_;  // account, user and partition
  std::set<std::string> known_qos_;
  std::map<std::string, std::string> parents_;
  std::map<std::string, DumpWords> qos_lists_;
  std::map<std::string, UserFacts> users_;
  std::vector<std::pair<const DumpLine*, std::string>> preempt_lists_;
  std::vector<AccountEdit> edits_;
};

}  // namespace

Result<EditAccounts> load_edits(const std::vector<DumpLine>& lines, const Policy& policy, const LoadOptions& options,
                                std::vector<std::string>& warnings) {
  Policy start = policy;
  if (options.clean) {
    start.accounts.accounts.clear();
    start.accounts.users.clear();
  }
  config::add_initial_accounts(start.accounts);
  // The store can only be replaced whole, so what a dump does not hold is written again.
  ALLOT_ASSIGN(EditAccounts request, options.clean ? parse_script(export_script(start), "the store") : EditAccounts{});
  DumpLoader loader(start, options.cluster, warnings);
  // The QoS come first, wherever they stand.
  for (const bool of_qos : {true, false}) {
    for (const DumpLine& line : lines) {
      if ((line.title == DumpLine::Title::qos) != of_qos) continue;
      if (const Status read = loader.read(line); !read) return located(line.place, read.error());
    }
  }
  for (AccountEdit& edit : loader.finish()) request.edits.push_back(std::move(edit));
  return request;
}

}  // namespace allot::tools
