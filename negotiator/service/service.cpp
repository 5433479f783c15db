#include "negotiator/service/service.h"

#include <ctime>

#include "negotiator/store/limit_reports.h"
#include "negotiator/store/limit_tables.h"
#include "negotiator/store/negotiator_store.h"
#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/daemon/log.h"
#include "schema/posix/files.h"
#include "schema/posix/hook.h"
#include "schema/posix/process.h"
#include "schema/wire/answer.h"

namespace allot::negotiator {
namespace {

constexpr std::string_view kWebTokenFile = "web-token";
constexpr size_t kReportThreads = 2;
// Time for the last leases to leave, and the longest wait for a disk that will not take them.
constexpr Millis kFarewell{100};
constexpr Seconds kShutdownWait{10};

Millis thread_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return Seconds{time.tv_sec} + std::chrono::duration_cast<Millis>(std::chrono::nanoseconds{time.tv_nsec});
}

template <class Message>
void send_all(const std::map<std::string, net::ConnectionPtr>& links, const std::vector<Addressed<Message>>& messages) {
  for (const auto& [peer, message] : messages) {
    if (const auto link = links.find(peer); link != links.end()) link->second->send_message(message);
  }
}

void close_all(std::map<std::string, net::ConnectionPtr>& links, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (const auto link = links.extract(name)) link.mapped()->close();
  }
}

void keep_head_settings(config::LoadedSettings& loaded, const HeadSettings& in_force) {
  if (std::exchange(loaded.settings.head, in_force) == in_force) return;
  loaded.warnings.emplace_back("a change of HEAD_ETCD or its relatives takes effect at `allot up --restart`");
}

}  // namespace

Result<config::LoadedSettings> load_configuration(const std::optional<std::string>& path) {
  if (path) return config::load_settings(*path);
  return config::LoadedSettings{config::default_settings()};
}

Service::Service(Daemon& daemon, store::Database& database, NegotiatorCore& core, head::Head& head,
                 bool own_settings_differ)
    : daemon_(daemon),
      core_(core),
      head_(head),
      duties_(daemon, head, own_settings_differ,
              [&core](std::vector<std::string> problems) { core.set_head_problems(std::move(problems)); }),
      committer_(database, [&daemon](std::function<void()> task) { daemon.loop().post(std::move(task)); }),
      database_path_(database.path()),
      reports_(daemon.loop(), kReportThreads),
      timer_(daemon.loop()),
      exit_timer_(daemon.loop()),
      web_(daemon.loop(), daemon.state_path(kWebTokenFile), pool_for_web()) {}

web::PoolAccess Service::pool_for_web() {
  const auto store = [this](std::string key, std::optional<std::string> value, store::Committer::Done done) {
    const StoredRow row{Table::web_credentials, std::move(key), std::move(value)};
    committer_.write([row](store::Database& database) { return write_rows(database, {row}); }, std::move(done));
  };
  return {.ask = std::bind_front(&Service::ask, this),
          .act =
              [this](const std::string& submitter, const Caller& caller, Call call, web::Reply reply) {
                call.queue = submitter;
                call.whole_pool = submitter.empty();
                switchboard_.ask_as(caller, call, std::move(reply));
              },
          .policy = [this]() -> const Policy& { return core_.policy(); },
          .store = store};
}

Status Service::restore_web(const std::vector<StoredRow>& credentials) {
  for (const StoredRow& row : credentials) ALLOT_TRY(web_.restore(row.key, row.value.value_or("")));
  return {};
}

Status Service::serve_web(const NetworkSettings& settings) {
  if (web_settings_ == settings) return {};
  ALLOT_TRY(web_.configure(settings));
  web_settings_ = settings;
  const Result<std::string> token = posix::read_file(daemon_.state_path(kWebTokenFile));
  core_.set_web_address(web_.address(), token ? std::string(trim(*token)) : "");
  if (const Status kept = head_.keep_own_files(); !kept)
    log::warning("the next head may not have the web page's token: {}", kept.error().message);
  return {};
}

Status Service::listen() {
  ALLOT_ASSIGN(const std::string text,
               daemon_.listen_for_peers([this](const net::ConnectionPtr& peer) { on_peer(peer); },
                                        [this](const net::LinkPtr& link, LinkPurpose purpose) {
                                          if (purpose == LinkPurpose::join) return registrar_->serve_join(link);
                                          if (purpose == LinkPurpose::stream) return switchboard_.on_stream(link);
                                          registrar_->serve_revocations(link);
                                        }));
  ALLOT_ASSIGN(Address address, parse_address(text));
  ALLOT_ASSIGN(MemberFile members, MemberFile::open(daemon_.folder(), [this](std::string_view bytes) {
                 return head_.keep("members", bytes);
               }));
  registrar_.emplace(std::move(members), daemon_.peer_listener(), std::move(address));
  duties_.on_settings(core_.policy().settings, false);
  duties_.start();
  return {};
}

