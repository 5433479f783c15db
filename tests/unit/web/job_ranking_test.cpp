#include "schema/jobs/job_ranking.h"

#include <algorithm>
#include <numeric>
#include <random>

#include <doctest/doctest.h>

#include "schema/base/text.h"
#include "schema/jobs/job_state.h"
#include "schema/jobs/job_summary.h"

namespace allot {
namespace {

bool search_finds(JobSearch search, const AdText& job) {
  search.rows = 1;
  JobRanking ranking = JobRanking::of(search, {}).value();
  ranking.add("a", 7, [&] { return job; }, {{0, 10, 1}});
  return !ranking.empty();
}

}  // namespace

TEST_CASE("a search is for ids and whole words, in any letter case") {
  const AdText job = {{"Owner", R"("alice")"},
                      {"JobBatchName", R"("Über (a+b) \"x\" 2024 run_12")"},
                      {"Cmd", R"("/bin/sleep")"},
                      {"Arguments", "\"60 \xff tail\""},
                      {"ConcurrencyLimits", R"("db2:3,large.nfs")"},
                      {"Environment", R"("SECRET=hunter2")"},
                      {"Account", "Environment"}};
  for (const char* words :
       {"ALICE über", "(a+b) \"x", "2024", "7", "7.9", "sleep", "db2", "db*", "*ber", "run", "tail"})
    CHECK_MESSAGE(search_finds({.words = split_list(words, " ")}, job), words);
  for (const char* words : {"alice bob", "ali", "a.ice", "bin", "db", "nfs", "202", "60", "7.10", "*hunter*"})
    CHECK_MESSAGE(!search_finds({.words = split_list(words, " ")}, job), words);
  CHECK(search_finds({.token = "DB2"}, job));
  CHECK(!search_finds({.token = "db"}, job));
}

TEST_CASE("a search takes ids as a listing gives them, and keeps only those jobs of a row") {
  const auto found = [](const std::string& word) {
    JobRanking ranking = JobRanking::of({.words = {word}, .rows = 1}, {}).value();
    ranking.add("a", 7, [] { return AdText{{"JobBatchName", R"("run 8")"}}; }, {{2, 10, 2}});
    return ranking.empty() ? "" : describe_jobs(7, ranking.take_first().block.procs);
  };
  const std::pair<const char*, const char*> cases[] = {
      {"7.2-20:2", "7.2-20:2"}, {"7.*", "7.2-20:2"}, {"7.5-9", "7.6-8:2"}, {"7.0-99:3", "7.6-18:6"},
      {"7.4", "7.4"},           {"7.1-19:2", ""},    {"7.21-30", ""},      {"8.*", ""}};
  for (const auto& [word, ids] : cases) CHECK(found(word) == ids);
}

TEST_CASE("a search names each state as a listing does") {
  for (int end = 0; end <= static_cast<int>(EndState::requeued); ++end) {
    for (const char* status : {"1", "2", "3", "4", "5"}) {
      const AdText job = {{"JobStatus", status},
                          {"EndState", classad::quote(end_state_name(static_cast<EndState>(end)))}};
      CHECK(search_finds({.states = {summarise_job(classad::Ad::from_text(job).value(), {}).state}}, job));
    }
  }
}

TEST_CASE("any page of a ranking is that of a full sort, in whatever order the jobs come") {
  std::mt19937 random(1);
  std::vector<int64_t> clusters(200);
  std::iota(clusters.begin(), clusters.end(), 1);
  const auto submitted = [](int64_t cluster) { return cluster * 7 % 13; };
  for (int round = 0; round < 20; ++round) {
    const JobSearch search{.order = JobOrder::submitted, .descending = round % 2 == 0, .skip = round * 10, .rows = 10};
    JobRanking ranking = JobRanking::of(search, {}).value();
    std::ranges::shuffle(clusters, random);
    for (const int64_t cluster : clusters)
      ranking.add("a", cluster, [&] { return AdText{{"QDate", std::to_string(submitted(cluster))}}; }, {{0, 3, 1}});
    CHECK(ranking.totals() == JobTotals{200, {{"waiting", 600}}});
    std::ranges::sort(clusters, {}, [&](int64_t cluster) { return std::pair(submitted(cluster), cluster); });
    if (search.descending) std::ranges::reverse(clusters);
    ranking.drop_first(search.skip);
    for (int64_t row = 0; row < search.rows; ++row)
      CHECK(ranking.take_first().cluster == clusters.at(search.skip + row));
    CHECK(ranking.empty());
  }
}

}  // namespace allot
