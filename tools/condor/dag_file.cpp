#include "tools/condor/dag_file.h"

#include <algorithm>
#include <span>

#include "config/language/source.h"
#include "schema/base/text.h"

namespace allot::tools::condor {
namespace {

struct DagLine {
  std::string origin;
  std::string text;
  std::vector<std::string> words;
  std::optional<std::string> block;  // the lines between its { and the matching }
};

Result<int64_t> dag_number(const std::string& word, int64_t least) {
  const std::optional<int64_t> number = parse_integer(word);
  if (!number || *number < least)
    return fail("'{}' must be a whole number{}", printable(word),
                least >= 0 ? fmt::format(", at least {}", least) : "");
  return *number;
}

std::string_view after_words(std::string_view text, size_t count) {
  for (; count > 0; --count) text = trim(text.substr(std::min(text.find_first_of(" \t"), text.size())));
  return text;
}

// name="value" ..., where \" is a quote and \\ a backslash.
Result<std::vector<std::pair<std::string, std::string>>> parse_node_variables(std::string_view text) {
  std::vector<std::pair<std::string, std::string>> variables;
  while (!text.empty()) {
    const size_t equals = std::min(text.find('='), text.size() - 1);
    const std::string name(trim(text.substr(0, equals)));
    const std::string_view rest = trim(text.substr(equals + 1));
    if (name.empty() || name.find_first_of(" \t\"") != std::string::npos || !rest.starts_with('"')) {
      return fail("expected NAME=\"VALUE\" at '{}'", printable(text.substr(0, 40)));
    }
    std::string value;
    size_t i = 1;
    for (; i < rest.size() && rest[i] != '"'; ++i) {
      if (rest.substr(i).starts_with("\\\"") || rest.substr(i).starts_with("\\\\")) ++i;
      value += rest[i];
    }
    if (i == rest.size()) return fail("the value of {} has no closing quote", printable(name));
    variables.emplace_back(name, value);
    text = trim(rest.substr(i + 1));
  }
  return variables;
}

std::string path_within(const std::string& folder, const std::string& path) {
  return folder.empty() || path.starts_with('/') ? path : path.empty() ? folder : folder + "/" + path;
}

// The nodes that an edge to or from a splice stands for.
struct SpliceEnds {
  std::vector<size_t> first;
  std::vector<size_t> last;
};

class DagParser {
 public:
  // A splice's paths start from `folder`.
  explicit DagParser(std::string folder = "", size_t depth = 0) : folder_(std::move(folder)), depth_(depth) {}

  Result<Dag> parse(const std::string& name, std::string_view text) {
    ALLOT_TRY(collect_lines(name, text, 0));
    // Nodes come first, so that any line may name one that is declared below it.
    for (const Stage stage : {Stage::nodes, Stage::splices, Stage::rest}) {
      if (stage == Stage::splices) own_nodes_ = dag_.nodes.size();
      for (const DagLine& line : lines_) {
        if (const Status read = read_line(line, stage); !read) return located(line.origin, read.error());
      }
    }
    if (dag_.nodes.empty()) return fail("{}: there is no JOB line", name);
    for (DagNode& node : dag_.nodes) {
      if (const auto found = descriptions_.find(node.submit_file);
          found != descriptions_.end() && !node.submit_text && !node.is_workflow)
        node.submit_text = found->second;
      std::ranges::sort(node.parents);
      node.parents.erase(std::unique(node.parents.begin(), node.parents.end()), node.parents.end());
    }
    ALLOT_TRY(put_in_order());
    return std::move(dag_);
  }

 private:
  enum class Stage { nodes, splices, rest };

  struct Rule {
    std::string_view keyword;
    size_t fewest_words;  // the keyword included
    size_t most_words;
    std::string_view form;
    Status (DagParser::*read)(const DagLine&);
    Stage stage = Stage::rest;
  };