void Service::on_peer(const net::ConnectionPtr& connection) {
  const net::Peer& peer = connection->peer();
  if (peer.role == Role::login) return switchboard_.on_login_node(connection);
  if (const auto earlier = std::exchange(links_of(peer.role)[peer.name], connection)) earlier->close();
  log::info("{} {} connected", role_in_words(peer.role), peer.name);
  connection->start(
      {.on_frame = [this, connection](std::string_view frame) { on_frame(*connection, frame); },
       .on_closed = [this, connection](const Error& why) { on_closed(connection->peer(), why.message); }});
  if (peer.role == Role::agent) {
    core_.on_agent_opened(peer.name, read_clocks());
  } else {
    core_.on_submitter_opened(peer.name, read_clocks());
  }
  wake();
}

void Service::on_frame(const net::Connection& link, std::string_view frame) {
  const net::Peer& peer = link.peer();
  wake();
  if (peer.role == Role::agent) {
    if (auto message = wire::decode<FromAgent>(frame)) {
      if (inspector_.on_message(peer.name, *message)) return;
      return core_.on_agent_message(peer.name, *std::move(message), read_clocks());
    }
  } else if (auto message = wire::decode<FromSubmitter>(frame)) {
    return core_.on_submitter_message(peer.name, *std::move(message), read_clocks());
  }
  on_closed(net::Peer(peer), "it sent a malformed message");
}

void Service::on_closed(const net::Peer& peer, std::string_view why) {
  log::info("{} {} disconnected: {}", role_in_words(peer.role), peer.name, why);
  if (peer.role == Role::agent) {
    core_.on_agent_closed(peer.name, read_clocks());
  } else {
    core_.on_submitter_closed(peer.name, read_clocks());
  }
  close_all(links_of(peer.role), {peer.name});
  wake();
}

void Service::ask(const std::string& submitter, const Caller& caller, const Call& call, web::Reply reply) {
  const CallId id{++last_call_};
  asked_[id] = std::move(reply);
  core_.on_local_call(id, submitter, caller, call, read_clocks());
  wake();
}

void Service::shut_down() {
  if (!exit_timer_.running()) exit_timer_.start(kShutdownWait, [this] { daemon_.loop().stop(); });
  core_.on_shutdown(read_clocks());
  wake();
}

void Service::wake() {
  if (!std::exchange(turn_posted_, true)) daemon_.loop().post([this] { take_turn(); });
}

void Service::take_turn() {
  turn_posted_ = false;
  const Now now = read_clocks();
  Effects effects = core_.turn(now);
  if (reloaded_ && *reloaded_ == core_.policy().settings) duties_.on_settings(*std::exchange(reloaded_, {}), true);
  // The next head counts every lease from its own start, so none may be renewed after that.
  head_.confirm();
  carry_out(std::move(effects));
  if (std::exchange(policy_version_, core_.policy().version) != core_.policy().version)
    log::set_level(core_.policy().settings.log_level);
  if (const Status served = serve_web(core_.policy().settings.network); !served) {
    log::error("{}", served.error().message);
    web_settings_ = core_.policy().settings.network;
  }
  if (core_.has_shut_down() && !std::exchange(leaving_, true))
    exit_timer_.start(kFarewell, [this] { daemon_.loop().stop(); });
  const std::optional<BootTime> due = core_.next_deadline();
  if (due && *due <= now.boot) return wake();
  // A timer that fires early costs one empty turn, which is less than setting it again for every job.
  if (!due || (timer_due_ && *timer_due_ <= *due)) return;
  timer_due_ = due;
  timer_.start_at(*due, [this] {
    timer_due_.reset();
    wake();
  });
}

void Service::carry_out(Effects effects) {
  // An offer has a sync ahead of it, so it leaves first.
  send_all(submitters_, effects.to_submitters);
  send_all(agents_, effects.to_agents);
  close_all(agents_, effects.close_agents);
  close_all(submitters_, effects.close_submitters);
  if (effects.directory) switchboard_.set_directory(*std::move(effects.directory));
  for (const std::string& line : effects.log) log::info("{}", line);
  for (Write& write : effects.writes) {
    committer_.write(
        [rows = std::move(write.rows)](store::Database& database) -> Status {
          ALLOT_TRY(write_rows(database, rows));
          return sum_limit_changes(database);
        },
        [this, serial = write.serial](const Status& status) {
          core_.on_stored(serial, status, read_clocks());
          wake();
        });
  }
  for (const RunProbe& run : effects.probes) run_probe(run);
  if (effects.forecast_work) {
    daemon_.loop().in_background([work = std::move(effects.forecast_work)] { work(thread_cpu_time); },
                                 [this] {
                                   core_.on_forecast_done(read_clocks());
                                   wake();
                                 });
  }
  for (const std::string& machine : effects.power_offs) power_off(machine);
  for (ServiceCall& call : effects.service_calls) serve(std::move(call));
  for (const ForwardedAnswer& local : effects.local_answers) {
    const web::Reply reply = asked_.at(local.id);
    if (!local.answer.more) asked_.erase(local.id);
    reply(local.answer);
  }
}

