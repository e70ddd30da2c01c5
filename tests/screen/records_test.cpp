// What outlives a run: device UUIDs, the quarantine file and the event log.
#include <thread>

#include <dlfcn.h>
#include <gmock/gmock.h>
#include <twofold/error.h>
#include <unistd.h>

#include "device/device_uuid.h"
#include "device/nvml.h"
#include "record/event_log.h"
#include "runtime/units/quarantine.h"
#include "support/origin_json.h"
#include "support/text.h"

namespace twofold::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::MatchesRegex;
using testing::SizeIs;
using testing::ThrowsMessage;

constexpr const char* kTime = "20[0-9]{2}-[0-9]{2}-[0-9]{2}T[0-9:]{8}\\.[0-9]{3}Z";
const DeviceInfo kServer{.name = "Server", .uuid = "GPU-1", .driver = "580"};
const DeviceInfo kDesktop{.name = "Desktop", .uuid = "GPU-2"};
const DeviceInfo kAnonymous{.name = "Anonymous"};

void inParallel(uint32_t threads, const std::function<void(uint32_t)>& work) {
  std::vector<std::jthread> running;
  running.reserve(threads);
  for (uint32_t index = 0; index < threads; ++index) running.emplace_back(work, index);
}

TEST(Uuid, IsSpelledAsNvidiaSmiDoes) {
  EXPECT_EQ(gpuUuid({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 255}),
            "GPU-00010203-0405-0607-0809-0a0b0c0d0eff");
  EXPECT_EQ(gpuUuid({}), "");
}

TEST(Uuid, OfACpuFollowsItsName) {
  EXPECT_THAT(cpuUuid("one"), MatchesRegex("CPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"));
  EXPECT_NE(cpuUuid("one"), cpuUuid("other"));
}

class QuarantineFile : public testing::Test {
 protected:
  TemporaryDirectory directory;
  std::string path = directory.path() / "quarantine.json";
};

TEST_F(QuarantineFile, KeepsEachUnitOnceForItsDevice) {
  Quarantine quarantine(path);
  EXPECT_FALSE(fs::exists(path));
  quarantine.add(kServer, 7, "first");
  quarantine.add(kServer, 7, "second");
  EXPECT_THAT(Quarantine(path).unitsOf(kServer), ElementsAre(7));
  EXPECT_THAT(Quarantine(path).unitsOf(kDesktop), IsEmpty());
  const Json units = Json::parse(readFile(path))["quarantine"]["GPU-1"]["units"];
  ASSERT_THAT(units, SizeIs(1));
  EXPECT_EQ(units[0]["reason"], "first");
  EXPECT_THAT(units[0]["time"].get<std::string>(), MatchesRegex(kTime));
}

TEST_F(QuarantineFile, ReadsWhatPeopleWrite) {
  const std::string text =
      "{\"format\": 1,\r\n\"quarantine\": {\"gpu-1\": {\"units\": [3, {\"unit\": 5}]}}}\r\n";
  std::string wide = "\xFF\xFE";
  for (const char character : text) wide += {character, '\0'};
  for (const std::string& bytes : {text, "\xEF\xBB\xBF" + text}) {
    replaceFile(path, bytes);
    EXPECT_THAT(Quarantine(path).unitsOf(kServer), ElementsAre(3, 5));
  }
  replaceFile(path, wide);
  EXPECT_THAT([&] { Quarantine{path}; },
              testing::ThrowsMessage<UsageError>(HasSubstr("save it as UTF-8")));
  replaceFile(path, "\r\n");
  EXPECT_THAT(Quarantine(path).unitsOf(kServer), IsEmpty());
}

