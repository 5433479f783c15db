#include "tools/pool/diagnosis.h"

#include <doctest/doctest.h>

#include "schema/base/text.h"
#include "schema/pool/inspection.h"

namespace allot::tools {
namespace {

Examination healthy_pool() {
  Examination all;
  all.here = {.release = "1", .boot_id = "login", .folders = {{"/home/alice", {7, 100, true}}}};
  all.pool.head.release = "1";
  for (const char* name : {"n1", "n2", "n3"}) {
    all.pool.machines.push_back(
        {.name = name, .boot_id = name, .folders = {{"/home/alice", {9, 100, true}}}, .has_cgroups = true});
  }
  return all;
}

std::string faults_in(const Examination& all) {
  std::vector<std::string> lines;
  for (const Finding& finding : diagnose(all)) {
    for (const std::string& fault : finding.faults)
      lines.push_back(finding.topic + ": " + fault.substr(0, fault.find(',')));
  }
  return join(lines, "\n");
}

}  // namespace

TEST_CASE("the doctor names the machines that share a fault once") {
  Examination all = healthy_pool();
  CHECK(faults_in(all).empty());
  all.pool.machines[0].clock_ahead = all.pool.machines[1].clock_ahead = Seconds{-90};
  all.pool.machines[2].clock_ahead = Millis{900};
  all.pool.releases["agent n3"] = "0";
  all.pool.machines[2].disks = {{"/scratch", int64_t{10} << 30, int64_t{1} << 40}};
  CHECK(faults_in(all) ==
        "versions: agent n3: release 0\nclocks: n[1-2]: its clock is 1m30s behind the negotiator's\n"
        "disks: n3: the disk of /scratch has only 10240 MiB free.");
}

TEST_CASE("cloned local disks are not a shared folder, and the file server's own is") {
  Examination all = healthy_pool();
  all.pool.machines[0].folders["/home/alice"].on_network = false;
  CHECK(faults_in(all).empty());
  all.here.folders["/home/alice"].on_network = false;
  CHECK(faults_in(all) == "folders: n1: its /home/alice is not the one here");
}

TEST_CASE("logind's last word on RemoveIPC counts, and otherwise its shipped default") {
  CHECK(logind_removes_ipc({}));
  CHECK(logind_removes_ipc({"[Login]\n#RemoveIPC=yes\n"}));
  CHECK_FALSE(logind_removes_ipc({"[Login]\n#RemoveIPC=no\n"}));
  CHECK_FALSE(logind_removes_ipc({"RemoveIPC=yes\n", "[Login]\r\nRemoveIPC = no\r\n"}));
}

}  // namespace allot::tools
