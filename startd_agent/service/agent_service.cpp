#include "startd_agent/service/agent_service.h"

#include <algorithm>
#include <csignal>
#include <set>

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/daemon/log.h"
#include "schema/jobs/job_id.h"
#include "schema/pool/inspection.h"
#include "schema/posix/files.h"
#include "schema/resources/claim_change.h"
#include "startd_agent/containment/cgroup_place.h"
#include "startd_agent/core/gpu_watch.h"
#include "startd_agent/service/agent_options.h"
#include "startd_agent/service/discovery.h"
#include "startd_agent/service/gpu_monitor.h"
#include "startd_agent/service/health_check.h"
#include "startd_agent/service/machine_load.h"
#include "startd_agent/service/relay.h"
#include "startd_agent/service/user_lookups.h"
#include "startd_agent/spool/lease_file.h"
#include "startd_agent/spool/spool_check.h"

namespace allot::agent {
namespace {

constexpr Seconds kLastWordsPatience{2};

class AgentService {
 public:
  AgentService(Daemon& daemon, Site site, const std::string& spool, LeaseFile lease)
      : daemon_(daemon),
        site_(std::move(site)),
        lease_(std::move(lease)),
        users_(daemon.loop(), site_.name),
        order_builder_(site_),
        shepherds_(daemon.loop(), site_, spool, lease_,
                   {.on_ended = [this](RunEnded ended) { on_run_ended(std::move(ended)); },
                    .on_progress = [this](ClaimProgress progress) { on_progress(std::move(progress)); },
                    .on_recorded = [this](const ClaimRecorded& recorded) { on_recorded(recorded); }}),
        relay_(daemon, shepherds_, [this](const std::string& submitter) { return has_claim_of(submitter); }),
        health_(daemon.loop(), site_.name, [this](std::string reason) { on_fault(std::move(reason)); }),
        gpu_monitor_(daemon.loop(), {.known = [this] { return gpus_.gpus(); },
                                     .in_use = [this] { return !held_gpus().empty(); },
                                     .on_survey = [this](const GpuSurvey& survey) { on_gpu_survey(survey); }}),
        timer_(daemon.loop()),
        exit_timer_(daemon.loop()) {}

  Status run(AgentOptions options) {
    const bool pilot = pilot_ = options.pilot;
    ALLOT_TRY(recover(std::move(options)));
    ALLOT_TRY(
        daemon_.listen_for_tools([this](const auto& tool, const Caller& caller) { relay_.on_tool(tool, caller); }));
    daemon_.dial_negotiator([this](const net::ConnectionPtr& link) { on_connected(link); });
    daemon_.loop().on_signal(SIGUSR1, [this] { shut_down(); });
    carry_out_effects();
    daemon_.run([this, pilot] { pilot || core_->is_leaving() ? shut_down() : daemon_.loop().stop(); });
    shepherds_.retire_idle();
    return {};
  }

 private:
  Status recover(AgentOptions options) {
    ALLOT_ASSIGN(const std::vector<RecordedClaim> records, shepherds_.recover());
    Recovered recovered{.lease = lease_.deadline(), .whole_since = lease_.records_whole_since()};
    for (const RecordedClaim& record : records) {
      HeldClaim& held = recovered.claims.emplace_back(HeldClaim{record.order.claim});
      for (const AmendClaim& amendment : record.amendments) apply_change(held.claim, amendment);
      if (record.order.records_revisions) held.recorded = held.claim.revision;
      if (record.ended) held.outcome = record.ended->ended.outcome;
      if (record.ended) continue;
      order_builder_.adopt(record.order);
      for (const JobGpu& gpu : record.order.gpus) gpus_.adopt(gpu);
    }
    core_ = std::make_unique<AgentCore>(std::move(options), std::move(recovered), read_clocks());
    gpus_.on_survey({std::exchange(site_.hardware.gpus, {})}, held_gpus(), read_clocks().wall);
    offer_gpus();
    for (const RecordedClaim& record : records) {
      relay_.set_address(record.order.claim.submitter, record.order.submitter_address);
      if (record.ended) drain_if_at_fault(*record.ended);
    }
    if (!records.empty()) log::info("took up {} claims of the agent's last run", records.size());
    return {};
  }

