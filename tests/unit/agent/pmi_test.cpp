#include <deque>
#include <list>

#include <doctest/doctest.h>

#include "schema/base/text.h"
#include "startd_agent/shepherd/pmi/pmi_server.h"

namespace allot::agent {
namespace {

// A step of three ranks, 0 and 2 on n1 and 1 on n2, whose letters wait until they are delivered.
class TwoServers {
 public:
  TwoServers() {
    const StepPlace place{0, {{"n1", 0, 2, {0, 2}}, {"n2", 2, 1, {1}}}};
    for (const int share : {0, 1}) {
      PmiExchange& exchange = exchanges.emplace_back(PmiSetup{"step", place, share}, [this, share](const FromPmi& one) {
        news.push_back(one);
        if (one.letter) post_.emplace_back(1 - share, *one.letter);
      });
      servers_.emplace_back(exchange,
                            [this, share](int task, const std::string& bytes) { heard_[task * 2 + share] += bytes; });
    }
  }

  // Byte by byte, and returns what the rank has been told since it last listened.
  std::string say(int rank, std::string_view text) {
    for (const char& byte : text) servers_[rank % 2].on_bytes(rank / 2, {&byte, 1});
    return std::exchange(heard_[rank], {});
  }
  std::string say2(int rank, std::string_view text) {
    const std::string answer = say(rank, text.empty() ? "" : fmt::format("{:<6}{}", text.size(), text));
    return answer.substr(std::min<size_t>(answer.size(), 6));
  }
  void deliver() {
    for (; !post_.empty(); post_.pop_front()) {
      post_.front().second.from = post_.front().first == 0 ? "n2" : "n1";
      exchanges[post_.front().first].on_letter(post_.front().second);
    }
  }

  std::deque<PmiExchange> exchanges;
  std::vector<FromPmi> news;

 private:
  std::deque<PmiServer> servers_;
  std::list<std::pair<int, Letter>> post_;
  std::map<int, std::string> heard_;
};

TEST_CASE("PMI 1: what a rank puts is seen on every machine after the barrier, which waits for all") {
  TwoServers step;
  CHECK(step.say(1, "cmd=init pmi_version=1 pmi_subversion=1\n") ==
        "cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=1\n");
  CHECK(step.say(1, "cmd=put kvsname=step key=card value=a b=c\n") == "cmd=put_result rc=0\n");
  CHECK(step.say(1, "cmd=barrier_in\n") == "");
  CHECK(step.say(0, "cmd=get kvsname=step key=card\n") == "cmd=get_result rc=1 found=FALSE\n");
  CHECK(step.say(0, "cmd=barrier_in\n") == "");
  step.deliver();
  CHECK(step.say(0, "") + step.say(1, "") == "");
  CHECK(step.say(2, "cmd=barrier_in\n") == "cmd=barrier_out rc=0\n");
  CHECK(step.say(2, "cmd=get kvsname=step key=card\n") == "cmd=get_result rc=0 found=TRUE value=a b=c\n");
  step.deliver();
  CHECK(step.say(1, "") == "cmd=barrier_out rc=0\n");
  CHECK(step.say(1, "mcmd=spawn\nnprocs=2\nendcmd\n") == "cmd=spawn_result rc=1\n");
}

TEST_CASE("PMI 2: a rank waits for its machine's value, and may begin again after it has finalized") {
  TwoServers step;
  for (const int rank : {0, 2}) step.say(rank, "cmd=init pmi_version=2 pmi_subversion=0\n");
  CHECK(step.say2(2, "cmd=fullinit;pmirank=2;").find("rank=2;size=3;") != std::string::npos);
  CHECK(step.say2(2, "cmd=info-getnodeattr;thrid=9;key=shm;wait=TRUE;") == "");
  CHECK(step.say2(0, "cmd=info-putnodeattr;key=shm;value=a;;b;") == "cmd=info-putnodeattr-response;rc=0;");
  CHECK(step.say2(2, "") == "cmd=info-getnodeattr-response;thrid=9;rc=0;found=TRUE;value=a;;b;");
  CHECK(step.say2(2, "cmd=kvs-get;key=none;") == "cmd=kvs-get-response;rc=0;found=FALSE;");
  CHECK(step.say2(2, "cmd=finalize;") == "cmd=finalize-response;rc=0;");
  CHECK(step.news.back().finalized == 1);
  CHECK(step.say(2, "cmd=init pmi_version=2\n").starts_with("cmd=response_to_init"));
}

TEST_CASE("an abort never looks like success unless it asks to") {
  TwoServers step;
  for (const auto& [code, status] : {std::pair(7, 7), {256, 1}, {-1, 255}, {0, 0}}) {
    step.say(0, fmt::format("cmd=abort exitcode={}\n", code));
    CHECK(step.news.back().aborted.value_or(Outcome{.exit_code = -1}).exit_code == status);
  }
}

TEST_CASE("a question about a rank is answered by its machine") {
  TwoServers step;
  step.exchanges[1].set_publisher(
      [](int rank, const PmiExchange::Delivery& deliver) { deliver(fmt::format("of {}", rank)); });
  std::string answers;
  for (int i = 0; i < 2; ++i) step.exchanges[0].ask(1, [&](const std::string& data) { answers += data; });
  step.deliver();
  CHECK(answers == "of 1of 1");
}

TEST_CASE("the mapping of ranks to machines is as short as it can be") {
  CHECK(process_mapping({0, 0, 1, 1}) == "(vector,(0,2,2))");
  CHECK(process_mapping({0, 1, 0, 1, 0}) == "(vector,(0,2,1))");
  CHECK(process_mapping({0, 0, 0, 1}) == "(vector,(0,1,3),(1,1,1))");
  CHECK(process_mapping({0, 1, 0, 0}) == "(vector,(0,2,1),(0,1,2))");
  std::vector<int> ragged;
  for (int machine = 0; machine < 500; ++machine) ragged.insert(ragged.end(), 1 + machine % 2, machine);
  CHECK(!process_mapping(ragged));
}

}  // namespace
}  // namespace allot::agent
