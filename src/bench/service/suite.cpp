// A sample is the mean latency over one replay of a traffic pattern.
#include <algorithm>
#include <cstdio>

#include "bench/suites.h"
#include "packets/classifier.h"
#include "packets/replay.h"
#include "packets/traffic.h"
#include "report/table.h"
#include "support/text.h"

namespace twofold::bench {
namespace {

using namespace packets;

// The line rate of 10 Gb/s Ethernet, in its shortest frames.
constexpr double kGpuPeak = 14.88e6;
constexpr uint32_t kLargestBaseline = 4096;

struct Case {
  const char* name;
  Pattern pattern;
};

constexpr std::array kCases{Case{"ramp", Pattern::Ramp}, Case{"bursts", Pattern::Bursts},
                            Case{"steady", Pattern::Steady}};

struct Setup {
  const char* variant;
  Dispatch dispatch;
  std::optional<uint32_t> fixedBatch;
};

class Testbed {
 public:
  Testbed(const Arguments& arguments, const DeviceInfo& device)
      : peak_(device.isCpu || arguments.quick ? kGpuPeak / 10 : kGpuPeak),
        seconds_(arguments.quick ? 0.0002
                 : device.isCpu  ? 0.5
                                 : 0.1),
        largestBatch_(arguments.quick ? 4 : ServiceOptions().largestBatch),
        session_({.scheme = Scheme::None}, arguments.device),
        rules_(generateRules(1000, 1)),
        classifier_(createClassifier(session_, rules_)),
        atPeak_(arrivals(Pattern::Steady)),
        packets_(generatePackets(rules_, atPeak_.size() * 11 / 10, 1)),
        expected_(classifyOnHost(rules_, packets_)) {}

  double peak() const { return peak_; }
  std::vector<int64_t> arrivals(Pattern pattern) const {
    return generateArrivals(pattern, peak_, seconds_, 1);
  }

  Service open(Dispatch dispatch, std::optional<uint32_t> fixedBatch) {
    Service service(session_, classifier_,
                    {.dispatch = dispatch,
                     .overload = Overload::Drop,
                     .sample = std::as_bytes(std::span(packets_)),
                     .fixedBatch = fixedBatch,
                     .largestBatch = largestBatch_,
                     .groups = knob(dispatch == Dispatch::PerBatch ? "SVC_STREAMS" : "SVC_GROUPS"),
                     .groupSize = knob("SVC_SIZE")});
    service.stop();
    return service;
  }
  static std::optional<uint32_t> knob(const char* name) {
    const auto value = environmentValue(name);
    return value ? std::optional<uint32_t>(std::stoul(*value)) : std::nullopt;
  }

  /// Has the device to itself, and is warm before the clock starts.
  Outcome play(Service& service, std::span<const int64_t> arrivals) const {
    replay(service, std::array{Flow{{}, arrivals.first(arrivals.size() / 100), packets_}});
    Outcome outcome = std::move(replay(service, std::array{Flow{{}, arrivals, packets_}}).front());
    service.stop();
    if (const auto index = firstDifference(outcome, expected_))
      throw Error(formatted("packet {} got another rule than on the CPU", *index));
    outcome.rules = std::vector<int32_t>();
    return outcome;
  }

  /// A size gets three tries, so that a pause of the host cannot rule it out.
  uint32_t smallestLosslessBatch() {
    for (uint32_t batch = 1; batch <= kLargestBaseline; batch *= 2) {
      Service service = open(Dispatch::PerBatch, batch);
      for (int attempt = 0; attempt < 3; ++attempt) {
        if (play(service, atPeak_).lost == 0) return batch;
      }
    }
    throw Error(formatted("every batch up to {} loses packets at the peak rate", kLargestBaseline));
  }

