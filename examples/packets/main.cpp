// Classifies packets through a Service as they arrive, and checks every result against the CPU.
#include <cstdio>
#include <map>

#include <CLI/CLI.hpp>

#include "packets/classifier.h"
#include "packets/read_capture.h"
#include "packets/read_rules.h"
#include "packets/replay.h"
#include "packets/traffic.h"
#include "report/table.h"
#include "support/files.h"
#include "support/outputs.h"
#include "support/text.h"

namespace twofold::packets {
namespace {

constexpr double kLongestSeconds = 3600;

struct Arguments {
  std::string rules;
  bool ignoreFlags = false;
  std::string capture;
  double speed = 1;
  std::string traffic = "bursts";
  double rate = 1e6;
  double seconds = 0.2;
  std::optional<uint16_t> urgentPort;
  std::string device;
  bool perBatch = false;
  bool protect = false;
  bool drop = false;
  std::string results;
  ServiceOptions service;
};

const std::map<std::string, Pattern> kPatterns{
    {"steady", Pattern::Steady}, {"ramp", Pattern::Ramp}, {"bursts", Pattern::Bursts}};

void declare(CLI::App& app, Arguments& arguments) {
  ServiceOptions& service = arguments.service;
  app.option_defaults()->always_capture_default();
  app.add_option("--rules", arguments.rules,
                 "In ClassBench's format; without it, 1,000 are made up");
  app.add_flag("--ignore-flags", arguments.ignoreFlags,
               "Match rules that name TCP flags by their 5-tuples alone");
  CLI::Option* capture =
      app.add_option("--capture", arguments.capture, "A pcap or pcapng file to replay");
  app.add_option("--speed", arguments.speed, "Replay it so many times faster")->needs(capture);
  app.add_option("--traffic", arguments.traffic, "Without a capture")
      ->check(CLI::IsMember(kPatterns))
      ->excludes(capture);
  app.add_option("--rate", arguments.rate, "Its peak, in packets a second")->excludes(capture);
  app.add_option("--seconds", arguments.seconds, "Its length")->excludes(capture);
  CLI::Option* urgent = app.add_option("--urgent-port", arguments.urgentPort,
                                       "Packets to this port have high priority");
  app.add_option("--reserve", service.reservedGroups, "Groups that are kept for them")
      ->needs(urgent);
  app.add_option("--groups", service.groups, "Batches under way at once");
  app.add_option("--batch", service.fixedBatch, "A fixed batch size");
  app.add_option("--capacity", service.capacity, "Of each ring");
  app.add_flag("--drop", arguments.drop, "Drop what does not fit a ring, and do not hold it back");
  app.add_flag("--per-batch", arguments.perBatch, "Launch a kernel for each batch");
  app.add_flag("--protect", arguments.protect, "Likewise, under the scheme diverse");
  app.add_option("--device", arguments.device,
                 "A number or a part of a name from 'twofold devices'");
  app.add_option(
      "--results", arguments.results,
      "Write each frame's number and its rule, from 1, or 'none' or 'lost', to this file");
}

std::vector<Rule> rulesFor(const Arguments& arguments) {
  if (arguments.rules.empty()) return generateRules(1000, 1);
  RuleFile file = parseRules(readFile(arguments.rules, size_t{32} << 20), arguments.rules);
  if (file.rulesWithFlags != 0 && !arguments.ignoreFlags) {
    throw UsageError(
        formatted("{}: the TCP flags of {} cannot be matched; --ignore-flags leaves them out",
                  arguments.rules, counted(file.rulesWithFlags, "rule", "rules")));
  }
  return std::move(file.rules);
}

/// The packets of one priority.
struct Share {
  std::vector<int64_t> arrivals;
  std::vector<Packet> packets;
  std::vector<uint64_t> frames;
};

Share capturedTraffic(const Arguments& arguments) {
  if (!(arguments.speed > 0)) throw UsageError("--speed must be above 0");
  Capture capture = readCapture(arguments.capture);
  for (const std::string& note : capture.notes) printMessage(note);
  if (const double seconds = capture.seconds.back() / arguments.speed; seconds > kLongestSeconds) {
    throw UsageError(
        formatted("{} would take {:.0f} s to replay, and the limit is {} s; raise --speed",
                  arguments.capture, seconds, kLongestSeconds));
  }
  Share all{{}, std::move(capture.packets), std::move(capture.frames)};
  for (const double seconds : capture.seconds)
    all.arrivals.push_back(std::llround(seconds / arguments.speed * 1e9));
  return all;
}

Share generatedTraffic(const Arguments& arguments, std::span<const Rule> rules) {
  if (!(arguments.rate > 0 && arguments.seconds > 0 && arguments.seconds <= kLongestSeconds &&
        arguments.rate * arguments.seconds <= kMostPackets)) {
    throw UsageError(
        formatted("--rate and --seconds must be above 0, and give at most {} packets in {} s",
                  kMostPackets, kLongestSeconds));
  }
  Share all{
      generateArrivals(kPatterns.at(arguments.traffic), arguments.rate, arguments.seconds, 1)};
  if (all.arrivals.empty()) throw UsageError("no packet arrives; raise --rate or --seconds");
  all.packets = generatePackets(rules, all.arrivals.size(), 1);
  all.frames.resize(all.packets.size());
  std::iota(all.frames.begin(), all.frames.end(), 1);
  return all;
}

std::array<Share, 2> splitByPriority(const Share& all, std::optional<uint16_t> urgentPort) {
  std::array<Share, 2> shares;
  for (size_t index = 0; index < all.packets.size(); ++index) {
    Share& share = shares.at(all.packets[index].destinationPort == urgentPort ? 1 : 0);
    share.arrivals.push_back(all.arrivals[index]);
    share.packets.push_back(all.packets[index]);
    share.frames.push_back(all.frames[index]);
  }
  return shares;
}

std::string ruleName(int32_t rule) {
  return rule == kLost ? "lost" : rule == kNoRule ? "none" : std::to_string(rule + 1);
}

std::string outcomeTable(const std::vector<Outcome>& outcomes) {
  std::vector<TableRow> rows{{"priority", "packets", "lost", "batches", "mean (us)", "p50", "p99"}};
  for (const Outcome& outcome : outcomes) {
    rows.push_back({rows.size() == 1 ? "normal" : "high", std::to_string(outcome.rules.size()),
                    std::to_string(outcome.lost), std::to_string(outcome.batches)});
    for (const double time :
         {outcome.meanMicroseconds, outcome.p50Microseconds, outcome.p99Microseconds})
      rows.back().push_back(outcome.lost == outcome.rules.size() ? "-" : formatted("{:.1f}", time));
  }
  return formatTable(rows, "lrrrrrr");
}

std::string describeLaunches(const RunRecord& record) {
  std::string text;
  for (const KernelRecord& kernel : record.kernels) {
    text += formatted("{}: {}, {}\n", kernel.name, counted(kernel.launches, "launch", "launches"),
                      kernel.unprotectedReason ? "unprotected: " + *kernel.unprotectedReason
                                               : "protected by " + kernel.scheme);
  }
  return text;
}

std::string resultLines(const std::array<Share, 2>& shares, const std::vector<Outcome>& outcomes) {
  std::vector<std::pair<uint64_t, int32_t>> results;
  for (size_t flow = 0; flow < outcomes.size(); ++flow) {
    for (size_t index = 0; index < outcomes[flow].rules.size(); ++index)
      results.emplace_back(shares.at(flow).frames[index], outcomes[flow].rules[index]);
  }
  std::ranges::sort(results);
  std::string lines;
  for (const auto& [frame, rule] : results) lines += formatted("{} {}\n", frame, ruleName(rule));
  return lines;
}

int classify(Arguments arguments) {
  checkOutputs({{"--results", arguments.results, FileKind::PacketResults}},
               {arguments.rules, arguments.capture});
  const std::vector<Rule> rules = rulesFor(arguments);
  const std::array<Share, 2> shares = splitByPriority(
      arguments.capture.empty() ? generatedTraffic(arguments, rules) : capturedTraffic(arguments),
      arguments.urgentPort);
  std::vector<Flow> flows{{Priority::Normal, shares[0].arrivals, shares[0].packets}};
  if (arguments.urgentPort)
    flows.push_back({Priority::High, shares[1].arrivals, shares[1].packets});

  Session session({.scheme = arguments.protect ? Scheme::Diverse : Scheme::None}, arguments.device);
  const std::vector<Packet> sample = generatePackets(rules, 4096, 2);
  arguments.service.sample = std::as_bytes(std::span(sample));
  if (arguments.perBatch || arguments.protect) arguments.service.dispatch = Dispatch::PerBatch;
  if (arguments.drop) arguments.service.overload = Overload::Drop;
  Service service(session, createClassifier(session, rules), arguments.service);
  const std::vector<Outcome> outcomes = replay(service, flows);
  service.stop();
  std::fputs(formatted("{}, {} on {}\n{}{}", counted(rules.size(), "rule", "rules"),
                       counted(service.status().groups, "group", "groups"), session.deviceName(),
                       outcomeTable(outcomes), describeLaunches(session.record()))
                 .c_str(),
             stdout);

  for (size_t flow = 0; flow < flows.size(); ++flow) {
    const std::vector<int32_t> expected = classifyOnHost(rules, flows[flow].packets);
    if (const auto index = firstDifference(outcomes[flow], expected)) {
      printMessage(formatted("frame {} got rule {}, but on the CPU {}",
                             shares.at(flow).frames[*index], ruleName(outcomes[flow].rules[*index]),
                             ruleName(expected[*index])));
      return 1;
    }
  }
  std::puts("every result agrees with the CPU's");
  std::fflush(stdout);
  if (!arguments.results.empty()) writeOutput(arguments.results, resultLines(shares, outcomes));
  return 0;
}

}  // namespace
}  // namespace twofold::packets

int main(int count, char** words) try {
  CLI::App app("Packet classification on Twofold's persistent service, checked against the CPU");
  twofold::packets::Arguments arguments;
  declare(app, arguments);
  try {
    app.parse(count, words);
  } catch (const CLI::Success& done) {
    return app.exit(done);
  }
  return classify(arguments);
} catch (const std::exception& error) {
  twofold::printMessage(error.what());
  return dynamic_cast<const twofold::FaultDetected*>(&error) ? 86 : 125;
}