  Status collect_lines(const std::string& name, std::string_view text, size_t depth) {
    const std::vector<std::string_view> rows = split_exact(text, '\n');
    for (size_t i = 0; i < rows.size(); ++i) {
      DagLine line{fmt::format("{}:{}", name, i + 1), std::string(trim(rows[i]))};
      if (line.text.starts_with('#')) continue;
      while (line.text.ends_with('\\') && i + 1 < rows.size()) {
        line.text.back() = ' ';
        line.text += trim(rows[++i]);
      }
      line.words = split_list(line.text, " \t");
      if (line.words.empty()) continue;
      if (line.words.back() == "{") {
        line.block.emplace();
        while (++i < rows.size() && !trim(rows[i]).starts_with('}')) *line.block += fmt::format("{}\n", rows[i]);
        if (i == rows.size()) return fail("{}: this {{ is never closed", line.origin);
        for (std::string& word : split_list(trim(rows[i]).substr(1), " \t")) line.words.push_back(std::move(word));
      }
      if (iequals(line.words[0], "INCLUDE") && line.words.size() == 2) {
        if (depth == config::kDeepestInclude)
          return fail("{}: files include one another more than {} deep", line.origin, depth);
        const Result<std::string> included = config::read_source_file(path_within(folder_, line.words[1]));
        if (!included) return located(line.origin, included.error());
        ALLOT_TRY(collect_lines(line.words[1], *included, depth + 1));
      } else {
        lines_.push_back(std::move(line));
      }
    }
    return {};
  }

  Status read_line(const DagLine& line, Stage stage) {
    constexpr size_t kAny = SIZE_MAX;
    static constexpr Rule kRules[] = {
        {"JOB", 3, 7, "NAME FILE [DIR FOLDER] [NOOP] [DONE]", &DagParser::read_job, Stage::nodes},
        {"NODE", 3, 7, "NAME FILE [DIR FOLDER] [NOOP] [DONE]", &DagParser::read_job, Stage::nodes},
        {"SUBDAG", 4, 8, "EXTERNAL NAME FILE [DIR FOLDER] [NOOP] [DONE]", &DagParser::read_subdag, Stage::nodes},
        {"SPLICE", 3, 5, "NAME FILE [DIR FOLDER]", &DagParser::read_splice, Stage::splices},
        {"SUBMIT-DESCRIPTION", 3, 3, "NAME {", &DagParser::read_description},
        {"PARENT", 4, kAny, "NODE... CHILD NODE...", &DagParser::read_edges},
        {"VARS", 3, kAny, "NODE NAME=\"VALUE\"...", &DagParser::read_variables},
        {"RETRY", 3, 5, "NODE COUNT [UNLESS-EXIT CODE]", &DagParser::read_retry},
        {"SCRIPT", 4, kAny, "PRE|POST NODE PROGRAM [ARGUMENT...]", &DagParser::read_script},
        {"PRE_SKIP", 3, 3, "NODE CODE", &DagParser::read_property},
        {"PRIORITY", 3, 3, "NODE NUMBER", &DagParser::read_property},
        {"CATEGORY", 3, 3, "NODE NAME", &DagParser::read_property},
        {"DONE", 2, 2, "NODE", &DagParser::read_property},
        {"MAXJOBS", 3, 3, "CATEGORY COUNT", &DagParser::read_max_jobs},
        {"DOT", 1, kAny, "", &DagParser::warn_of_line},
        {"NODE_STATUS_FILE", 1, kAny, "", &DagParser::warn_of_line},
        {"JOBSTATE_LOG", 1, kAny, "", &DagParser::warn_of_line},
        {"CONFIG", 1, kAny, "", &DagParser::warn_of_line},
    };
    std::vector<std::string> keywords;
    for (const Rule& rule : kRules) {
      if (!iequals(rule.keyword, line.words[0])) continue;
      if (line.words.size() < rule.fewest_words || line.words.size() > rule.most_words)
        return fail("write {} {}", rule.keyword, rule.form);
      return rule.stage == stage ? (this->*rule.read)(line) : Status();
    }
    for (const Rule& rule : kRules) keywords.emplace_back(rule.keyword);
    const std::string word = to_upper(line.words[0]);
    if (contains({"FINAL", "ABORT-DAG-ON", "SERVICE", "PROVISIONER", "SAVE_POINT_FILE", "ENV", "SET_JOB_ATTR"}, word)) {
      return fail("{} is not offered", word);
    }
    return fail("'{}' is not a command of a DAG file{}", printable(line.words[0]), suggestion(word, keywords));
  }

