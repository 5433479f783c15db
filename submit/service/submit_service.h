// The submit daemon's I/O around its core.
#pragma once

#include <memory>

#include "schema/daemon/daemon.h"
#include "submit/core/submit_core.h"
#include "submit/service/filter_runner.h"
#include "submit/service/log_writer.h"
#include "submit/service/mailer.h"
#include "submit/service/output_reader.h"
#include "submit/service/store_thread.h"
#include "submit/service/tool_connections.h"

namespace allot::submit {

// Nothing that the core decides leaves the daemon before its commit.
class SubmitService {
 public:
  SubmitService(Daemon& daemon, QueueStore store);

  // Listens, and dials the negotiator.
  Status start(QueueImage image);
  // Stops the loop once what has been decided is committed.
  void stop();
  // Why it stopped of itself, if it did.
  const Status& failure() const { return failure_; }

 private:
  struct Batch;

  void on_tool(const net::ConnectionPtr& tool, Caller caller);
  void serve_early_tools();
  void on_call(CallId id, const Caller& caller, const Call& call);
  void on_negotiator(const net::ConnectionPtr& connection);
  void schedule();
  void turn();
  void deliver(Batch& batch);
  void reply(Reply reply);

  void on_commit_failed(const Error& why);
  void probe_later();
  void probe_disk();
  void replace_core(std::optional<Error> disk_problem);

  Daemon& daemon_;
  Identity identity_;
  std::unique_ptr<SubmitCore> core_;
  net::ConnectionPtr negotiator_;
  size_t link_backlog_ = 0;  // as the core was last told
  CallRouter router_;
  AgentChannel channel_;
  ToolConnections tools_;
  LogWriter logs_;
  Mailer mailer_;
  OutputReader outputs_{daemon_.loop()};
  FilterRunner filter_;
  // Tools that come while the negotiator is first dialled wait for the outcome, and are not told that it is away.
  net::Timer first_contact_;
  std::vector<std::pair<net::ConnectionPtr, Caller>> early_tools_;
  net::Timer deadline_;
  net::Timer probe_timer_;
  bool scheduled_ = false;
  bool probe_due_ = false;
  bool stopping_ = false;
  Status failure_;
  StoreThread store_;
};

}  // namespace allot::submit
