#include "startd_agent/shepherd/pmi/pmi_server.h"

#include <algorithm>

#include "schema/base/text.h"
#include "schema/jobs/step_layout.h"
#include "schema/posix/frames.h"

namespace allot::agent {
namespace {

// In version 2 an answer's name is its request's, with "-response".
constexpr std::pair<std::string_view, std::string_view> kPmi1Answers[] = {
    {"init", "response_to_init"},
    {"get_maxes", "maxes"},
    {"get_appnum", "appnum"},
    {"get_my_kvsname", "my_kvsname"},
    {"get_universe_size", "universe_size"},
    {"barrier_in", "barrier_out"},
    {"finalize", "finalize_ack"},
    {"publish_name", "publish_result"},
    {"unpublish_name", "unpublish_result"},
    {"lookup_name", "lookup_result"},
};

std::string answer_name(const std::string& command, PmiVersion version) {
  if (version == PmiVersion::two) return command + "-response";
  for (const auto& [request, answer] : kPmi1Answers) {
    if (request == command) return std::string(answer);
  }
  return command + "_result";
}

std::string take_text_frame(std::string_view& data) {
  const size_t length = data.size() < posix::kFrameHeaderBytes ? 0 : posix::frame_length(data);
  data.remove_prefix(std::min(data.size(), posix::kFrameHeaderBytes));
  std::string text(data.substr(0, length));
  data.remove_prefix(text.size());
  return text;
}

}  // namespace

PmiServer::PmiServer(PmiExchange& exchange, Writer write)
    : exchange_(exchange), write_(std::move(write)), clients_(exchange.here().tasks) {
  if (const auto mapping = process_mapping(exchange.shares_by_rank())) job_values_["PMI_process_mapping"] = *mapping;
  values_ = job_values_;
  job_values_["universeSize"] = std::to_string(exchange.shares_by_rank().size());
}

std::vector<std::string> PmiServer::variables(int task) const {
  return {fmt::format("PMI_RANK={}", rank_of(exchange_.here(), task)),
          fmt::format("PMI_SIZE={}", exchange_.shares_by_rank().size()), "PMI_JOBID=" + exchange_.setup().name};
}

void PmiServer::on_bytes(int task, std::string_view bytes) {
  Client& client = clients_.at(task);
  if (!client.broken) client.input += bytes;
  while (!client.broken) {
    Result<std::optional<PmiMessage>> taken = take_pmi_message(client.input, client.version);
    if (!taken) {
      client.broken = true;
      const std::string why = fmt::format("{}: task {} does not speak PMI: {}", exchange_.here().machine,
                                          rank_of(exchange_.here(), task), taken.error().message);
      return exchange_.tell_shepherd({.aborted = Outcome{.exit_code = 1, .detail = why}});
    }
    std::optional<PmiMessage>& message = *taken;
    if (!message) return;
    handle({task, *std::move(message)});
  }
}

void PmiServer::handle(const Asked& asked) {
  const PmiMessage& request = asked.request;
  const std::string command = request.get("cmd");
  const std::string size = std::to_string(exchange_.shares_by_rank().size());
  const int rank = rank_of(exchange_.here(), asked.task);
  if (command == "init") {
    initialise(asked);
  } else if (command == "fullinit") {
    reply(asked, {{"pmi-version", "2"},
                  {"pmi-subversion", "0"},
                  {"rank", std::to_string(rank)},
                  {"size", size},
                  {"appnum", "0"},
                  {"debugged", "FALSE"},
                  {"pmiverbose", "FALSE"}});
  } else if (command == "get_maxes") {
    reply(asked, {{"kvsname_max", "256"}, {"keylen_max", "64"}, {"vallen_max", "1024"}});
  } else if (command == "get_appnum") {
    reply(asked, {{"appnum", "0"}});
  } else if (command == "get_universe_size") {
    reply(asked, {{"size", size}});
  } else if (command == "get_my_kvsname" || command == "job-getid") {
    reply(asked, {{command == "job-getid" ? "jobid" : "kvsname", exchange_.setup().name}});
  } else if (command == "put" || command == "kvs-put") {
    values_[request.get("key")] = request.get("value");
    for (const char* field : {"key", "value"}) posix::append_frame(unshared_, request.get(field));
    reply(asked, {});
  } else if (command == "get" || command == "kvs-get") {
    reply_with_value(asked, values_);
  } else if (command == "barrier_in" || command == "kvs-fence") {
    enter_fence(asked);
  } else if (command == "info-getjobattr") {
    reply_with_value(asked, job_values_);
  } else if (command == "info-putnodeattr") {
    put_for_machine(asked);
  } else if (command == "info-getnodeattr") {
    if (request.get("wait") == "TRUE" && !machine_values_.contains(request.get("key"))) {
      awaiting_machine_value_.emplace(request.get("key"), asked);
    } else {
      reply_with_value(asked, machine_values_);
    }
  } else if (command == "finalize") {
    exchange_.tell_shepherd({.finalized = asked.task});
    reply(asked, {});
    // The task may be a script that runs another MPI program next.
    clients_[asked.task].version = PmiVersion::one;
  } else if (command == "abort") {
    exchange_.abort(rank, static_cast<int>(parse_integer(request.get("exitcode")).value_or(1)));
  } else if (!command.empty()) {
    reply(asked, {{"errmsg", "unsupported"}}, false);
  } else if (request.get("mcmd") == "spawn") {
    // The rest of this request, a field on each line, is passed over.
    reply({asked.task, {{{"cmd", "spawn"}}}}, {}, false);
  }
}

void PmiServer::reply(const Asked& asked, Fields fields, bool succeeded) {
  const PmiVersion version = clients_[asked.task].version;
  fields.insert(fields.begin(),
                {{"cmd", answer_name(asked.request.get("cmd"), version)}, {"rc", succeeded ? "0" : "1"}});
  if (std::string thread = asked.request.get("thrid"); !thread.empty())
    fields.emplace(fields.begin() + 1, "thrid", std::move(thread));
  write_(asked.task, format_pmi_message({std::move(fields)}, version));
}

void PmiServer::reply_with_value(const Asked& asked, const Values& values) {
  const auto found = values.find(asked.request.get("key"));
  const bool first_version = clients_[asked.task].version == PmiVersion::one;
  if (found == values.end()) return reply(asked, {{"found", "FALSE"}}, !first_version);
  reply(asked, {{"found", "TRUE"}, {"value", found->second}});
}

// Every client opens in version 1.
void PmiServer::initialise(const Asked& asked) {
  const bool second = asked.request.get("pmi_version") == "2";
  exchange_.tell_shepherd({.joined = asked.task});
  reply(asked, {{"pmi_version", second ? "2" : "1"}, {"pmi_subversion", second ? "0" : "1"}});
  if (second) clients_[asked.task].version = PmiVersion::two;
}

void PmiServer::enter_fence(const Asked& asked) {
  fenced_.push_back(asked);
  if (fenced_.size() != clients_.size()) return;
  exchange_.fence("pmi", exchange_.all_shares(), std::exchange(unshared_, {}),
                  [this](const std::string& data) { leave_fence(data); });
}

void PmiServer::leave_fence(std::string_view data) {
  while (!data.empty()) {
    const std::string key = take_text_frame(data);
    values_[key] = take_text_frame(data);
  }
  for (const Asked& asked : std::exchange(fenced_, {})) reply(asked, {});
}

void PmiServer::put_for_machine(const Asked& asked) {
  const std::string key = asked.request.get("key");
  machine_values_[key] = asked.request.get("value");
  reply(asked, {});
  const auto [first, last] = awaiting_machine_value_.equal_range(key);
  for (auto waiter = first; waiter != last; ++waiter) reply_with_value(waiter->second, machine_values_);
  awaiting_machine_value_.erase(key);
}

}  // namespace allot::agent
