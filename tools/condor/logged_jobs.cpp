#include "tools/condor/logged_jobs.h"

#include <ctime>
#include <map>

#include "schema/base/clock.h"
#include "schema/base/units.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_id.h"
#include "schema/jobs/job_state.h"

namespace allot::tools::condor {
namespace {

using EventLines = std::vector<std::string_view>;

// What follows `mark` in the event's first line that has it.
std::optional<std::string_view> text_after(const EventLines& lines, std::string_view mark) {
  for (const std::string_view line : lines) {
    if (const size_t at = line.find(mark); at != std::string_view::npos) return line.substr(at + mark.size());
  }
  return std::nullopt;
}

void set_number_after(classad::Ad& ad, attr::Name name, const EventLines& lines, std::string_view mark) {
  const std::vector<std::string> words = split_list(text_after(lines, mark).value_or(""), " )");
  if (const auto number = words.empty() ? std::nullopt : parse_integer(words[0])) ad.set(name, *number);
}

// From "Usr 0 00:01:02, Sys 0 00:00:03  -  Total Remote Usage".
void set_cpu_times(classad::Ad& ad, const EventLines& lines) {
  for (const std::string_view line : lines) {
    const std::vector<std::string> words = split_list(line, " \t,:");
    if (!line.ends_with("Total Remote Usage") || words.size() < 10) continue;
    for (const auto& [name, first] : {std::pair{attr::kRemoteUserCpu, 1}, std::pair{attr::kRemoteSysCpu, 6}}) {
      const auto part = [&, first = first](int place) { return parse_real(words[first + place]).value_or(0); };
      ad.set(name, ((part(0) * 24 + part(1)) * 60 + part(2)) * 60 + part(3));
    }
  }
}

void end_logged_run(classad::Ad& ad, int64_t time) {
  if (ad.get_integer(attr::kJobStatus) != static_cast<int>(JobStatus::running)) return;
  const int64_t length = time - ad.get_integer(attr::kJobCurrentStartDate).value_or(time);
  ad.set(attr::kRemoteWallClockTime, ad.get_integer(attr::kRemoteWallClockTime).value_or(0) + length);
}

void apply_logged_event(classad::Ad& ad, int64_t code, int64_t time, const EventLines& lines) {
  const auto enter = [&](JobStatus status) {
    end_logged_run(ad, time);
    ad.set(attr::kJobStatus, static_cast<int>(status));
    ad.set(attr::kEnteredCurrentStatus, time);
  };
  const std::string_view reason = lines.size() > 1 ? lines[1] : "";
  if (code == 0) {
    enter(JobStatus::idle);
    ad.set(attr::kQDate, time);
    ad.set(attr::kSubmitHost, text_after(lines, "host: ").value_or(""));
  } else if (code == 1) {
    enter(JobStatus::running);
    ad.set(attr::kJobCurrentStartDate, time);
    ad.set(attr::kNumJobStarts, ad.get_integer(attr::kNumJobStarts).value_or(0) + 1);
    ad.set(attr::kLastRemoteHost, text_after(lines, "SlotName: ").value_or(text_after(lines, "host: ").value_or("")));
  } else if (code == 4 || code == 13) {
    enter(JobStatus::idle);
    ad.erase(attr::kHoldReason);
  } else if (code == 5) {
    enter(JobStatus::completed);
    ad.set(attr::kCompletionDate, time);
    ad.set(attr::kExitBySignal, text_after(lines, "(signal ").has_value());
    set_number_after(ad, attr::kExitCode, lines, "(return value ");
    set_number_after(ad, attr::kExitSignal, lines, "(signal ");
    set_cpu_times(ad, lines);
  } else if (code == 9) {
    enter(JobStatus::removed);
    ad.set(attr::kRemoveReason, reason);
  } else if (code == 12) {
    enter(JobStatus::held);
    ad.set(attr::kHoldReason, reason);
    set_number_after(ad, attr::kHoldReasonCode, lines, "Code ");
    set_number_after(ad, attr::kHoldReasonSubCode, lines, "Subcode ");
  }
}

// "2026-03-01 10:00:00", or "03/01 10:00:00" in an old log.
int64_t logged_time(const std::string& day, const std::string& clock) {
  const std::string text = day.find('T') != std::string::npos ? day : day + "T" + clock;
  const Result<WallTime> time = parse_timestamp(text.substr(0, text.find('.')), read_clocks().wall, Bias::past);
  return time ? unix_seconds(*time) : 0;
}

}  // namespace

std::vector<ListedJobs> jobs_in_log(std::string_view text, const std::string& path, const std::string& owner) {
  std::map<JobId, classad::Ad> ads;
  EventLines lines;
  for (const std::string_view line : split_exact(text, '\n')) {
    if (!line.starts_with("...")) {
      if (!trim(line).empty()) lines.push_back(trim(line));
      continue;
    }
    // A heading starts "005 (012.003.000) DAY TIME".
    const EventLines event = std::exchange(lines, {});
    const std::vector<std::string> words = split_list(event.empty() ? "" : event[0], " ()");
    const std::vector<std::string> id = split_list(words.size() < 4 ? "" : words[1], ".");
    if (id.size() != 3 || !parse_integer(words[0]) || !parse_integer(id[0]) || !parse_integer(id[1])) continue;
    apply_logged_event(ads[{parse_integer(id[0]).value_or(0), parse_integer(id[1]).value_or(0)}],
                       parse_integer(words[0]).value_or(0), logged_time(words[2], words[3]), event);
  }
  std::vector<ListedJobs> jobs;
  for (auto& [id, ad] : ads) {
    ad.set(attr::kClusterId, id.cluster);
    ad.set(attr::kOwner, owner);
    ad.set(attr::kCmd, "???");
    ad.set(attr::kUserLog, path);
    jobs.push_back({"localhost", id.cluster, {id.proc, 1, 1}, std::make_shared<const classad::Ad>(std::move(ad))});
  }
  return jobs;
}

}  // namespace allot::tools::condor
