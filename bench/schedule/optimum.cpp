#include "bench/schedule/optimum.h"

#include <algorithm>
#include <numeric>

#include "support/files.h"
#include "support/subprocess.h"
#include "support/text.h"

namespace twofold::bench {
namespace {

using namespace schedule;

// In GNU MathProg. Time is a ring of milliseconds. Any items may share a batch, from whichever
// cycle, and any job may start at any time.
constexpr const char* kModel = R"(
param cycle; param cores; param cpuTime; param cpuEnergy;
set Items; param arrival{Items}; param due{Items};
set Sizes; param time{Sizes}; param energy{Sizes};
set Ring := 0..cycle-1;
set CpuStarts := setof{i in Items, t in arrival[i]..due[i]-cpuTime} (i, t);
set GpuStarts := setof{i in Items, b in Sizes, t in arrival[i]..due[i]-time[b]} (i, b, t);

var batches{Sizes} integer >= 0;
var onCpu{CpuStarts} binary;
var batch{Sizes, Ring} binary;
# Once the batches are chosen this is a matching, which has a whole solution if it has any.
var member{GpuStarts} >= 0;
# Branching on these counts spares the solver most of the ways to shift one schedule in time.
var cpuItems integer >= 0;
var launches integer >= 0;

minimize joules: cpuEnergy * cpuItems + sum{b in Sizes} energy[b] * batches[b];
s.t. countBatches{b in Sizes}: batches[b] = sum{r in Ring} batch[b, r];
s.t. countLaunches: launches = sum{b in Sizes} batches[b];
s.t. countCpuItems: cpuItems = sum{(i, t) in CpuStarts} onCpu[i, t];
s.t. served{i in Items}:
  sum{(i, t) in CpuStarts} onCpu[i, t] + sum{(i, b, t) in GpuStarts} member[i, b, t] = 1;
s.t. full{b in Sizes, r in Ring}:
  sum{(i, b, t) in GpuStarts: t mod cycle = r} member[i, b, t] = b * batch[b, r];
s.t. launched{(i, b, t) in GpuStarts}: member[i, b, t] <= batch[b, t mod cycle];
s.t. oneGpu{r in Ring}: sum{b in Sizes, d in 0..time[b]-1} batch[b, (r - d) mod cycle] <= 1;
s.t. fewCores{r in Ring}:
  sum{(i, t) in CpuStarts, d in 0..cpuTime-1: (t + d) mod cycle = r} onCpu[i, t] <= cores;
)";

int64_t wholeMilliseconds(Duration time) {
  if (time.count() % 1'000'000 != 0) throw Error("the integer program takes whole milliseconds");
  return time.count() / 1'000'000;
}

int64_t periodOf(const PeriodicStream& stream) {
  const auto [numerator, denominator] = stream.period;
  if (1000 * numerator % denominator != 0) throw Error("a period is not in whole milliseconds");
  return 1000 * numerator / denominator;
}

int64_t deadlineOf(const PeriodicStream& stream) {
  return stream.deadline ? wholeMilliseconds(*stream.deadline) : periodOf(stream);
}

std::string dataOf(const Plan& plan, int64_t cycle) {
  const auto timeOf = [&](const Cost& cost) {
    return wholeMilliseconds(cost.time) * (plan.reexecution ? 2 : 1);
  };
  const Cpu& cpu = plan.cpu.value();
  std::string data = formatted(
      "data;\nparam cycle := {}; param cores := {}; param cpuTime := {}; param cpuEnergy := {};\n"
      "param: Items: arrival due :=\n",
      cycle, cpu.cores, timeOf(cpu.item), cpu.item.joules.value());
  size_t item = 0;
  for (const PeriodicStream& stream : plan.streams) {
    const int64_t period = periodOf(stream);

    for (int64_t arrival = wholeMilliseconds(stream.offset); arrival < cycle; arrival += period)
      data += formatted("{} {} {}\n", item++, arrival, arrival + deadlineOf(stream));
  }
  data += ";\nparam: Sizes: time energy :=\n";
  const std::vector<Batch>& batches = plan.gpu.value().batches;
  if (batches.back().size != batches.size()) throw Error("the integer program needs every size");
  for (const auto& [size, cost] : batches)
    data += formatted("{} {} {}\n", size, timeOf(cost), cost.joules.value());
  return data + ";\nend;\n";
}

std::optional<double> solve(const Plan& plan, int64_t cycle) {
  const TemporaryDirectory directory;
  const std::string model = directory.path() / "schedule.mod";
  const std::string solution = directory.path() / "solution";
  replaceFile(model, kModel + dataOf(plan, cycle));
  SubprocessResult result;
  try {
    result = run({.command = {"glpsol", "--math", model, "--last", "--write", solution}});
  } catch (const UsageError& error) {
    throw UsageError(formatted("{}; it is in the package glpk-utils", error.what()));
  }
  // The line is "s mip ROWS COLUMNS STATUS OBJECTIVE".
  for (const std::string& line : split(tryReadFile(solution).value_or(""), "\n")) {
    const std::vector<std::string> fields = split(line, " ");
    if (!line.starts_with("s mip ") || fields.size() != 6) continue;
    if (fields[4] == "o") return std::stod(fields[5]);
    if (fields[4] == "n") return std::nullopt;
  }
  throw Error("glpsol proved no optimum: " + result.output + result.errors);
}

}  // namespace

std::optional<double> optimalJoules(const Plan& plan) {
  int64_t hyperperiod = 1;
  for (const PeriodicStream& stream : plan.streams)
    hyperperiod = std::lcm(hyperperiod, periodOf(stream));
  // Then no job can serve or delay an item of another hyperperiod.
  const auto endsInItsPeriod = [](const PeriodicStream& stream) {
    return wholeMilliseconds(stream.offset) + deadlineOf(stream) <= periodOf(stream);
  };
  if (std::ranges::all_of(plan.streams, endsInItsPeriod)) return solve(plan, hyperperiod);
  std::optional<double> best;
  // A shorter cycle, repeated, is one of these.
  for (uint32_t length = plan.mostHyperperiods / 2 + 1; length <= plan.mostHyperperiods; ++length) {
    const std::optional<double> joules = solve(plan, length * hyperperiod);
    if (joules && (!best || *joules / length < *best)) best = *joules / length;
  }
  return best;
}

}  // namespace twofold::bench