  Result<size_t> index_of(const std::string& name) const {
    if (const auto found = dag_.by_name.find(name); found != dag_.by_name.end()) return found->second;
    if (splices_.contains(name)) return fail("{} is a splice, which only PARENT and CHILD can name", printable(name));
    std::vector<std::string> names;
    names.reserve(dag_.nodes.size());
    for (const DagNode& node : dag_.nodes) names.push_back(node.name);
    return fail("no JOB line declares the node '{}'{}", printable(name), suggestion(name, names));
  }

  Result<std::span<DagNode>> nodes_named(const std::string& name) {
    if (iequals(name, "ALL_NODES")) return std::span(dag_.nodes).first(own_nodes_);
    ALLOT_ASSIGN(const size_t index, index_of(name));
    return std::span(dag_.nodes).subspan(index, 1);
  }

  Status read_job(const DagLine& line) {
    const std::vector<std::string>& words = line.words;
    DagNode node{.name = words[1],
                 .origin = line.origin,
                 .submit_file = line.block ? "node " + words[1] : words[2],
                 .submit_text = line.block,
                 .folder = folder_};
    if (contains({"PARENT", "CHILD", "ALL_NODES"}, to_upper(node.name)))
      return fail("a node cannot be called {}", node.name);
    for (size_t i = 3; i < words.size(); ++i) {
      if (iequals(words[i], "DIR") && i + 1 < words.size()) {
        node.folder = path_within(folder_, words[++i]);
      } else if (iequals(words[i], "NOOP") || iequals(words[i], "DONE")) {
        (iequals(words[i], "NOOP") ? node.noop : node.done) = true;
      } else {
        return fail("expected DIR FOLDER, NOOP or DONE, not '{}'", printable(words[i]));
      }
    }
    return add_node(std::move(node));
  }

  Status add_node(DagNode node) {
    if (dag_.nodes.size() == kMostDagNodes) return fail("a workflow may have at most {} nodes", kMostDagNodes);
    const auto [place, is_new] = dag_.by_name.emplace(node.name, dag_.nodes.size());
    if (!is_new)
      return fail("the node {} is declared already, at {}", printable(node.name), dag_.nodes[place->second].origin);
    dag_.nodes.push_back(std::move(node));
    return {};
  }

  Status read_subdag(const DagLine& line) {
    if (!iequals(line.words[1], "EXTERNAL") || line.block) return fail("write SUBDAG EXTERNAL NAME FILE");
    ALLOT_TRY(read_job({line.origin, line.text, {line.words.begin() + 1, line.words.end()}}));
    dag_.nodes.back().is_workflow = true;
    return {};
  }

  Status read_splice(const DagLine& line) {
    const std::vector<std::string>& words = line.words;
    const std::string& name = words[1];
    if (words.size() > 3 && (words.size() < 5 || !iequals(words[3], "DIR")))
      return fail("only DIR FOLDER may follow the file");
    if (dag_.by_name.contains(name) || splices_.contains(name)) return fail("the name {} is taken", printable(name));
    const std::string folder = path_within(folder_, words.size() == 5 ? words[4] : "");
    const std::string path = path_within(folder, words[2]);
    if (depth_ == config::kDeepestInclude)
      return fail("splices go more than {} deep; does {} splice itself?", depth_, path);
    ALLOT_ASSIGN(const std::string text, config::read_source_file(path));
    ALLOT_ASSIGN(Dag inner, DagParser(folder, depth_ + 1).parse(path, text));
    return add_splice(name, std::move(inner));
  }

