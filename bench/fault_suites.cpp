#include <filesystem>
#include <list>

#include "bench/case_in_session.h"
#include "bench/suites.h"
#include "report/campaign_record.h"
#include "runtime/config/settings.h"
#include "support/campaign_names.h"
#include "support/files.h"
#include "support/outputs.h"

namespace twofold::bench {
namespace {

constexpr uint64_t kSeed = 1;

std::vector<Case> casesFor(const Arguments& arguments, std::initializer_list<const char*> names) {
  std::vector<Case> cases;
  if (!arguments.onlyCase.empty()) {
    cases = casesNamed("");
    std::ranges::copy_if(multithreadingCases(""), std::back_inserter(cases),
                         [](const Case& each) { return each.cellsPerItem > 1; });
    cases.push_back(pairedStoresCase());
    return selectCases(cases, arguments.onlyCase);
  }
  for (const char* name : names) cases.push_back(casesNamed(name).front());
  return cases;
}

// Enough groups that every unit of a GPU gets work under any scheme.
int sideFor(const Arguments& arguments, const DeviceInfo& device) {
  return arguments.quick || device.units < 16 ? 64 : 256;
}

std::string variantName(const Options& options) {
  if (options.placement == Placement::Same) return "same-unit";
  return nameOf(options.scheme) + (options.hash == Hash::Default ? "" : "-" + nameOf(options.hash));
}

// Adds trials until `wanted` of them were activated. Returns the milliseconds for each.
double addTrials(const Arguments& arguments, const DeviceInfo& device, const Options& options,
                 const Case& benchmark, uint64_t wanted, CampaignRecord& record) {
  constexpr uint64_t kMostTrialsForEach = 20;
  const Inputs inputs(sideFor(arguments, device));
  const uint64_t first = record.trials.size();
  Campaign campaign(record.identity.model, options, arguments.device);
  const CaseInSession work(campaign.session(), device.language, benchmark, inputs);
  const auto run = [&] {
    work.launch();
    work.output();
  };
  // Outside the time, since it compiles. The instrumented kernel must still be right.
  work.launch();
  benchmark.verify(inputs, work.output(), variantName(options));
  uint64_t activated = 0;
  const double milliseconds = millisecondsOf([&] {
    while (activated < wanted && record.trials.size() - first < kMostTrialsForEach * wanted) {
      const uint64_t trials = std::max(wanted - activated, wanted / 8);
      for (Trial& trial : campaign.run({trials, kSeed, record.trials.size()}, run)) {
        activated += trial.outcome != Outcome::NotActivated ? 1 : 0;
        trial.kernel = benchmark.kernel;
        record.trials.push_back(std::move(trial));
      }
    }
  });
  return milliseconds / static_cast<double>(record.trials.size() - first);
}

std::string cellOf(const char* model, const Options& options) {
  return formatted("{}-{}", model, variantName(options));
}

std::vector<Options> protectionsFor(const Arguments& arguments, const char* model) {
  std::vector<Options> protections{Options{.scheme = Scheme::None},
                                   Options{.scheme = Scheme::Twice},
                                   Options{.placement = Placement::Same},
                                   Options{},
                                   Options{.scheme = Scheme::DiverseFull},
                                   Options{.scheme = Scheme::IntraLds},
                                   Options{.scheme = Scheme::IntraPermute},
                                   Options{.scheme = Scheme::Inter},
                                   Options{.scheme = Scheme::InterFp, .hash = Hash::Xor},
                                   Options{.scheme = Scheme::InterFp, .hash = Hash::Crc32}};
  std::erase_if(protections, [&](const Options& options) {
    return !arguments.onlyCell.empty() && arguments.onlyCell != cellOf(model, options);
  });
  return protections;
}

std::string recordFileOf(const Arguments& arguments, const char* model, const Options& options) {
  return formatted("{}/{}.json", arguments.records, cellOf(model, options));
}

void checkRecordFiles(const Arguments& arguments) {
  if (arguments.records.empty()) return;
  std::vector<NamedOutput> outputs{{"--json", arguments.json, FileKind::BenchResults}};
  for (const char* model : kModelNames) {
    for (const Options& options : protectionsFor(arguments, model))
      outputs.emplace_back("--records", recordFileOf(arguments, model, options),
                           FileKind::CampaignRecord);
  }
  checkOutputs(outputs, {});
}

}  // namespace

std::vector<Result> faultsSuite(const Arguments& arguments, const DeviceInfo& device) {
  const std::vector<Case> cases =
      casesFor(arguments, {"MxM", "ReLU", "Mconv", "NN", "MxMtiled", "saxpy"});
  const uint64_t wanted =
      arguments.quick ? 2 : (arguments.faults + cases.size() - 1) / cases.size();
  checkRecordFiles(arguments);
  std::vector<Result> results;
  for (const char* model : kModelNames) {
    const size_t baseline = results.size();
    for (const Options& options : protectionsFor(arguments, model)) {
      CampaignRecord record{
          .identity = {.command = {"twofold", "bench", "--suite", arguments.suite},
                       .scheme = describeScheme(options),
                       .placement = nameOf(options.placement),
                       .model = parseModel(model),
                       .seed = kSeed,
                       .judgedBy = "exact"},
          .devices = {device.name},
          .launches = cases.size()};
      std::vector<double> times;
      times.reserve(cases.size());
      for (const Case& benchmark : cases)
        times.push_back(addTrials(arguments, device, options, benchmark, wanted, record));
      record.identity.trials = record.trials.size();
      if (!arguments.records.empty()) {
        replaceFile(recordFileOf(arguments, model, options), toJson(record));
      }
      results.push_back(summariseSamples(model, variantName(options), times,
                                         results.size() > baseline ? &results[baseline] : nullptr));
    }
  }
  if (results.empty())
    throw UsageError(
        formatted("there is no cell '{}'; try permanent-diverse-full", arguments.onlyCell));
  return results;
}

std::vector<Result> recoverySuite(const Arguments& arguments, const DeviceInfo& device) {
  const Inputs inputs(sideFor(arguments, device));
  const size_t launches = arguments.quick ? 2 : 2000;
  std::vector<Result> results;
  for (const Case& benchmark : casesFor(arguments, {"ReLU", "saxpy"})) {
    std::list<ProtectedRun> runs;
    std::vector<Contender> contenders;
    const auto add = [&](const char* name, const Options& options) {
      contenders.push_back(
          runs.emplace_back(options, arguments.device, device.language, benchmark, inputs)
              .contender(name, launches));
    };
    add("stop", {.onMismatch = Policy::Stop});
    add("recover", {});
    add("checkpoint", {.checkpoint = true});
    const auto timed = timeSideBySide(benchmark.name, contenders, arguments.quick ? 1 : 15);
    results.insert(results.end(), timed.begin(), timed.end());
    for (const ProtectedRun& run : runs) run.work.expectAllProtected();
  }
  return results;
}

}  // namespace twofold::bench
