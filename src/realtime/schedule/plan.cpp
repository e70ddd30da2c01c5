#include "realtime/schedule/plan.h"

#include <numeric>
#include <set>

#include "support/text.h"

namespace twofold::schedule {
namespace {

using Wide = __int128;

constexpr double kMostJoulesOrWatts = 1e9;
// Keeps the numerator of the longest cycle within 64 bits.
constexpr int64_t kFinestPeriod = 10'000'000'000'000'000;
constexpr size_t kLongestName = 64;

// Of fractions in lowest terms. Nothing past the limit.
std::optional<Fraction> commonMultiple(Fraction one, Fraction other) {
  const Wide numerator =
      Wide{one.numerator} / std::gcd(one.numerator, other.numerator) * other.numerator;
  const int64_t denominator = std::gcd(one.denominator, other.denominator);
  if (numerator > Wide{kLongestHyperperiod.count()} * denominator) return std::nullopt;
  return Fraction{static_cast<int64_t>(numerator), denominator};
}

std::optional<Fraction> hyperperiodOf(const std::vector<PeriodicStream>& streams,
                                      const std::vector<size_t>& chosen) {
  std::optional<Fraction> multiple = inLowestTerms(streams[chosen.front()].period);
  for (const size_t index : chosen) {
    if (multiple) multiple = commonMultiple(*multiple, inLowestTerms(streams[index].period));
  }
  return multiple;
}

// `chosen` passes the limit with its last stream, and not without.
[[noreturn]] void refusePeriods(const std::vector<PeriodicStream>& streams,
                                std::vector<size_t> chosen) {
  for (size_t place = chosen.size() - 1; place-- > 0;) {
    std::vector<size_t> others = chosen;
    others.erase(others.begin() + static_cast<ptrdiff_t>(place));
    if (!hyperperiodOf(streams, others)) chosen = others;
  }
  std::vector<std::string> periods;
  for (const size_t index : chosen) {
    const double seconds = streams[index].period.seconds();
    periods.push_back(
        formatted("'{}' ({:.9g} fps, {:.9g} ms)", streams[index].name, 1 / seconds, 1e3 * seconds));
  }
  throw BadPlan(
      formatted("stream[{}]", chosen.back()),
      formatted("the hyperperiod of {} is longer than the limit of {} s{}", join(periods, " and "),
                kLongestHyperperiod.count(),
                chosen.size() == 1 ? ""
                                   : "; run these streams at rates that divide a common "
                                     "one, and write a period such as \"1/30 s\" exactly"));
}

void checkTime(Duration time, const std::string& place, const char* what) {
  if (time <= Duration::zero() || time > kLongestTime)
    throw BadPlan(place, formatted("the {} must be more than zero, and at most an hour", what));
}

void checkCount(size_t count, uint32_t most, const std::string& place, const char* what) {
  if (count < 1 || count > most)
    throw BadPlan(place, formatted("{} must be from 1 to {}", what, most));
}

void checkAmount(std::optional<double> amount, const std::string& place, const char* what) {
  if (amount && !(*amount >= 0 && *amount <= kMostJoulesOrWatts))
    throw BadPlan(place, formatted("the {} must be from 0 to {:g}", what, kMostJoulesOrWatts));
}

void checkCost(const Cost& cost, std::optional<double> watts, const std::string& place) {
  checkTime(cost.time, place + ".time", "time");
  checkAmount(cost.joules, place + ".energy", "energy in joules");
  if (!cost.joules && !watts)
    throw BadPlan(place, "this job has no energy, and its processor no power; give one of them");
}

void checkStream(const PeriodicStream& stream, const std::string& place) {
  if (stream.name.empty() || stream.name.size() > kLongestName ||
      printable(stream.name) != stream.name) {
    throw BadPlan(place + ".name",
                  formatted("a name must be 1 to {} bytes of printable text", kLongestName));
  }
  if (stream.period.numerator <= 0 || stream.period.denominator <= 0) {
    throw BadPlan(place + ".period",
                  formatted("the period of '{}' must be more than zero", stream.name));
  }
  if (inLowestTerms(stream.period).denominator > kFinestPeriod) {
    throw BadPlan(place, formatted("the period of '{}' has too many digits; write it as a fraction",
                                   stream.name));
  }
  if (stream.deadline) checkTime(*stream.deadline, place + ".deadline", "deadline");
  if (stream.offset < Duration::zero() || Wide{stream.offset.count()} * stream.period.denominator >=
                                              Wide{stream.period.numerator} * kNanosecondsPerSecond)
    throw BadPlan(place + ".offset", "the offset must be from zero to less than the period");
}

void checkStreams(const std::vector<PeriodicStream>& streams) {
  if (streams.empty()) throw BadPlan("", "the plan has no stream; start each with [[stream]]");
  checkCount(streams.size(), kMostStreams, "", "the number of streams");
  std::set<std::string> names;
  for (size_t index = 0; index < streams.size(); ++index) {
    const std::string place = formatted("stream[{}]", index);
    checkStream(streams[index], place);
    if (!names.insert(streams[index].name).second)
      throw BadPlan(place + ".name", formatted("two streams are named '{}'", streams[index].name));
  }
  const Fraction hyperperiod = hyperperiodOf(streams);
  double items = 0;
  size_t fastest = 0;
  for (size_t index = 0; index < streams.size(); ++index) {
    items += hyperperiod.seconds() / streams[index].period.seconds();
    if (streams[index].period.seconds() < streams[fastest].period.seconds()) fastest = index;
  }
  if (items < kMostItems + 0.5) return;
  throw BadPlan(formatted("stream[{}]", fastest),
                formatted("the hyperperiod of {:.9g} ms holds {:.0f} items, and the limit is {}; "
                          "the fastest stream is '{}' ({:.9g} fps)",
                          1e3 * hyperperiod.seconds(), items, kMostItems, streams[fastest].name,
                          1 / streams[fastest].period.seconds()));
}

std::string placeOfBatch(size_t index) { return formatted("gpu.batches[{}]", index); }

}  // namespace

Fraction inLowestTerms(Fraction fraction) {
  const int64_t divisor = std::gcd(fraction.numerator, fraction.denominator);
  return {fraction.numerator / divisor, fraction.denominator / divisor};
}

Fraction hyperperiodOf(const std::vector<PeriodicStream>& streams) {
  std::vector<size_t> chosen;
  std::optional<Fraction> multiple = inLowestTerms(streams.at(0).period);
  for (const PeriodicStream& stream : streams) {
    chosen.push_back(chosen.size());
    multiple = commonMultiple(*multiple, inLowestTerms(stream.period));
    if (!multiple) refusePeriods(streams, chosen);
  }
  return *multiple;
}

void validateShape(const Plan& plan) {
  checkStreams(plan.streams);
  checkCount(plan.mostHyperperiods, kMostHyperperiods, "most-hyperperiods", "most-hyperperiods");
  if (!plan.cpu && !plan.gpu) throw BadPlan("", "the plan has neither a [cpu] nor a [gpu]");
  if (plan.cpu) {
    checkCount(plan.cpu->cores, kMostCores, "cpu.cores", "the number of cores");
    checkAmount(plan.cpu->watts, "cpu.power", "power in watts");
  }
  if (!plan.gpu) return;
  checkAmount(plan.gpu->watts, "gpu.power", "power in watts");
  const std::vector<Batch>& batches = plan.gpu->batches;
  if (batches.empty()) throw BadPlan("gpu", "the GPU has no batches");
  for (size_t index = 0; index < batches.size(); ++index) {
    const std::string place = placeOfBatch(index) + ".size";
    checkCount(batches[index].size, kLargestBatch, place, "a batch's size");
    if (index > 0 && batches[index].size <= batches[index - 1].size)
      throw BadPlan(place, "list each batch size once, in rising order");
  }
}

void validate(const Plan& plan) {
  validateShape(plan);
  if (plan.cpu) checkCost(plan.cpu->item, plan.cpu->watts, "cpu");
  for (size_t index = 0; plan.gpu && index < plan.gpu->batches.size(); ++index)
    checkCost(plan.gpu->batches[index].cost, plan.gpu->watts, placeOfBatch(index));
}

void expectFunctionsFor(const Plan& plan, const Work& work) {
  if (plan.cpu && !work.onCpu) throw UsageError("the plan has a CPU, but the work has no onCpu");
  if (plan.gpu && !work.onGpu) throw UsageError("the plan has a GPU, but the work has no onGpu");
}

int64_t itemsIn(Fraction time, const PeriodicStream& stream) {
  return static_cast<int64_t>(Wide{time.numerator} * stream.period.denominator /
                              (Wide{time.denominator} * stream.period.numerator));
}

Duration roundedDown(Fraction time, int64_t times) {
  // In two steps, since the product of all three could overflow.
  const Wide whole = Wide{time.numerator} * times;
  const Wide rest = whole % time.denominator * kNanosecondsPerSecond;
  return Duration(static_cast<int64_t>(whole / time.denominator * kNanosecondsPerSecond +
                                       rest / time.denominator -
                                       (rest % time.denominator < 0 ? 1 : 0)));
}

Duration roundedUp(Fraction time, int64_t times) { return -roundedDown(time, -times); }

Duration arrivalOf(const Plan& plan, Item item) {
  const PeriodicStream& stream = plan.streams.at(item.stream);
  return stream.offset + roundedUp(stream.period, item.number);
}

Duration deadlineOf(const Plan& plan, Item item) {
  const PeriodicStream& stream = plan.streams.at(item.stream);
  return stream.offset + stream.deadline.value_or(Duration::zero()) +
         roundedDown(stream.period, item.number + (stream.deadline ? 0 : 1));
}

}  // namespace twofold::schedule