  void on_connected(const net::ConnectionPtr& link) {
    negotiator_ = link;
    link->start({.on_frame = [this](std::string_view frame) { on_frame(frame); },
                 .on_closed = [this](const Error&) { on_disconnected(); },
                 .on_drained = [this] { stop_if_exiting(); }});
    order_builder_.set_own_host(link->local_host());
    core_->set_address(link->local_host());
    core_->on_connected(read_clocks());
    carry_out_effects();
  }

  void on_disconnected() {
    negotiator_ = nullptr;
    core_->on_disconnected(read_clocks());
    carry_out_effects();
    stop_if_exiting();
  }

  void on_frame(std::string_view frame) {
    std::optional<ToAgent> message = wire::decode<ToAgent>(frame);
    if (!message) return negotiator_->sever(fail("the negotiator sent a malformed message"));
    if (const auto* settings = std::get_if<Settings>(&message->body)) {
      pool_domain_ = settings->shape.filesystem_domain;
      reread_own_settings();
      measure_disk(own_execute_folder_.empty() ? settings->shape.execute_folder : own_execute_folder_);
    }
    if (const auto* wanted = std::get_if<StreamWanted>(&message->body)) return relay_.offer_to_negotiator(*wanted);
    if (const auto* expected = std::get_if<ExpectUser>(&message->body)) users_.expect(expected->user);
    if (const auto* request = std::get_if<InspectHosts>(&message->body)) inspect(*request);
    if (const auto* lease = std::get_if<Lease>(&message->body); lease != nullptr && lease->reboot) health_.reboot();
    core_->on_message(*std::move(message), read_clocks());
    carry_out_effects();
  }

  void inspect(const InspectHosts& request) {
    const auto found = std::make_shared<Inspection>();
    const std::vector disks{daemon_.state_path(""), measured_folder_.empty() ? site_.scratch_folder : measured_folder_};
    daemon_.loop().in_background([found, request, disks] { *found = inspect_host(request, disks); },
                                 [this, found] {
                                   found->has_cgroups = !site_.cgroups.parents.empty();
                                   found->controls_memory = controls_memory(site_.cgroups);
                                   FromAgent answer{*found};
                                   carry_out(answer);
                                 });
  }

  void reread_own_settings() {
    Result<std::optional<Settings>> read = read_own_settings(daemon_);
    if (!read) return log::error("{}; this machine keeps its earlier settings", read.error().message);
    std::optional<Settings> own = *std::move(read);
    if (!own) return;
    own_execute_folder_ = own->shape.execute_folder;
    core_->set_own_settings(*std::move(own));
  }

  // Only when the folder changes, since what running jobs have written is theirs already.
  void measure_disk(const std::string& execute_folder) {
    if (std::exchange(measured_folder_, execute_folder) == execute_folder) return;
    core_->set_disk_kib(free_disk_kib(execute_folder.empty() ? site_.scratch_folder : execute_folder));
  }

  void on_run_ended(RunEnded run) {
    const Outcome& outcome = run.ended.outcome;
    const auto held = core_->claims().find(run.ended.claim);
    if (held != core_->claims().end() && outcome.cause != EndCause::stopped && !outcome.detail.empty()) {
      log::info("job {}: {}", to_string(held->second.claim.job), printable(outcome.detail));
    }
    order_builder_.release(run.ended.claim);
    if (held != core_->claims().end() && !gpus_.gpus().empty()) {
      for (const std::string& id : gpus_of(held->second.claim)) gpus_.release(id);
      offer_gpus();
    }
    // First, so that the job is not sent straight back.
    drain_if_at_fault(run);
    core_->on_ended(std::move(run.ended), read_clocks());
    carry_out_effects();
  }

  std::set<std::string> gpus_of(const Claim& claim) const {
    std::set<std::string> ids;
    for (const ClaimPart& part : claim.parts) {
      for (const Device& device : part.devices) {
        if (part.machine == site_.name && device.resource == "gres/gpu") ids.insert(device.id);
      }
    }
    return ids;
  }

