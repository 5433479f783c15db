#include "negotiator/core/lease_promises.h"

#include <doctest/doctest.h>

namespace allot::negotiator {
namespace {

TEST_CASE("a long lease counts until the agent acknowledges the shorter one after it") {
  LeasePromises promises;
  promises.add(1, Seconds{100}, BootTime{});
  promises.add(2, Seconds{10}, BootTime{Seconds{5}});
  promises.acknowledge(1);
  CHECK(promises.expiry().value() > BootTime{Seconds{100}});
  promises.acknowledge(2);
  CHECK(promises.expiry().value() > BootTime{Seconds{15}});
  CHECK(promises.expiry().value() < BootTime{Seconds{17}});
}

TEST_CASE("an endless lease has no expiry until it is replaced") {
  LeasePromises promises;
  promises.add(1, std::nullopt, BootTime{});
  promises.add(2, Seconds{10}, BootTime{});
  CHECK_FALSE(promises.expiry().has_value());
  promises.acknowledge(2);
  CHECK(promises.expiry().has_value());
}

}  // namespace
}  // namespace allot::negotiator
