#include "intercept/protected_run.h"

#include <nlohmann/json.hpp>

#include "support/files.h"
#include "support/installation.h"

namespace twofold::test {
namespace {

using nlohmann::json;

template <class Value>
Value orEmpty(const json& value) {
  return value.is_null() ? Value() : value.get<Value>();
}

void readRecord(const json& record, ProtectedRun& run) {
  run.verdict = record.at("verdict");
  run.programStatus = record.at("program_status");
  run.notes = record.at("notes");
  run.stops = record.at("stops");
  uint64_t checked = 0;
  uint64_t unchecked = 0;
  for (const json& kernel : record.at("kernels")) {
    run.kernels.push_back({kernel.at("name"), kernel.at("scheme"), kernel.at("launches"),
                           orEmpty<std::string>(kernel.at("unprotected_reason")),
                           kernel.at("units"), orEmpty<std::string>(kernel.at("route"))});
    (run.kernels.back().reason.empty() ? checked : unchecked) += run.kernels.back().launches;
  }
  for (const json& fault : record.at("faults").at("events")) {
    run.faults.push_back({fault.at("kind"), fault.at("kernel"), fault.at("launch"),
                          orEmpty<std::vector<uint32_t>>(fault.at("groups")), fault.at("units"),
                          fault.at("bad_units")});
  }
  EXPECT_EQ(record.at("format"), 1);
  EXPECT_EQ(
      record.at("launches"),
      json({{"total", checked + unchecked}, {"protected", checked}, {"unprotected", unchecked}}));
  EXPECT_EQ(record.at("faults").at("detected"), run.faults.size());
}

}  // namespace

Strings operator+(Strings first, const Strings& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Strings client(const Strings& arguments) {
  return Strings{installedFile("tests/opencl_client")} + arguments;
}

Strings without(const std::string& variable) {
  return {installedFile("tests/spawner"), "syscall", variable + "="};
}

SubprocessResult runTwofold(const Strings& arguments, const EnvironmentChanges& environment,
                            std::chrono::minutes patience) {
  SubprocessResult result = run({.command = Strings{installedFile("bin/twofold")} + arguments,
                                 .environment = environment,
                                 .timeout = patience});
  EXPECT_FALSE(result.timedOut) << result.errors;
  return result;
}

ProtectedRun runProtected(const Strings& options, const Strings& command,
                          const EnvironmentChanges& environment, std::chrono::minutes patience) {
  const TemporaryDirectory directory;
  const std::string report = directory.path() / "record.json";
  ProtectedRun result{
      runTwofold(Strings{"run", "--report", report} + options + Strings{"--"} + command,
                 environment, patience)};
  readRecord(json::parse(readFile(report)), result);
  return result;
}

testing::Matcher<ListedKernel> listed(const std::string& name, uint64_t launches,
                                      const std::string& reason) {
  using testing::Field;
  using Text = testing::Matcher<std::string>;
  return AllOf(Field("name", &ListedKernel::name, name),
               Field("launches", &ListedKernel::launches, launches),
               Field("reason", &ListedKernel::reason,
                     reason.empty() ? Text("") : Text(testing::HasSubstr(reason))));
}

testing::Matcher<Units> areDisjoint() {
  return testing::Truly([](const Units& units) {
    return units.size() == 2 && !units[0].empty() && !units[1].empty() &&
           std::ranges::find_first_of(units[0], units[1]) == units[0].end();
  });
}

void PrintTo(const ListedKernel& kernel, std::ostream* out) {
  *out << kernel.name << " x" << kernel.launches << " (" << kernel.route << kernel.reason << ")";
}

}  // namespace twofold::test
