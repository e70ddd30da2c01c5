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
        quick_(arguments.quick),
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
                     .largestBatch = quick_ ? 4 : ServiceOptions().largestBatch});
    service.stop();
    return service;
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

  /// A size must pass three of five tries, so that neither a pause of the host nor a lucky try
  /// decides. One under which the ring is filling up would lose packets in a longer run, and would
  /// be too easy to beat.
  uint32_t smallestLosslessBatch() {
    const int needed = quick_ ? 1 : 3;
    const double backlogMicroseconds = 1e6 * ServiceOptions().capacity / 16 / peak_;
    for (uint32_t batch = 1; batch <= kLargestBaseline; batch *= 2) {
      Service service = open(Dispatch::PerBatch, batch);
      for (int passed = 0, failed = 0; failed < 3;) {
        const Outcome outcome = play(service, atPeak_);
        const bool keepsUp =
            outcome.lost == 0 && (quick_ || outcome.p50Microseconds < backlogMicroseconds);
        ++(keepsUp ? passed : failed);
        if (passed == needed) return batch;
        if (outcome.lost > atPeak_.size() / 2) break;
      }
    }
    throw Error(formatted("no batch up to {} keeps up with the peak rate; is the machine busy?",
                          kLargestBaseline));
  }

 private:
  double peak_;
  double seconds_;
  bool quick_;
  Session session_;
  std::vector<Rule> rules_;
  ItemFunction classifier_;
  std::vector<int64_t> atPeak_;
  std::vector<Packet> packets_;
  std::vector<int32_t> expected_;
};

struct Details {
  double p50Microseconds = 0;
  double p99Microseconds = 0;
  double meanBatch = 0;
  size_t lost = 0;
  size_t offered = 0;
};

/// Medians of the percentiles, and sums of the counts.
Details detailsOf(std::span<Outcome> outcomes, size_t packets) {
  const auto median = [&](double Outcome::* figure) {
    std::ranges::sort(outcomes, {}, figure);
    return outcomes[outcomes.size() / 2].*figure;
  };
  Details details{median(&Outcome::p50Microseconds), median(&Outcome::p99Microseconds)};
  uint64_t batches = 0;
  for (const Outcome& outcome : outcomes) {
    details.lost += outcome.lost;
    details.offered += packets;
    batches += outcome.batches;
  }
  details.meanBatch =
      static_cast<double>(details.offered - details.lost) / static_cast<double>(batches);
  return details;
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
    const std::vector<Result> timed = timeSideBySide(each.name, contenders,
                                                     arguments.quick ? 1
                                                     : device.isCpu  ? 3
                                                                     : 9);
    for (size_t index = 0; index < setups.size(); ++index) {
      // The first was the warm-up.
      const auto [p50, p99, meanBatch, lost, offered] =
          detailsOf(std::span(outcomes[index]).subspan(1), arrivals.size());
      Result& result = results.emplace_back(timed[index]);
      result.figures = {
          {"p50_ms", p50 / 1e3}, {"p99_ms", p99 / 1e3}, {"lost", static_cast<double>(lost)}};
      details.push_back({result.caseName, result.variant,
                         formatted("{:.1f}", 1e3 * result.medianMs), formatted("{:.1f}", p50),
                         formatted("{:.1f}", p99), formatted("{:.1f}", meanBatch),
                         formatted("{} of {}", lost, offered)});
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
