#include "tests/benchmarks/pool/rig.h"

#include <csignal>
#include <filesystem>

#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "config/settings.h"
#include "schema/base/text.h"
#include "schema/posix/files.h"
#include "schema/posix/process.h"
#include "schema/proto/pool_calls.h"
#include "tools/client/job_submission.h"

namespace allot::bench {

double seconds_since(Stopwatch::time_point start) {
  return std::chrono::duration<double>(Stopwatch::now() - start).count();
}

void wait_until(const std::function<bool()>& done) {
  for (const auto start = Stopwatch::now(); !done(); std::this_thread::sleep_for(Millis{2})) {
    if (seconds_since(start) > 600) throw std::runtime_error("the pool made no progress");
  }
}

void print_row(std::string_view measured, double value, std::string_view note) {
  fmt::print("{:<66}{:>12.{}f}  {}\n", measured, value, value < 100 ? 2 : 0, note);
  std::fflush(stdout);
}

AdText job_ad(std::string_view program, AdText more) {
  more.insert({{"Dialect", "\"native\""}, {"Cmd", fmt::format("\"{}\"", program)}, {"Iwd", "\"/tmp\""}});
  return more;
}

Rig::Rig(const std::string& config)
    : config_(
          fmt::format("{0}NodeName={1} CPUs=4 RealMemory=4G\nPartitionName={1} Nodes={1}\n", config, kProbeMachine)) {
  folder_.path = std::filesystem::temp_directory_path() / "allot-bench-XXXXXX";
  ALLOT_INVARIANT(mkdtemp(folder_.path.data()) != nullptr && chmod(folder_.path.c_str(), 0755) == 0);
  write_config("");
  start(Role::negotiator);
  wait_until([&] { return posix::exists(folder_.negotiator_address_file()); });
  start(Role::submit);
  std::vector<std::string> names;
  const Settings settings = config::parse_settings(config_).value().settings;
  for (const NodeSpec& node : settings.nodes) names.push_back(node.name);
  agents_.emplace(folder_, names);
  machines_ = names.size();
  wait_for_every_machine();
}

void Rig::wait_for_every_machine() const {
  wait_until([&] {
    std::this_thread::sleep_for(Millis{100});
    const Result<PoolHealth> health = connect().call<PoolHealth>(GetHealth{});
    return health && health->granting && health->machines.size() == machines_;
  });
}

Rig::~Rig() {
  agents_.reset();
  while (!processes_.empty()) kill(processes_.begin()->first);
  std::error_code ignored;
  std::filesystem::remove_all(folder_.path, ignored);
}

void Rig::write_config(const std::string& more) const {
  posix::write_file_atomically(folder_.path + "/site.conf", config_ + more).value();
}

void Rig::start(Role role) {
  const std::string program = fmt::format("{}/../bin/allot-{}", posix::program_folder(), daemon_label(role, ""));
  std::vector<std::string> words{program, "--dir", folder_.path};
  if (role == Role::negotiator) words.insert(words.end(), {"--config", folder_.path + "/site.conf"});
  processes_[role] = posix::spawn({words}).value();
}

void Rig::kill(Role role) {
  const int process = processes_.extract(role).mapped();
  ::kill(process, SIGKILL);
  waitpid(process, nullptr, 0);
}

tools::Client Rig::connect(std::optional<uint32_t> uid) const {
  // The raw call changes this thread alone.
  const auto act_as = [](uint32_t user) { ALLOT_INVARIANT(syscall(SYS_setresuid, -1, user, -1) == 0); };
  const uint32_t own = geteuid();
  Result<tools::Client> client = Error{};
  act_as(uid.value_or(own));
  wait_until([&] { return (client = tools::Client::connect_to(folder_.socket())).has_value(); });
  act_as(own);
  return *std::move(client);
}

double Rig::probe_seconds(std::optional<Stopwatch::time_point> since) {
  const int64_t before = agents_->probe_starts;
  const auto start = since.value_or(Stopwatch::now());
  tools::Client client = connect();
  const AdText ad = job_ad(kEndsAtOnce, {{"Partition", fmt::format("\"{}\"", kProbeMachine)}, {"TimeLimit", "60"}});
  tools::submit_jobs(client, {0, ad, {{{0, 1, 1}}}}).value();
  wait_until([&] { return agents_->probe_starts > before; });
  return std::chrono::duration<double>(agents_->last_probe_start.load() - start).count();
}

double Rig::resident_bytes() const {
  double total = 0;
  for (const auto& [role, process] : processes_) {
    const std::vector<std::string> pages = split_list(posix::read_file(fmt::format("/proc/{}/statm", process)).value());
    total += parse_real(pages.at(1)).value() * static_cast<double>(sysconf(_SC_PAGESIZE));
  }
  return total;
}

double Rig::queue_file_bytes() const {
  double total = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder_.state("submitd"))) {
    if (file.is_regular_file()) total += static_cast<double>(file.file_size());
  }
  return total;
}

}  // namespace allot::bench