  // A category is the splice's own, unless its name begins with +.
  Status add_splice(const std::string& name, Dag inner) {
    const auto scoped = [&](const std::string& own) { return own.starts_with('+') ? own : name + "+" + own; };
    const size_t offset = dag_.nodes.size();
    SpliceEnds& ends = splices_[name];
    std::vector<bool> has_child(inner.nodes.size());
    for (DagNode& node : inner.nodes) {
      if (node.parents.empty()) ends.first.push_back(dag_.nodes.size());
      for (size_t& parent : node.parents) has_child[std::exchange(parent, parent + offset)] = true;
      ALLOT_TRY(count_edges(node.parents.size()));
      node.name = name + "+" + node.name;
      if (!node.category.empty()) node.category = scoped(node.category);
      ALLOT_TRY(add_node(std::move(node)));
    }
    for (size_t i = 0; i < has_child.size(); ++i) {
      if (!has_child[i]) ends.last.push_back(offset + i);
    }
    for (const auto& [category, most] : inner.max_jobs) dag_.max_jobs[scoped(category)] = most;
    dag_.warnings.insert(dag_.warnings.end(), inner.warnings.begin(), inner.warnings.end());
    return {};
  }

  Status count_edges(size_t more) {
    edges_ += more;
    if (edges_ <= kMostDagEdges) return {};
    return fail("a workflow may have at most {} edges; join big groups through a NOOP node", kMostDagEdges);
  }

  Result<std::vector<size_t>> nodes_at_edge(std::span<const std::string> names,
                                            std::vector<size_t> SpliceEnds::*end) const {
    std::vector<size_t> nodes;
    for (const std::string& name : names) {
      if (const auto splice = splices_.find(name); splice != splices_.end()) {
        nodes.insert(nodes.end(), (splice->second.*end).begin(), (splice->second.*end).end());
      } else {
        ALLOT_ASSIGN(nodes.emplace_back(), index_of(name));
      }
    }
    return nodes;
  }

  Status read_description(const DagLine& line) {
    if (!line.block) return fail("end the line with {{, and the description with }} on a line of its own");
    descriptions_[line.words[1]] = *line.block;
    return {};
  }

  Status read_edges(const DagLine& line) {
    const auto split = std::ranges::find_if(line.words, [](const std::string& word) { return iequals(word, "CHILD"); });
    if (split == line.words.begin() + 1 || line.words.end() - split < 2)
      return fail("write PARENT NODE... CHILD NODE...");
    ALLOT_ASSIGN(const std::vector<size_t> parents, nodes_at_edge({line.words.begin() + 1, split}, &SpliceEnds::last));
    ALLOT_ASSIGN(const std::vector<size_t> children, nodes_at_edge({split + 1, line.words.end()}, &SpliceEnds::first));
    ALLOT_TRY(count_edges(parents.size() * children.size()));
    for (const size_t child : children)
      dag_.nodes[child].parents.insert(dag_.nodes[child].parents.end(), parents.begin(), parents.end());
    return {};
  }

  Status read_variables(const DagLine& line) {
    const bool appends = iequals(line.words[2], "APPEND");
    ALLOT_ASSIGN(const std::span<DagNode> nodes, nodes_named(line.words[1]));
    ALLOT_ASSIGN(const auto variables,
                 parse_node_variables(after_words(line.text, appends || iequals(line.words[2], "PREPEND") ? 3 : 2)));
    for (DagNode& node : nodes) {
      for (const auto& [name, value] : variables) {
        if (appends) node.appended.push_back(name + "=" + value);
        if (!appends) node.variables.emplace_back(name, value);
      }
    }
    return {};
  }

  Status read_retry(const DagLine& line) {
    const std::vector<std::string>& words = line.words;
    if (words.size() > 3 && (words.size() < 5 || !iequals(words[3], "UNLESS-EXIT")))
      return fail("only UNLESS-EXIT CODE may follow the count");
    ALLOT_ASSIGN(const std::span<DagNode> nodes, nodes_named(words[1]));
    for (DagNode& node : nodes) {
      ALLOT_ASSIGN(node.retries, dag_number(words[2], 0));
      if (words.size() == 3) continue;
      ALLOT_ASSIGN(node.unless_exit, dag_number(words[4], INT32_MIN));
    }
    return {};
  }

