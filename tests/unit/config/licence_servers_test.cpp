#include "schema/resources/amount.h"
#include "tests/unit/config/settings_fixture.h"
#include "tests/unit/containing.h"

namespace allot::config {

TEST_CASE("a licence server defines its tokens, under their own limits and no default") {
  const LoadedSettings result = loaded(
      "CONCURRENCY_LIMIT_DEFAULT = 1\nLIMIT_PROBE_INTERVAL = 20\nDC_LIMIT = 3\n"
      "licenseserver = chips command=\"lmstat -a -c 27000@lic # all\" \\\n  Features=VCS:VCS_Net, dc:111,verdi # "
      "three\n"
      "LicenseServer=farm Command=rlmstat Format=RLM Interval=5 Features=nuke@farm:nuke_r\n"
      "matlab@flex_LIMIT=2\nMatlab@flex_LIMIT_PROBE = lmstat\nNOTE@=end\ntext\n@end\n");
  const TokenSettings& tokens = result.settings.tokens;
  CHECK(result.warnings.empty());
  CHECK(tokens.servers.at(0) == LicenceServer{"chips",
                                              "lmstat -a -c 27000@lic # all",
                                              Seconds{20},
                                              ReportFormat::flexlm,
                                              {{"dc", "111"}, {"vcs", "VCS_Net"}, {"verdi", "verdi"}},
                                              "config:4"});
  CHECK(tokens.servers.at(1).format == ReportFormat::rlm);
  CHECK(tokens.limits.at("vcs").maximum == kLargestAmount);
  CHECK(tokens.limits.at("dc").maximum == Amount::whole(3));
  CHECK(tokens.limits.at("matlab@flex").maximum == Amount::whole(2));
  CHECK(tokens.probes.size() == 5);
}

TEST_CASE("a licence server's record is refused with its cause") {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"LicenseServer=a Features=x", "needs a command"},
      {"LicenseServer=a Command=c", "needs its features"},
      {"LicenseServer=a Command=c Feature=x", "did you mean Features?"},
      {"LicenceServer=a Command=c Features=x", "did you mean LicenseServer?"},
      {"LicenseServer=a Command=c Features=x Format=lmx", "rlm"},
      {"LicenseServer=a Command=c Features=x Interval=0", "Interval"},
      {"LicenseServer=a Command=c Features=x:", "TOKEN:FEATURE"},
      {"LicenseServer=a Command=c Features=x:A,X:B", "named twice"},
      {"LicenseServer=a Command=c Features=x:A,y:A", "would both hand out"},
      {"LicenseServer=a Command=c Features=x\nLicenseServer=A Command=c Features=y", "already described at config:1"},
      {"LicenseServer=a Command=c Features=x\nLicenseServer=b Command=c Features=x", "already served by a"},
      {"LicenseServer=a Command=c Features=x\nX_LIMIT_PROBE = c", "also has X_LIMIT_PROBE"},
  };
  for (const auto& [text, message] : cases) CHECK(fault_in(text) == Containing{message});
}

TEST_CASE("a cap on a licence that nothing defines is told the nearest name") {
  const std::string server = "LicenseServer=a Command=c Features=matlab:MLM\n";
  for (const char* line : {"LimitName=x Max=license/matlb:2", "LimitName=x Max=license/mlm:50%",
                           "CONCURRENCY_LIMIT_DEFAULT = 5\nReserveName=x JobsUnder=5 Min=license/mtlab:1"})
    CHECK(join(loaded(server + line).warnings) == Containing{"did you mean matlab?"});
  for (const char* line :
       {"LimitName=x Max=license/matlab:2", "CONCURRENCY_LIMIT_DEFAULT = 5\nLimitName=x Max=license/db:2",
        "CONCURRENCY_LIMIT_DEFAULT_NFS = 5\nLimitName=x Max=license/nfs.a:2"})
    CHECK(loaded(server + line).warnings.empty());
}

}  // namespace allot::config