  std::set<std::string> held_gpus() const {
    std::set<std::string> ids;
    for (const auto& [id, held] : core_->claims()) {
      if (!held.outcome) ids.merge(gpus_of(held.claim));
    }
    return ids;
  }

  void on_gpu_survey(const GpuSurvey& survey) {
    gpus_.on_survey(survey, held_gpus(), read_clocks().wall);
    for (const auto& [id, held] : core_->claims()) {
      if (!held.outcome && !survey.gpus.empty() && !gpus_of(held.claim).empty()) shepherds_.tell(id, {survey.sample});
    }
    offer_gpus();
    carry_out_effects();
  }

  void offer_gpus() {
    const std::vector<Gpu> before = std::exchange(site_.hardware.gpus, gpus_.gpus());
    if (before == gpus_.gpus()) return;
    for (const Gpu& gpu : gpus_.gpus()) {
      const auto old = std::ranges::find(before, gpu.id, &Gpu::id);
      if (old != before.end() && old->fault == gpu.fault) continue;
      if (gpu.fault.empty()) log::info("GPU {} ({}) is in service", gpu.id, gpu.type);
      if (!gpu.fault.empty()) log::error("GPU {} is taken out: {}", gpu.id, gpu.fault);
    }
    core_->set_gpus(pilot_ ? gpus_of_pilot(gpus_.gpus()) : gpus_.gpus());
  }

  void on_progress(ClaimProgress progress) {
    core_->on_progress(std::move(progress), read_clocks());
    carry_out_effects();
  }

  void on_recorded(const ClaimRecorded& recorded) {
    core_->on_recorded(recorded, read_clocks());
    carry_out_effects();
  }

  void drain_if_at_fault(const RunEnded& run) {
    if (run.fault.empty()) return;
    log::error("draining this machine{}: {}", run.shortage ? " for a while" : "", run.fault);
    if (run.shortage) return core_->on_shortage(run.fault, read_clocks());
    core_->on_fault(run.fault, read_clocks());
  }

  void on_fault(std::string reason) {
    drain_if_at_fault({.fault = std::move(reason)});
    carry_out_effects();
  }

  void shut_down() {
    core_->on_shutdown(read_clocks());
    carry_out_effects();
  }

  bool has_claim_of(const std::string& submitter) const {
    return std::any_of(core_->claims().begin(), core_->claims().end(),
                       [&](const auto& entry) { return entry.second.claim.submitter == submitter; });
  }

  void carry_out_effects() {
    for (std::vector<Effect> effects; !(effects = core_->take_effects()).empty();) {
      for (Effect& effect : effects) std::visit([this](auto& body) { carry_out(body); }, effect);
    }
    const std::optional<BootTime> next = core_->next_deadline();
    if (!next || (timer_.running() && *next >= timer_due_)) return;
    timer_due_ = *next;
    timer_.start_at(*next, [this] {
      core_->on_time(read_clocks());
      carry_out_effects();
    });
  }

  void carry_out(FromAgent& message) {
    if (auto* renewal = std::get_if<RenewLease>(&message.body)) renewal->load = read_machine_load();
    if (negotiator_) negotiator_->send_message(message);
  }

  void carry_out(KeepLease lease) {
    const bool shortened = lease.deadline < lease_.deadline();
    lease_.set_deadline(lease.deadline);
    if (shortened) shepherds_.tell_all({LeaseShortened{}});
  }

  void carry_out(StartClaim& start) {
    const ClaimId claim = start.claim.id;
    relay_.set_address(start.claim.submitter, start.submitter_address);
    relay_.await_streams(start.claim.submitter);
    const StartClaim& kept = awaiting_user_[claim] = std::move(start);
    users_.find(kept.launch, [this, claim](const Result<posix::User>& owner) { start_as(claim, owner); });
  }

  void start_as(ClaimId claim, const Result<posix::User>& owner) {
    const auto awaiting = awaiting_user_.extract(claim);
    if (awaiting.empty()) return;
    std::variant<Order, Outcome> made = order_builder_.make_order(std::move(awaiting.mapped()), owner, read_clocks());
    if (auto* order = std::get_if<Order>(&made)) return shepherds_.start(std::move(*order));
    end_unstarted(claim, std::get<Outcome>(std::move(made)));
  }

