// What a record says of where it came from.
#include "intercept/protected_run.h"
#include "report/json.h"
#include "report/run_reader.h"
#include "report/summary.h"
#include "support/fault_json.h"
#include "support/files.h"

namespace twofold::test {
namespace {

using testing::HasSubstr;
using testing::MatchesRegex;

class Recorded : public testing::Test {
 protected:
  Json recordOf(const Strings& arguments) {
    const SubprocessResult result = runTwofold(
        arguments + Strings{"--report", file, "--"} + client({"InPlace"}), {{"RANK", "5"}});
    EXPECT_EQ(result.status, 0) << result.errors;
    return Json::parse(readFile(file));
  }

  static void expectOrigin(const Json& record) {
    EXPECT_THAT(record.at("started").get<std::string>(), MatchesRegex("[0-9-]{10}T[0-9:.]{12}Z"));
    EXPECT_EQ(record.at("host"), currentOrigin().host);
    EXPECT_THAT(runTwofold({"--version"}).output,
                HasSubstr(record.at("twofold_version").get<std::string>()));
    EXPECT_NE(record.at("devices").at(0).at("uuid"), Json());
    EXPECT_NE(record.at("devices").at(0).at("driver"), "");
    const Json& process = record.at("processes").at(0);
    EXPECT_EQ(process.at("rank"), 5);
    EXPECT_EQ(process.at("program"), client({}).at(0));
    EXPECT_THAT(process.at("program_hash").get<std::string>(), MatchesRegex("xxh128:[0-9a-f]{32}"));
  }

  TemporaryDirectory directory;
  std::string file = directory.path() / "record.json";
};

TEST_F(Recorded, RunSaysWhenWhereAndWithWhat) {
  const std::string bundle = directory.path() / "bundle";
  const Json record = recordOf({"run", "--bundle", bundle, "--freeze"});
  expectOrigin(record);
  EXPECT_EQ(record.at("kernels").at(0).at("device_uuid"), record.at("devices").at(0).at("uuid"));
  EXPECT_EQ(record.at("bundle").at("path"), bundle);
  EXPECT_EQ(record.at("bundle").at("hash"), describeBundle(bundle).value().hash);
}

TEST_F(Recorded, QuarantineThatMatchesNothingIsNamed) {
  const std::string uuid = recordOf({"run"}).at("devices").at(0).at("uuid");
  const std::string list = directory.path() / "list.json";
  const Json devices{{uuid, {{"units", {1000}}}}, {"GPU-Slip", {{"units", {1}}}}};
  replaceFile(list, Json{{"format", 1}, {"quarantine", devices}}.dump());
  const Strings notes = recordOf({"run", "--quarantine", list}).at("notes");
  EXPECT_THAT(notes, testing::Contains(testing::EndsWith("did not use: GPU-Slip")));
  EXPECT_THAT(notes, testing::Contains(testing::EndsWith("does not have: 1000")));
}

TEST_F(Recorded, FaultNamesItsProcessAndDevice) {
  const Json record = recordOf({"run", "--checkpoint", "--fault", "kernel=advance"});
  const Json& fault = record.at("faults").at("events").at(0);
  EXPECT_EQ(fault.at("pid"), record.at("processes").at(0).at("pid"));
  EXPECT_EQ(fault.at("device_uuid"), record.at("devices").at(0).at("uuid"));
  EXPECT_FALSE(fault.at("evidence").empty());
}

TEST_F(Recorded, CampaignSaysSoForEachSitting) {
  const Json record = recordOf({"inject", "--scheme", "none", "--trials", "1"});
  ASSERT_EQ(record.at("sittings").size(), 1);
  expectOrigin(record.at("sittings").at(0));
  EXPECT_EQ(record.at("started"), record.at("sittings").at(0).at("started"));
}

TEST(RunRecord, IsReadBackWhole) {
  RunOutcome outcome{.scheme = "diverse", .programStatus = 0, .origin = currentOrigin("bundle")};
  RunRecord& record = outcome.record;
  record.devices = {{"H100", "GPU-11111111-0", "0000:01:00.0", "580"},
                    {"H100", "GPU-22222222-0", "0000:02:00.0", "580"}};
  for (const DeviceRecord& device : record.devices) {
    record.kernels.push_back({.name = "blur",
                              .scheme = "diverse",
                              .device = device.name,
                              .launches = 1,
                              .deviceUuid = device.uuid});
  }
  record.protectedLaunches = 2;
  record.processes = {currentProcess()};
  record.faults = {{.kind = "mismatch",
                    .device = "H100",
                    .recovered = true,
                    .quarantined = {7},
                    .evidence = {"ecc"},
                    .deviceUuid = "GPU-22222222-0",
                    .process = 9}};
  record.notes = {"a note"};
  record.gaps = {"a gap"};
  const RunOutcome read = readRunRecord(JsonField::parse(toJson(outcome), "record"));
  EXPECT_EQ(toJson(read), toJson(outcome));
  EXPECT_EQ(verdictNameOf(read), "partly_checked");
  EXPECT_THAT(summarise(read),
              testing::ContainsRegex("blur +GPU-11111111 +1 .*blur +GPU-22222222"));
  EXPECT_THAT(summarise(read), HasSubstr("unit 7 of H100 (GPU-22222222-0)"));
}

}  // namespace
}  // namespace twofold::test
