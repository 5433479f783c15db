#include "tools/native/logs.h"

#include <cstdio>
#include <thread>

#include "schema/base/text.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_id.h"
#include "tools/client/job_listing.h"
#include "tools/native/commands.h"

namespace allot::tools::native {
namespace {

constexpr int64_t kLogPieceBytes = 1 << 20;
constexpr Millis kBetweenLooksAtLog{250};
constexpr size_t kLogBytesReadAgain = 256;

// Where the last `lines` lines begin, if the text has more than that.
std::optional<size_t> start_of_last_lines(std::string_view text, int64_t lines) {
  if (lines == 0) return text.size();
  size_t at = text.size() - (text.ends_with('\n') ? 1 : 0);
  for (; lines > 0; --lines) {
    at = at == 0 ? std::string_view::npos : text.rfind('\n', at - 1);
    if (at == std::string_view::npos) return std::nullopt;
  }
  return at + 1;
}

Result<JobId> only_job_named(Client& client, const std::string& typed) {
  const std::optional<JobName> name = parse_job_name(typed);
  if (!name) return fail("'{}' is not a job's id, such as 12 or 12.3", printable(typed));
  if (name->proc) return JobId{name->cluster, *name->proc};
  ALLOT_ASSIGN(const std::vector<ListedJobs> jobs, list_jobs(client, {.filter = {.ids = {{name->cluster}}},
                                                                      .queued = true,
                                                                      .ended = true,
                                                                      .attributes = {std::string(attr::kJobStatus)},
                                                                      .limit = 2}));
  if (jobs.empty()) return fail("there is no job {} in the queue or the history", name->cluster);
  const JobId first{jobs.front().cluster, jobs.front().procs.first};
  if (count_jobs(jobs) > 1) return fail("{} has several jobs: name one, such as {}", name->cluster, to_string(first));
  return first;
}

class LogPrinter {
 public:
  LogPrinter(Client& client, ReadJobOutput request, bool follows)
      : client_(client), request_(request), follows_(follows) {}

  Status print() {
    while (true) {
      ALLOT_ASSIGN(const JobOutput piece, next_piece());
      const bool may_come = follows_ && !piece.ended && (piece.attempt == 0 || !piece.path.empty());
      if (!piece.missing.empty() && !may_come) return Error{piece.missing};
      if (piece.missing.empty() && has_begun_anew(piece)) {
        warn(fmt::format("the job has begun {} anew", piece.path));
        request_.offset = 0;
        printed_.clear();
        continue;
      }
      if (piece.missing.empty()) {
        const std::string_view fresh = std::string_view(piece.bytes).substr(printed_.size());
        std::fwrite(fresh.data(), 1, fresh.size(), stdout);
        if (std::fflush(stdout) != 0) return system_failure("cannot write the output");
        const int64_t end = piece.offset + std::ssize(piece.bytes);
        printed_ = piece.bytes.substr(piece.bytes.size() - std::min(piece.bytes.size(), kLogBytesReadAgain));
        request_.offset = end - std::ssize(printed_);
        if (!fresh.empty() && end < piece.size) continue;
      }
      if (!may_come) return {};
      std::this_thread::sleep_for(kBetweenLooksAtLog);
    }
  }

 private:
  // A follower rides out a restart of the daemon.
  Result<JobOutput> next_piece() {
    for (bool told = false;; told = true) {
      const Result<Answer> answer = client_.exchange(make_call(request_));
      Result<JobOutput> piece = answer ? read_answer<JobOutput>(*answer) : answer.error();
      if (piece || !follows_ || (answer && !piece.error().retry_may_help)) return piece;
      if (!told) warn(piece.error().message + "; still trying");
      std::this_thread::sleep_for(kBetweenLooksAtLog);
      if (Result<Client> fresh = Client::connect()) client_ = *std::move(fresh);
    }
  }

  bool has_begun_anew(const JobOutput& piece) {
    const bool is_other = attempt_ > 0 && (piece.path != path_ || (piece.attempt != attempt_ && !piece.appended));
    attempt_ = piece.attempt;
    path_ = piece.path;
    return (request_.offset > 0 || !printed_.empty()) &&
           (is_other || request_.offset > piece.size || !piece.bytes.starts_with(printed_));
  }

  Client& client_;
  ReadJobOutput request_;
  bool follows_;
  int64_t attempt_ = 0;
  std::string path_;
  // The last bytes are read again, since an earlier job's file may have been emptied and filled between two looks.
  std::string printed_;
};

Result<int> logs_main(const Arguments& arguments) {
  if (arguments.operands.size() != 1) return fail("give one job's id, as in: allot logs 12.0");
  const std::optional<std::string> typed_lines = arguments.value("lines");
  const std::optional<int64_t> lines = typed_lines ? parse_integer(*typed_lines) : std::nullopt;
  if (typed_lines && lines < 0) return fail("--lines: '{}' is not a number from 0 up", printable(*typed_lines));
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(const JobId job, only_job_named(client, arguments.operands.front()));
  ReadJobOutput request{job, arguments.has("errors"), 0, kLogPieceBytes};
  if (lines) {
    ALLOT_ASSIGN(const JobOutput end, last_lines(client, job, request.errors, *lines, INT64_MAX));
    request.offset = end.offset;
  }
  ALLOT_TRY(LogPrinter(client, request, arguments.has("follow")).print());
  return 0;
}

}  // namespace

Result<JobOutput> last_lines(Client& client, JobId job, bool errors, int64_t lines, int64_t most_bytes) {
  ALLOT_ASSIGN(JobOutput end,
               client.call<JobOutput>(ReadJobOutput{job, errors, {}, std::min(most_bytes, kLogPieceBytes)}));
  while (!start_of_last_lines(end.bytes, lines) && end.offset > 0 && std::ssize(end.bytes) < most_bytes) {
    const int64_t length = std::min(end.offset, kLogPieceBytes);
    ALLOT_ASSIGN(const JobOutput before,
                 client.call<JobOutput>(ReadJobOutput{job, errors, end.offset - length, length}));
    if (std::ssize(before.bytes) != length) return fail("{} shrank while it was read", end.path);
    end.bytes.insert(0, before.bytes);
    end.offset = before.offset;
  }
  const size_t start = start_of_last_lines(end.bytes, lines).value_or(0);
  end.bytes.erase(0, start);
  end.offset += static_cast<int64_t>(start);
  return end;
}

Command logs_command() {
  return {
      .name = "logs",
      .summary = "Print what one of your jobs has written",
      .usage = "[options] ID",
      .options = {{"follow", 'f', Takes::nothing, "", "go on printing until the job has ended"},
                  {"errors|stderr", 'e', Takes::nothing, "", "its errors, where they have a file of their own"},
                  {"lines|tail", 'n', Takes::value, "N", "begin with the last N lines"}},
      .examples = "allot logs 12.3\nallot logs -f -n 20 12",
      .run = logs_main,
  };
}

}  // namespace allot::tools::native