  void end_unstarted(ClaimId claim, Outcome outcome) {
    daemon_.loop().post([this, ended = RunEnded{{claim, std::move(outcome)}}] { on_run_ended(ended); });
  }

  void carry_out(const StopClaim& stop) {
    if (awaiting_user_.erase(stop.claim) == 0) return shepherds_.tell(stop.claim, {stop});
    end_unstarted(stop.claim,
                  {.cause = cause_before_launch(stop.cause), .detail = stop.detail, .ended = read_clocks().wall});
  }

  void carry_out(const AmendClaim& amend) {
    const auto awaiting = awaiting_user_.find(amend.claim);
    if (awaiting == awaiting_user_.end()) return shepherds_.tell(amend.claim, {amend});
    // Its record will begin with this, or else it never runs here.
    apply_change(awaiting->second.claim, amend);
    core_->on_recorded({amend.claim, amend.revision}, read_clocks());
  }

  void carry_out(const SignalClaim& signal) { shepherds_.tell(signal.claim, {signal}); }
  void carry_out(const ClaimSettled& settled) { shepherds_.settle(settled.claim); }

  void carry_out(Settings& settings) {
    log::set_level(settings.log_level);
    if (settings.jobs.enforce_requests && !controls_memory(site_.cgroups)) {
      log::warning("there is no memory cgroup for jobs here, so their memory is checked once a second instead");
    }
    users_.forget_all();
    health_.set_hooks(settings.hooks);
    gpu_monitor_.set_interval(settings.hooks.gpu_check_interval);
    const Status applied = order_builder_.set_settings(std::move(settings), pool_domain_);
    if (applied) return;
    const bool shortage = blame_for(errno) != Blame::machine;
    drain_if_at_fault({.fault = "cannot make the scratch folder " + applied.error().message, .shortage = shortage});
  }

  void carry_out(const SubmitterAddresses& addresses) {
    for (const auto& [name, address] : addresses.by_name) relay_.set_address(name, address);
    relay_.set_home(addresses.home);
  }

  void carry_out(Exit) {
    const bool must_wait = negotiator_ && negotiator_->queued_bytes() > 0;
    exit_timer_.start(must_wait ? kLastWordsPatience : Seconds{0}, [this] { daemon_.loop().stop(); });
  }

  void stop_if_exiting() {
    if (exit_timer_.running()) daemon_.loop().stop();
  }

  Daemon& daemon_;
  Site site_;
  LeaseFile lease_;
  UserLookups users_;
  std::map<ClaimId, StartClaim> awaiting_user_;
  OrderBuilder order_builder_;
  Shepherds shepherds_;
  Relay relay_;
  HealthCheck health_;
  GpuWatch gpus_;
  GpuMonitor gpu_monitor_;
  net::Timer timer_;
  net::Timer exit_timer_;
  BootTime timer_due_{};
  std::unique_ptr<AgentCore> core_;
  net::ConnectionPtr negotiator_;
  bool pilot_ = false;
  std::string pool_domain_;
  std::string own_execute_folder_;
  std::string measured_folder_;
};

}  // namespace

Status serve_agent(Daemon& daemon) {
  ALLOT_ASSIGN(Site site, read_site(daemon));
  ALLOT_ASSIGN(AgentOptions options, read_agent_options(daemon, site));
  const std::string spool = daemon.state_path("spool");
  ALLOT_TRY(posix::make_folders(spool, 0700));
  ALLOT_TRY(check_spool(spool));
  ALLOT_ASSIGN(LeaseFile lease, LeaseFile::open(fmt::format("{}/{}", spool, kLeaseFileName)));
  log::info("found {} CPUs, {} MiB and {} GPUs; jobs are contained by {}", site.hardware.cpus, site.hardware.memory_mib,
            site.hardware.gpus.size(), site.cgroups.parents.empty() ? "a subreaper alone" : "cgroups and a subreaper");
  return AgentService(daemon, std::move(site), spool, std::move(lease)).run(std::move(options));
}

}  // namespace allot::agent
