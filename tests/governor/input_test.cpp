// Files, batteries, the command, and the preloaded library.
#include <dlfcn.h>
#include <twofold/governor.h>

#include "cli/refusal.h"
#include "support/files.h"
#include "support/installation.h"
#include "support/text.h"

namespace twofold::test {
namespace {

using namespace governor;
using namespace testing;
namespace fs = std::filesystem;

constexpr const char* kChoices = EXAMPLES "/synthetic_choices.csv";
constexpr const char* kSamples = EXAMPLES "/h200_samples.csv";
constexpr const char* kSupplies = "TWOFOLD_POWER_SUPPLY";

class WithFiles : public Test {
 protected:
  WithFiles() { setenv(kSupplies, supplies_.c_str(), 1); }
  ~WithFiles() override { unsetenv(kSupplies); }

  std::string fileWith(const std::string& text) const {
    replaceFile(directory_.path() / "file", text);
    return directory_.path() / "file";
  }

  void supply(const char* name, const std::string& attributes) const {
    fs::create_directories(supplies_ / name);
    for (const std::string& attribute : split(attributes, " ")) {
      const Strings parts = split(attribute, "=");
      replaceFile(supplies_ / name / parts[0], parts[1] + "\n");
    }
  }

  // 10 minutes.
  void addLowBattery() const {
    supply("BAT0",
           "type=Battery status=Discharging energy_now=2000000 energy_full=50000000 "
           "power_now=12000000");
  }

 private:
  TemporaryDirectory directory_;
  fs::path supplies_ = directory_.path() / "supplies";
};

using ChoiceFile = WithFiles;

TEST_F(ChoiceFile, LoadsTheSameAsSpreadsheetsSaveIt) {
  for (const char* text : {
           "choice,1280x720,640x360\n1280x720,90,120.5\n640x360,15,30\n",
           "\xEF\xBB\xBFsep=;\r\nChoice;1280x720;640x360;;\r\n1280x720;90;120,5;;\r\n;;;;"
           "\r\n640x360;15;30",
           "Choice of resolution\r\r\"choice\",\"1280 \u00D7 720\",\"640X360\"\r\"1280 x "
           "720\",\"90\",\"120,5\"\r640x360, 15 ,3E1\r",
           "640x360 (s)\twho\t1280x720 [h]\tchoice\n7230\tA, "
           "B\t1.5\t1280x720\n1800\t\t0.25\t640x360\n",
           "choice,1280x720,640x360,note\n1280x720,90,120.5,\"two\n\nlines, "
           "\"\"quoted\"\"\"\n640x360,15,30\n",
           "choice,1280x720,640x360,note\n1280x720,90,120.5,\"a\n\"\n640x360,15,30,\"b\n# c\"\n",
       }) {
    SCOPED_TRACE(text);
    const Choices choices = readChoices(fileWith(text));
    EXPECT_THAT(choices.resolutions, ElementsAre(Resolution{1280, 720}, Resolution{640, 360}));
    EXPECT_THAT(choices.rows, ElementsAre(FieldsAre(ElementsAre(5400, 7230), 0),
                                          FieldsAre(ElementsAre(900, 1800), 1)));
  }
}

TEST_F(ChoiceFile, IsRefusedWithTheLineAndTheCause) {
  const std::string headings = "choice,8x8,4x4,note\n";
  std::string many = headings;
  for (int row = 0; row <= 100'000; ++row) many += "8x8,1,2\n";
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "has no line of headings with 'choice'"},
           {std::string("PK\3\4\0", 5), "is not text"},
           {headings, "line 1: no row follows"},
           {"choice,8x8,note\n8x8,1,a", "line 1: there must be from 2 to 16 resolutions, not 1"},
           {"choice,8x8,8x8\n8x8,1,2", "line 1: 8x8 must have fewer pixels than 8x8"},
           {"choice,8x8,720p\n8x8,1,2", "line 1: '720p' in column 3 is no resolution"},
           {"choice,8x8,4x4 (days)\n8x8,1,2", "has another unit"},
           {headings + "\n6x6,1,2", "line 3: '6x6' in column 1 is none of the resolutions"},
           {headings + "8x8,1", "line 2: column 3 is empty"},
           {headings + "8x8,1,2,3,4", "line 2: it has 5 fields"},
           {headings + "8x8,1:30,2", "line 2: '1:30' in column 2 is not a plain number"},
           {headings + "8x8,nan,2", "line 2: 'nan' in column 2 is not a plain number"},
           {headings + "8x8,1,-2", "line 2: '-2' in column 3 is no time above 0"},
           {headings + "8x8,900,\"1,200\"",
            "line 2: '1,200' in column 3 may be a fraction or thousands"},
           {headings + "8x8,1.5,2\n8x8,900,\"1,200\"",
            "line 3: '1,200' in column 3 has another decimal mark"},
           {headings + "8x8,1,2,a 5\" screen\n8x8,1,2,a 6\" screen",
            "line 2: a quotation mark is not closed"},
           {many, "line 100002: there may be 100000 rows at most"}}) {
    const std::string path = fileWith(text);
    EXPECT_THAT([&] { readChoices(path); },
                ThrowsMessage<UsageError>(AllOf(StartsWith(path), HasSubstr(cause))));
  }
}

