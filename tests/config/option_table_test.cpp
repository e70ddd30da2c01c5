#include "runtime/config/option_table.h"

#include <gmock/gmock.h>
#include <twofold/error.h>

#include "runtime/config/settings.h"

namespace twofold {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

// For each option, a value that is not its default.
const std::map<std::string_view, std::string> kUnusual{{"scheme", "inter-fp"},
                                                       {"placement", "partition"},
                                                       {"hash", "crc32"},
                                                       {"fp-every", "3"},
                                                       {"coverage", "transient"},
                                                       {"rules", "twice xor 2 a b*\n"},
                                                       {"split", "gpc"},
                                                       {"checkpoint", "1"},
                                                       {"guard", "auto"},
                                                       {"on-mismatch", "stop"},
                                                       {"deadline", "250"},
                                                       {"quarantine", "bad units"},
                                                       {"log", "events"},
                                                       {"fault", "bit=4"},
                                                       {"mirror-limit", "0"},
                                                       {"bundle", "kernels"},
                                                       {"freeze", "1"}};

Options throughEnvironment(const Options& options) {
  const EnvironmentChanges variables = toEnvironment(options);
  for (const auto& [name, value] : variables) setenv(name.c_str(), value->c_str(), 1);
  Options received = optionsFromEnvironment();
  for (const auto& [name, value] : variables) unsetenv(name.c_str());
  return received;
}

Options with(std::string_view name, const std::string& text) {
  Options options;
  optionNamed(name).set(options, text);
  return options;
}

TEST(OptionTable, EachOptionReachesTheProgramAndChangesNoOther) {
  for (const OptionSpec& changed : optionTable()) {
    SCOPED_TRACE(changed.name);
    const std::string& text = kUnusual.at(changed.name);
    ASSERT_NE(changed.get({}), text);
    const Options received = throughEnvironment(with(changed.name, text));
    for (const OptionSpec& spec : optionTable())
      EXPECT_EQ(spec.get(received), &spec == &changed ? text : spec.get({})) << spec.name;
  }
}

TEST(OptionTable, NamesLeadToTheirFields) {
  EXPECT_EQ(with("on-mismatch", "continue").onMismatch, Policy::Continue);
  EXPECT_EQ(with("deadline", "250").deadline, std::chrono::milliseconds(250));
  EXPECT_EQ(with("quarantine", "q").quarantineFile, "q");
  EXPECT_EQ(with("log", "l").logFile, "l");
  EXPECT_TRUE(with("guard", "auto").guardAll);
  EXPECT_TRUE(with("checkpoint", "true").checkpoint);
  EXPECT_FALSE(with("checkpoint", "0").checkpoint);
  EXPECT_EQ(optionNamed("fp-every").variable(), "TWOFOLD_FP_EVERY");
}

TEST(OptionTable, HelpNamesTheDefaults) {
  EXPECT_THAT(optionNamed("split").help(), testing::EndsWith(": tpc (the default) or gpc"));
  EXPECT_THAT(optionNamed("coverage").help(),
              HasSubstr("before-commit or permanent (the default)"));
  EXPECT_THAT(optionNamed("fp-every").help(), testing::EndsWith("default 8"));
}

TEST(OptionTable, SizesAreInPowersOf1024) {
  for (const char* size : {"2097152", "2097152B", "2048k", "2M", "2MB", "2mi", "2 MiB"})
    EXPECT_EQ(with("mirror-limit", size).mirrorLimit, 2 << 20) << size;
  EXPECT_EQ(with("mirror-limit", "15EiB").mirrorLimit, uint64_t{15} << 60);
  for (const char* size : {"", "MiB", "-1", "1.5G", "2iB", "2MiBs", "16EiB"}) {
    EXPECT_THAT([&] { with("mirror-limit", size); },
                ThrowsMessage<UsageError>(HasSubstr("must be a size")))
        << size;
  }
}

std::optional<WatchSettings> throughEnvironment(const std::optional<WatchSettings>& watch) {
  const EnvironmentChanges variables = toEnvironment({}, watch);
  for (const auto& [name, value] : variables) setenv(name.c_str(), value->c_str(), 1);
  auto received = watchFromEnvironment();
  for (const auto& [name, value] : variables) unsetenv(name.c_str());
  return received;
}

TEST(OptionTable, AWatchReachesTheProgramButNotARunWithinIt) {
  const auto received = throughEnvironment(WatchSettings{0.005, 4096, "/cases"});
  EXPECT_THAT(received,
              testing::Optional(testing::FieldsAre(testing::DoubleEq(0.005), 4096, "/cases")));
  setenv("TWOFOLD_BUDGET", "1%", 1);
  EXPECT_FALSE(throughEnvironment(std::nullopt));
}

TEST(OptionTable, ABudgetIsAPercentage) {
  const WatchOptionSpec& budget = watchOptionTable().front();
  WatchSettings watch;
  budget.set(watch, "100%");
  EXPECT_EQ(watch.budget, 1);
  for (const char* text : {"", "%", "1", "0.01", "0%", "-1%", "101%", "nan%", "0,5%", "1%%"}) {
    EXPECT_THAT([&] { budget.set(watch, text); },
                ThrowsMessage<UsageError>(HasSubstr("must be a percentage")))
        << text;
  }
}

TEST(OptionTable, RefusesUnknownNamesAndValues) {
  EXPECT_THAT([] { optionNamed("schema"); },
              ThrowsMessage<UsageError>(HasSubstr("unknown option 'schema'; choose from scheme")));
  EXPECT_THAT([] { with("freeze", "perhaps"); },
              ThrowsMessage<UsageError>(HasSubstr("must be on or off")));
}

}  // namespace
}  // namespace twofold