TEST_F(QuarantineFile, RewritingKeepsAllElse) {
  const Json before = Json::parse(R"({"format": 1, "rack": 4, "quarantine":
      {"GPU-2": {"units": [{"unit": 1, "ticket": "T-9"}], "slot": 2}}})");
  const fs::path link = directory.path() / "link.json";
  const fs::perms mode = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_write;
  replaceFile(path, before.dump());
  fs::permissions(path, mode);
  fs::create_symlink(path, link);
  Quarantine(link).add(kServer, 0, "bad");
  Json after = Json::parse(readFile(path));
  EXPECT_EQ(after["quarantine"].erase("GPU-1"), 1);
  EXPECT_EQ(after, before);
  EXPECT_TRUE(fs::is_symlink(link));
  EXPECT_EQ(fs::status(path).permissions(), mode);
}

TEST_F(QuarantineFile, ABadOneIsNamedAndLeftAlone) {
  const auto withUnits = [](const std::string& units) {
    return R"({"format": 1, "quarantine": {"GPU-1": {"units": )" + units + "}}}";
  };
  const std::map<std::string, std::string> causes{
      {R"({"format": 1, "quara)", "not JSON: parse error at line 1"},
      {withUnits("[]") + std::string(3, '\0'), "zero byte"},
      {R"({"format": 1, "launches": {}})", "some other file"},
      {"[1]", "some other file"},
      {R"({"format": 2})", "has format 2"},
      {R"({"quarantine": {}})", "must be the number 1"},
      {R"({"format": 1, "quarantine": []})", "keys are UUIDs"},
      {R"({"format": 1, "quarantine": {"GPU-1": {"units": [1]}, "GPU-1": {}}})", "twice"},
      {withUnits("3"), "no list of"},
      {withUnits("[-1]"), "unit -1"},
      {withUnits("[4294967297]"), "unit 4294967297"},
      {withUnits(R"([{"unit": "3"}])"), "not a number"},
      {std::string(100'000, '['), "nested too deeply"}};
  for (const auto& [text, cause] : causes) {
    fs::remove(path);
    Quarantine earlier(path);
    replaceFile(path, text);
    EXPECT_THAT([&] { return Quarantine(path); }, ThrowsMessage<UsageError>(HasSubstr(cause)));
    EXPECT_THAT([&] { earlier.add(kServer, 2, ""); }, ThrowsMessage<UsageError>(HasSubstr(cause)));
    EXPECT_THAT(earlier.unitsOf(kServer), ElementsAre(2));
    EXPECT_EQ(readFile(path), text);
  }
  EXPECT_THAT([&] { return Quarantine(directory.path()); },
              ThrowsMessage<UsageError>(HasSubstr("not a regular file")));
}

// Separate objects share nothing but the file, as processes do.
TEST_F(QuarantineFile, ConcurrentWritersLoseNothing) {
  inParallel(4, [&](uint32_t writer) {
    for (uint32_t unit = writer; unit < 100; unit += 4) Quarantine(path).add(kServer, unit, "");
  });
  EXPECT_THAT(Quarantine(path).unitsOf(kServer), SizeIs(100));
}

TEST_F(QuarantineFile, ADeviceWithoutUuidIsKeptForTheRun) {
  Quarantine quarantine(path);
  quarantine.add(kServer, 1, "");
  EXPECT_THAT([&] { quarantine.add(kAnonymous, 4, ""); },
              ThrowsMessage<UsageError>(HasSubstr("for this run only")));
  EXPECT_THAT(quarantine.unitsOf(kAnonymous), ElementsAre(4));
  quarantine.reload();
  EXPECT_THAT(quarantine.unitsOf(kAnonymous), IsEmpty());
  EXPECT_THAT(quarantine.unitsOf(kServer), ElementsAre(1));
}

class Log : public testing::Test {
 protected:
  // The runtime then finds it by name, ahead of a real one.
  void SetUp() override { ASSERT_TRUE(dlopen(FAKE_NVML, RTLD_NOW)) << dlerror(); }

  std::vector<Json> events() const {
    std::vector<Json> parsed;
    for (const std::string& line : split(readFile(path), "\n"))
      parsed.push_back(Json::parse(line, nullptr, /*allow_exceptions=*/false));
    return parsed;
  }

  TemporaryDirectory directory;
  std::string path = directory.path() / "events.jsonl";
};

using Energy = Log;

TEST_F(Energy, IsKnownOnlyWhereNvmlCountsIt) {
  EXPECT_EQ(readMillijoules(kServer.uuid), uint64_t{1} << 34);
  EXPECT_EQ(readMillijoules(kDesktop.uuid), std::nullopt);
  EXPECT_EQ(readMillijoules(kAnonymous.uuid), std::nullopt);
}

TEST_F(Log, AnEventSaysWhoWhereAndWhen) {
  const FaultRecord fault{.kind = "mismatch", .kernel = "two\nlines"};
  EventLog(path).faultDetected(kServer, fault);
  EventLog(path).faultResolved(kServer, {.kernel = "not UTF-8: \xFF"});
  ASSERT_THAT(events(), SizeIs(2));
  Json event = events()[0];
  EXPECT_THAT(event["time"].get<std::string>(), MatchesRegex(kTime));
  EXPECT_EQ(event["format"], 1);
  EXPECT_EQ(event["event"], "fault_detected");
  EXPECT_EQ(event["pid"], getpid());
  EXPECT_EQ(event["host"], currentOrigin().host);
  EXPECT_THAT(event["twofold_version"].get<std::string>(), MatchesRegex("[0-9.]+"));
  EXPECT_THAT(event["program_hash"].get<std::string>(), MatchesRegex("xxh128:[0-9a-f]{32}"));
  EXPECT_EQ(event["device"].dump(),
            R"({"name":"Server","uuid":"GPU-1","driver":"580","pci_address":null})");
  EXPECT_EQ(event["fault"], faultToJson(fault));
  EXPECT_EQ(events()[1]["event"], "fault_resolved");
}

TEST_F(Log, TelemetryIsNullWhereNvmlHasNone) {
  const EventLog log(path);
  for (const DeviceInfo& device : {kServer, kDesktop, DeviceInfo{.uuid = "GPU-3"}, kAnonymous})
    log.deviceOpened(device);
  const auto telemetry = [](const Json& celsius, const Json& sm, const Json& memory,
                            const Json& corrected, const Json& uncorrected) {
    return Json{{"temperature_c", celsius},
                {"sm_clock_mhz", sm},
                {"memory_clock_mhz", memory},
                {"ecc_corrected", corrected},
                {"ecc_uncorrected", uncorrected}};
  };
  ASSERT_THAT(events(), SizeIs(4));
  EXPECT_EQ(events()[0]["telemetry"], telemetry(61, 1001, 1002, uint64_t{1} << 33, 2));
  EXPECT_EQ(events()[1]["telemetry"], telemetry(48, 1001, 1002, {}, {}));
  EXPECT_EQ(events()[2]["telemetry"], telemetry({}, {}, {}, {}, {}));
  EXPECT_EQ(events()[3]["device"]["uuid"], Json());
}

TEST_F(Log, ACutLineDoesNotSwallowTheNext) {
  const EventLog log(path);
  log.deviceOpened(kServer);
  fs::resize_file(path, 20);
  log.deviceOpened(kServer);
  ASSERT_THAT(events(), SizeIs(2));
  EXPECT_TRUE(events()[0].is_discarded());
  EXPECT_EQ(events()[1]["event"], "device_opened");
}

TEST_F(Log, ConcurrentWritersKeepTheirLinesWhole) {
  inParallel(4, [&](uint32_t) {
    const EventLog log(path);
    for (int count = 0; count < 10; ++count)
      log.faultDetected(kServer, {.description = std::string(5000, 'x')});
  });
  EXPECT_EQ(std::ranges::count(readFile(path), '\n'), 40);
  EXPECT_EQ(std::ranges::count_if(events(), &Json::is_object), 40);
}

TEST_F(Log, AFullDiskIsReportedOnce) {
  const EventLog log("/dev/full");
  testing::internal::CaptureStderr();
  log.deviceOpened(kServer);
  log.deviceOpened(kServer);
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              MatchesRegex("twofold: the log is missing events: [^\n]*No space[^\n]*\n"));
}

}  // namespace
}  // namespace twofold::test