using SampleFile = WithFiles;

TEST_F(SampleFile, TakesSharesOrPercent) {
  for (const char* text : {"utilisation,megahertz,watts,memory_watts\n0.25,900,80,20",
                           "Watts;Memory watts;Megahertz;Utilization (%)\n80;20;900;25",
                           "utilisation,megahertz,watts,memory_watts\n25 %,900,80,20"}) {
    EXPECT_THAT(readSamples(fileWith(text)),
                ElementsAre(FieldsAre(80, Optional(FieldsAre(0.25, 900)), Optional(20))));
  }
  EXPECT_THAT(readSamples(fileWith("utilization.gpu [%], clocks.current.sm [MHz], power.draw [W]\n"
                                   "1 %, 1980 MHz, 120.50 W\n")),
              ElementsAre(FieldsAre(120.5, Optional(FieldsAre(0.01, 1980)), std::nullopt)));
  EXPECT_THAT([&] { readSamples(fileWith("utilisation,megahertz,watts (mW)\n1,900,80")); },
              ThrowsMessage<UsageError>(HasSubstr("in column 3 has another unit than W")));
  EXPECT_THAT([&] { readSamples(fileWith("utilisation,megahertz,watts\n25,900,80")); },
              ThrowsMessage<UsageError>(HasSubstr("line 2: the utilisation must be from 0 to 1")));
}

TEST(GpuMeter, ReadsPowerLoadAndEnergy) {
  ASSERT_TRUE(dlopen(FAKE_NVML, RTLD_NOW)) << dlerror();
  const Meter meter = gpuMeter("GPU-1");
  EXPECT_THAT(meter.draw(), FieldsAre(250, Optional(FieldsAre(0.4, 1001)), Optional(60)));
  EXPECT_DOUBLE_EQ(meter.joules(), 0x1p34 / 1000);
}

using Battery = WithFiles;

TEST_F(Battery, AddsThoseOfTheSystemInEitherUnit) {
  addLowBattery();
  supply("BAT1",
         "type=Battery status=Discharging charge_now=1000000 charge_full=3000000 "
         "current_now=-500000 voltage_now=10000000");
  supply("BAT2", "type=Battery present=0");
  supply("mouse", "type=Battery scope=Device status=Charging");
  supply("AC", "type=Mains online=1");
  const Source source = battery();
  EXPECT_THAT(source(), FieldsAre(_, DoubleEq(12 * 3600), DoubleEq(80 * 3600),
                                  Field(&Draw::watts, DoubleEq(17)), false));
  supply("BAT0", "status=Charging");
  supply("BAT1", "status=Unknown");
  EXPECT_TRUE(source().onMains);
}

TEST_F(Battery, NeverInventsAReading) {
  supply("AC", "type=Mains online=1");
  EXPECT_THAT([] { battery(); }, ThrowsMessage<UsageError>(HasSubstr("there is no battery")));
  addLowBattery();
  const Source source = battery();
  supply("BAT0", "power_now=unknown");
  EXPECT_THAT(source, ThrowsMessage<UsageError>(HasSubstr("BAT0 gives no number for power_now")));
}

using GovernCommand = WithFiles;

TEST_F(GovernCommand, ShowsWhatItLearns) {
  const SubprocessResult result =
      runTwofold({"govern", "--choices", kChoices, "--samples", kSamples});
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.output, AllOf(StartsWith("200 choices"), HasSubstr("held-out error: 8.3%")));
}