void Service::run_probe(const RunProbe& run) {
  auto answers = std::make_shared<ProbeAnswers>();
  daemon_.loop().in_background(
      [answers, run] {
        *answers = read_probe(run.server, posix::run_program({{"/bin/sh", "-c", run.server.command}}, run.timeout));
      },
      [this, answers, run] {
        core_.on_probe(run, *answers, read_clocks());
        wake();
      });
}

void Service::power_off(const std::string& machine) {
  const Settings& settings = core_.policy().settings;
  std::vector<std::string> environment = posix::current_environment();
  std::erase_if(environment, [](const std::string& each) { return each.starts_with("ALLOT_MACHINE="); });
  environment.push_back("ALLOT_MACHINE=" + machine);
  auto outcome = std::make_shared<Status>();
  daemon_.loop().in_background(
      [outcome, environment, command = settings.power_off.command, timeout = settings.hooks.timeout] {
        if (const auto ran = posix::run_hook({command}, environment, timeout); !ran) *outcome = ran.error();
      },
      [this, outcome, machine] {
        core_.on_power_off(machine, *outcome, read_clocks());
        wake();
      });
}

void Service::answer(const ReplyTo& reply_to, Answer answer) {
  core_.on_service_answer(reply_to, std::move(answer), read_clocks());
  wake();
}

void Service::serve(ServiceCall call) {
  const ReplyTo& to = call.reply_to;
  if (auto reply = registrar_->answer(call.caller, call.call)) return answer(to, *std::move(reply));
  if (auto reply = duties_.answer(call.caller, call.call)) return answer(to, *std::move(reply));
  if (web_.answer(to.submitter, call.caller, call.call, [this, to](const Answer& reply) { answer(to, reply); })) return;
  if (call.call.method == Reconfigure::kMessageName) {
    if (const auto request = wire::decode<Reconfigure>(call.call.body)) return reconfigure(to, *request);
  } else if (call.call.method == InspectHosts::kMessageName) {
    if (const auto request = wire::decode<InspectHosts>(call.call.body))
      return inspector_.inspect(*request, [this, to](const PoolInspection& found) { answer(to, make_answer(found)); });
  } else if (call.call.method == ListChanges::kMessageName) {
    if (const auto query = wire::decode<ListChanges>(call.call.body)) return list_changes(to, *query);
  } else if (call.unwritten) {
    if (auto query = wire::decode<GetLimitHistory>(call.call.body))
      return report_on_limits(to, *std::move(query), *std::move(call.unwritten));
  }
  answer(to, refuse(fail("the negotiator (Allot {}) cannot read the request \"{}\"; the tool may be of a later release",
                         ALLOT_VERSION, call.call.method)));
}

void Service::reconfigure(const ReplyTo& reply_to, const Reconfigure& request) {
  const std::optional<std::string> path = daemon_.option("config");
  if (!path)
    return answer(
        reply_to,
        refuse(fail("the pool was started with no configuration; stop it, and run `allot up --config FILE`")));
  auto loaded = std::make_shared<Result<config::LoadedSettings>>();
  daemon_.loop().in_background([loaded, path] { *loaded = load_configuration(path); },
                               [this, loaded, reply_to, dry_run = request.dry_run] {
                                 if (!*loaded) return answer(reply_to, refuse(loaded->error()));
                                 if (!dry_run) web_settings_.reset();  // so that the token is read again
                                 // The one step of a reload that can still fail. take_turn() undoes it if the core
                                 // refuses.
                                 const Status moved = dry_run ? Status{} : serve_web((*loaded)->settings.network);
                                 if (!moved) return answer(reply_to, refuse(moved.error()));
                                 keep_head_settings(**loaded, core_.policy().settings.head);
                                 if (!dry_run && head_.term() != 0) reloaded_ = (*loaded)->settings;
                                 core_.on_settings(reply_to, std::move(**loaded), dry_run, read_clocks());
                                 wake();
                               });
}

void Service::report_on_limits(const ReplyTo& reply_to, GetLimitHistory query, history::UnwrittenHistory unwritten) {
  auto reply = std::make_shared<Answer>();
  reports_.add(
      net::WorkLine::Step::first,
      [reply, path = database_path_, asked = std::move(query), latest = std::move(unwritten)] {
        Result<store::Database> reader = store::Database::open_reader(path);
        const Result<LimitHistory> past = reader ? read_limit_history(*reader, asked, latest) : reader.error();
        *reply = past ? make_answer(*past) : refuse(past.error());
      },
      [this, reply, reply_to] { answer(reply_to, std::move(*reply)); });
}

void Service::list_changes(const ReplyTo& reply_to, const ListChanges& query) {
  auto reply = std::make_shared<Answer>();
  committer_.write(
      [reply, query](store::Database& database) {
        const Result<ChangeList> list = read_changes(database, query);
        *reply = list ? make_answer(*list) : refuse(list.error());
        return Status{};
      },
      [this, reply, reply_to](const Status& status) { answer(reply_to, status ? *reply : refuse(status.error())); });
}

}  // namespace allot::negotiator