  Status read_script(const DagLine& line) {
    const std::string kind = to_upper(line.words[1]);
    if (kind != "PRE" && kind != "POST")
      return fail("SCRIPT {} is not offered; there are SCRIPT PRE and SCRIPT POST", printable(kind));
    ALLOT_ASSIGN(const std::span<DagNode> nodes, nodes_named(line.words[2]));
    for (DagNode& node : nodes)
      (kind == "PRE" ? node.pre_script : node.post_script).assign(line.words.begin() + 3, line.words.end());
    return {};
  }

  Status read_property(const DagLine& line) {
    const std::string keyword = to_upper(line.words[0]);
    ALLOT_ASSIGN(const std::span<DagNode> nodes, nodes_named(line.words[1]));
    for (DagNode& node : nodes) {
      if (keyword == "DONE") {
        node.done = true;
      } else if (keyword == "CATEGORY") {
        node.category = line.words[2];
      } else {
        ALLOT_ASSIGN((keyword == "PRIORITY" ? node.priority : node.pre_skip),
                     dag_number(line.words[2], keyword == "PRIORITY" ? INT32_MIN : 1));
      }
    }
    return {};
  }

  Status read_max_jobs(const DagLine& line) {
    ALLOT_ASSIGN(dag_.max_jobs[line.words[1]], dag_number(line.words[2], 1));
    const auto names_it = [&](const DagLine& other) {
      return iequals(other.words[0], "CATEGORY") && other.words.back() == line.words[1];
    };
    if (splices_.empty() && !line.words[1].starts_with('+') && std::ranges::none_of(lines_, names_it)) {
      dag_.warnings.push_back(fmt::format("{}: MAXJOBS has no effect: no node is in the category {}", line.origin,
                                          printable(line.words[1])));
    }
    return {};
  }

  Status warn_of_line(const DagLine& line) {
    dag_.warnings.push_back(fmt::format("{}: {} has no effect", line.origin, to_upper(line.words[0])));
    return {};
  }

  // Depth first through the parents, with a stack of its own, as a chain may be as long as the workflow.
  Status put_in_order() {
    enum class Mark { unseen, on_path, placed };
    std::vector<Mark> marks(dag_.nodes.size());
    std::vector<std::pair<size_t, size_t>> path;  // a node, and how many of its parents are seen to
    for (size_t start = 0; start < dag_.nodes.size(); ++start) {
      if (marks[start] == Mark::unseen) path.emplace_back(start, 0);
      while (!path.empty()) {
        const size_t index = path.back().first;
        marks[index] = Mark::on_path;
        if (path.back().second == dag_.nodes[index].parents.size()) {
          marks[index] = Mark::placed;
          dag_.order.push_back(index);
          path.pop_back();
          continue;
        }
        const size_t parent = dag_.nodes[index].parents[path.back().second++];
        if (marks[parent] == Mark::unseen) path.emplace_back(parent, 0);
        if (marks[parent] != Mark::on_path) continue;
        std::string cycle = dag_.nodes[parent].name;
        for (; path.back().first != parent; path.pop_back()) cycle += " -> " + dag_.nodes[path.back().first].name;
        return fail("{}: these nodes form a cycle: {} -> {}", dag_.nodes[parent].origin, printable(cycle),
                    printable(dag_.nodes[parent].name));
      }
    }
    return {};
  }

  std::string folder_;
  size_t depth_;
  Dag dag_;
  size_t own_nodes_ = 0;  // they come before those of its splices
  std::map<std::string, SpliceEnds> splices_;
  std::vector<DagLine> lines_;
  std::map<std::string, std::string> descriptions_;
  size_t edges_ = 0;
};

}  // namespace

Result<Dag> parse_dag(const std::string& name, std::string_view text) {
  return DagParser().parse(name, text);
}

Result<Dag> read_dag(const std::string& path) {
  ALLOT_ASSIGN(const std::string text, config::read_source_file(path));
  return parse_dag(path, text);
}

}  // namespace allot::tools::condor