TEST_F(GovernCommand, RunsNothingWithoutAPowerSource) {
  const auto govern = [](const Strings& options) {
    return runTwofold(
        Strings{"govern", "--choices", kChoices} + options + Strings{"--", "echo", "ran"},
        {{"LD_PRELOAD", FAKE_NVML}});
  };
  expectRefusal(govern({}), 125, "there is no battery to read");
  expectRefusal(govern({"--budget", "9"}), 125, "name one of these GPUs: GPU-1, GPU-2");
  expectRefusal(govern({"--budget", "9", "--gpu", "GPU-2"}), 125, "NVML gives no power for GPU-2");
  expectRefusal(govern({"--budget", "-9", "--gpu", "GPU-1"}), 125, "must be above 0 J");
  EXPECT_EQ(govern({"--budget", "9", "--gpu", "GPU-1"}).output, "ran\n");
}

TEST_F(GovernCommand, RefusesOptionsThatWouldDoNothing) {
  expectRefusal(runTwofold({"govern", "--choices", kChoices, "--budget", "9"}), 125, "no program");
  expectRefusal(runTwofold({"govern", "--choices", kChoices, "--gpu", "GPU-1", "--", "true"}), 125,
                "--gpu is for");
}

TEST_F(GovernCommand, EndsWithTheProgramsStatusAndSaysIfItDrewNothing) {
  addLowBattery();
  const SubprocessResult result =
      runTwofold({"govern", "--choices", kChoices, "--", "sh", "-c", "exit 3"});
  EXPECT_EQ(result.status, 3);
  EXPECT_THAT(result.errors, HasSubstr("nothing was governed"));
  expectRefusal(runTwofold({"govern", "--choices", kChoices, "--", "absent"}), 127, "cannot run");
}

class Gles : public WithFiles {
 protected:
  void SetUp() override {
    if (!fs::exists(client_)) GTEST_SKIP() << "it was built without EGL and OpenGL ES";
    static const SubprocessResult plain =
        run({{client_, "linked", "frame", "texture", "copy"}, software_});
    if (plain.status == kSkipped) GTEST_SKIP() << plain.output;
    ASSERT_EQ(plain.output, "64 64 64 ");
  }

  SubprocessResult scaled(const Strings& arguments, EnvironmentChanges environment) const {
    environment["LD_PRELOAD"] = installedFile("lib/libtwofold-gles.so");
    environment.insert(software_.begin(), software_.end());
    return run({Strings{client_} + arguments, environment});
  }

  const std::string& client() const { return client_; }
  const EnvironmentChanges& software() const { return software_; }

 private:
  std::string client_ = installedFile("tests/gles_client");
  EnvironmentChanges software_{{"LIBGL_ALWAYS_SOFTWARE", "1"},
                               {"MESA_SHADER_CACHE_DISABLE", "true"}};
};

TEST_F(Gles, DrawsSmallerHoweverTheProgramFindsItsFunctions) {
  for (const char* lookup : {"linked", "dlsym", "egl"}) {
    const SubprocessResult result =
        scaled({lookup, "frame", "aliases", "texture", "rebind", "grow", "copy"},
               {{"TWOFOLD_GLES_SCALE", "0.5"}});
    EXPECT_EQ(result.output, "32 32 32 32 64 128 ") << lookup;
    EXPECT_THAT(result.errors,
                AllOf(HasSubstr("a shader uses gl_FragCoord"),
                      HasSubstr("stays at its full resolution: the program copies")));
  }
}

TEST_F(Gles, FollowsTheFileAndKeepsTheLastGoodScale) {
  const SubprocessResult result =
      scaled({"linked", "frame", "write:0.25\n", "write:", "write:2", "write:1", "write:0,75\r\n"},
             {{"TWOFOLD_GLES_SCALE_FILE", fileWith("1")}});
  EXPECT_EQ(result.output, "64 16 16 16 64 48 ");
  EXPECT_THAT(result.errors, HasSubstr("must give a number above 0 and up to 1"));
}

TEST_F(Gles, ANewScaleLosesNothingOfTheFrameUnderWay) {
  EXPECT_EQ(scaled({"linked", "frame", "amid:0.25", "amid:1"},
                   {{"TWOFOLD_GLES_SCALE_FILE", fileWith("0.5")}})
                .output,
            "32 16 64 ");
}

TEST_F(Gles, ALowBatteryLowersTheResolution) {
  addLowBattery();
  const SubprocessResult result = runTwofold(
      {"govern", "--choices", kChoices, "--cannot-charge", "20", "--", client(), "dlsym", "await"},
      software());
  EXPECT_EQ(result.output, "32 ");
  EXPECT_THAT(result.errors, HasSubstr("start: 960x540 with 4% left at 12.0 W"));
  EXPECT_THAT(result.errors, Not(HasSubstr("nothing was governed")));
}

}  // namespace
}  // namespace twofold::test