 private:
  double peak_;
  double seconds_;
  uint32_t largestBatch_;
  Session session_;
  std::vector<Rule> rules_;
  ItemFunction classifier_;
  std::vector<int64_t> atPeak_;
  std::vector<Packet> packets_;
  std::vector<int32_t> expected_;
};

TableRow detailsOf(const Result& result, std::vector<Outcome> outcomes, size_t packets) {
  TableRow row{result.caseName, result.variant};
  for (const auto figure :
       {&Outcome::meanMicroseconds, &Outcome::p50Microseconds, &Outcome::p99Microseconds}) {
    std::ranges::sort(outcomes, {}, figure);
    row.push_back(formatted("{:.1f}", outcomes[outcomes.size() / 2].*figure));
  }
  size_t lost = 0;
  uint64_t batches = 0;
  for (const Outcome& outcome : outcomes) {
    lost += outcome.lost;
    batches += outcome.batches;
  }
  const size_t offered = packets * outcomes.size();
  row.push_back(
      formatted("{:.1f}", static_cast<double>(offered - lost) / static_cast<double>(batches)));
  row.push_back(formatted("{} of {}", lost, offered));
  return row;
}

std::string describeThroughputs(const ServiceStatus& status) {
  std::vector<std::string> entries;
  entries.reserve(status.throughputs.size());
  for (const auto& [size, itemsPerSecond] : status.throughputs)
    entries.push_back(formatted("{}: {:.3g}", size, itemsPerSecond / 1e6));
  return formatted("adaptive is {} on {}; million packets a second by batch size: {}\n",
                   status.dispatch == Dispatch::Persistent ? "persistent" : "launched per batch",
                   counted(status.groups, "group", "groups"), join(entries, ", "));
}

}  // namespace

std::vector<Result> serviceSuite(const Arguments& arguments, const DeviceInfo& device) {
  const auto isChosen = [&](const Case& each) {
    return arguments.onlyCase.empty() || arguments.onlyCase == each.name;
  };
  if (std::ranges::none_of(kCases, isChosen)) return {};
  Testbed testbed(arguments, device);
  const uint32_t baseline = testbed.smallestLosslessBatch();
  // The smallest batch may barely keep up, so the next is shown too. The two after it separate
  // what adapting gains from what the persistent kernel does.
  const std::array setups{Setup{"fixed", Dispatch::PerBatch, baseline},
                          Setup{"fixed-double", Dispatch::PerBatch, 2 * baseline},
                          Setup{"adaptive-launched", Dispatch::PerBatch},
                          Setup{"fixed-persistent", Dispatch::Automatic, baseline},
                          Setup{"adaptive", Dispatch::Automatic}};
  std::vector<Service> services;
  services.reserve(setups.size());
  for (const Setup& setup : setups)
    services.push_back(testbed.open(setup.dispatch, setup.fixedBatch));

  std::vector<Result> results;
  std::vector<TableRow> details{
      {"case", "variant", "mean (us)", "p50", "p99", "mean batch", "lost"}};
  for (const Case& each : kCases) {
    if (!isChosen(each)) continue;
    const std::vector<int64_t> arrivals = testbed.arrivals(each.pattern);
    std::vector<std::vector<Outcome>> outcomes(setups.size());
    std::vector<Contender> contenders;
    contenders.reserve(setups.size());
    for (size_t index = 0; index < setups.size(); ++index) {
      contenders.push_back({setups.at(index).variant, [&, index] {
                              outcomes[index].push_back(testbed.play(services[index], arrivals));
                              return outcomes[index].back().meanMicroseconds / 1e3;
                            }});
    }
    const std::vector<Result> timed =
        timeSideBySide(each.name, contenders,
                       arguments.quick ? 1
                       : device.isCpu  ? 3
                                       : Testbed::knob("SVC_SAMPLES").value_or(9));
    for (size_t index = 0; index < setups.size(); ++index) {
      outcomes[index].erase(outcomes[index].begin());  // The warm-up.
      details.push_back(detailsOf(timed[index], outcomes[index], arrivals.size()));
      results.push_back(timed[index]);
    }
  }
  std::fputs(
      formatted("At the peak of {} million packets a second, the smallest batch that loses "
                "nothing is {}\n{}{}\n",
                testbed.peak() / 1e6, baseline, describeThroughputs(services.back().status()),
                formatTable(details, "llrrrrr"))
          .c_str(),
      stdout);
  return results;
}

}  // namespace twofold::bench
