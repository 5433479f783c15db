// When each licence server or probe is asked, and what its answers leave the pool.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "negotiator/core/licences/checkouts.h"
#include "negotiator/core/outbox.h"

namespace allot::negotiator {

// One run of a command is under way at a time. When it fails, its last answer stands. Nothing is kept on disk: a new
// negotiator grants a token only once it has had an answer of its own.
class Probes {
 public:
  Probes(Outbox& outbox, Scheduler& scheduler, const Now& now);
  Probes(const Probes&) = delete;
  Probes& operator=(const Probes&) = delete;

  // A token keeps its answer for as long as it stands for the same feature.
  void configure(const TokenSettings& settings);
  // Ends the pause of every command that is not running.
  void ask_again();
  void start_due();
  // The answer to a command that a reload has since changed is dropped.
  void on_finished(uint64_t serial, const ProbeAnswers& answers, const Settings& settings);

  std::optional<BootTime> next_deadline() const;
  std::vector<std::string> problems() const;
  // Adds what the last reports said to each token's row, with the names of who holds the seats if `with_holders`.
  void describe(LimitList& list, bool with_holders) const;
  // What the servers issue, by resource.
  Tres issued() const;
  // Whether that has changed since the last call.
  bool take_reissued() { return std::exchange(reissued_, false); }

 private:
  struct Source {
    LicenceServer server;
    std::optional<BootTime> due;  // absent while it runs
    uint64_t serial = 0;          // of the run under way
  };

  struct Token {
    std::string source;
    std::string feature;
    TokenSupply supply;
    std::string fault;  // of the last run, as a clause about the source
    bool running = false;
    std::vector<HeldSeats> ended;  // during the run under way
    std::optional<WallTime> read_at;
    MatchedSeats seats;
    bool is_unbounded = false;  // its probe prints a number, and it has no NAME_LIMIT to take that from
  };

  void on_given_back(const Claim& claim, const Tres& kept);
  void take_answer(const std::string& name, Token& token, const TokenAnswer& answer, const CheckoutMatcher* matcher);

  Outbox& outbox_;
  Scheduler& scheduler_;
  const Now& now_;
  std::map<std::string, Source> sources_;  // by what messages call them
  std::map<std::string, Token, std::less<>> tokens_;
  uint64_t last_serial_ = 0;
  bool reissued_ = false;
};

}  // namespace allot::negotiator
