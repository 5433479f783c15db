// Carries out the effects of the negotiator's core: sessions, the database, probes and timers.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "negotiator/core/negotiator_core.h"
#include "negotiator/membership/registrar.h"
#include "negotiator/service/head_duties.h"
#include "negotiator/service/inspector.h"
#include "negotiator/service/switchboard.h"
#include "negotiator/store/committer.h"
#include "negotiator/web/web_server.h"
#include "schema/daemon/daemon.h"
#include "schema/net/work_line.h"
#include "schema/proto/account_calls.h"
#include "schema/proto/pool_calls.h"

namespace allot::negotiator {

class Service {
 public:
  Service(Daemon& daemon, store::Database& database, NegotiatorCore& core, head::Head& head, bool own_settings_differ);

  // Lets in the other daemons, and machines that come to join.
  Status listen();
  Status restore_web(const std::vector<StoredRow>& credentials);
  // Starts, moves or stops the web server. If that fails, the old one stays.
  Status serve_web(const NetworkSettings& settings);
  void shut_down();
  // Has the core take a turn, once the loop has delivered all else that is ready.
  void wake();

 private:
  using Links = std::map<std::string, net::ConnectionPtr>;

  void on_peer(const net::ConnectionPtr& connection);
  void on_frame(const net::Connection& link, std::string_view frame);
  void on_closed(const net::Peer& peer, std::string_view why);
  Links& links_of(Role role) { return role == Role::agent ? agents_ : submitters_; }

  web::PoolAccess pool_for_web();
  void ask(const std::string& submitter, const Caller& caller, const Call& call, web::Reply reply);
  void take_turn();
  void carry_out(Effects effects);
  void run_probe(const RunProbe& run);
  void power_off(const std::string& machine);
  void serve(ServiceCall call);
  void reconfigure(const ReplyTo& reply_to, const Reconfigure& request);
  void list_changes(const ReplyTo& reply_to, const ListChanges& query);
  void report_on_limits(const ReplyTo& reply_to, GetLimitHistory query, history::UnwrittenHistory unwritten);
  void answer(const ReplyTo& reply_to, Answer answer);

  Daemon& daemon_;
  NegotiatorCore& core_;
  head::Head& head_;
  HeadDuties duties_;
  store::Committer committer_;
  std::string database_path_;
  net::WorkLine reports_;
  std::optional<Registrar> registrar_;
  net::Timer timer_;
  net::Timer exit_timer_;
  std::optional<BootTime> timer_due_;
  Links submitters_;
  Links agents_;
  Switchboard switchboard_{daemon_, [this](const std::string& machine) {
                             return agents_.contains(machine) ? agents_.at(machine) : nullptr;
                           }};
  Inspector inspector_{daemon_.loop(), daemon_.state_path(""), agents_, submitters_};
  std::map<CallId, web::Reply> asked_;
  web::Server web_;
  std::optional<NetworkSettings> web_settings_;
  uint64_t last_call_ = 0;
  int64_t policy_version_ = 0;
  std::optional<Settings> reloaded_;  // until the core has put them in force
  bool turn_posted_ = false;
  bool leaving_ = false;
};

// The configuration that --config names, or the defaults.
Result<config::LoadedSettings> load_configuration(const std::optional<std::string>& path);

}  // namespace allot::negotiator
