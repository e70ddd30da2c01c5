#include "kmeans/experiment.h"

#include "report/campaign_record.h"

namespace twofold::kmeans {
namespace {

class Subject {
 public:
  explicit Subject(const Experiment& experiment)
      : experiment_(&experiment),
        campaign_(FaultModel::Memory, {.scheme = Scheme::None}, experiment.device),
        kmeans_(campaign_.session(), *experiment.points, experiment.clusters) {}

  std::vector<Array> arrays() const { return kmeans_.arrays(); }
  std::string deviceName() { return campaign_.session().deviceName(); }
  uint32_t iterationsWithoutFault() {
    Guards guards = kmeans_.guard({GuardPlacement::None});
    return kmeans_.run(guards, experiment_->stopping).iterations;
  }

  // A trial's fault depends only on the seed and its number, so guards meet the same ones.
  std::vector<Trial> run(const GuardChoice& choice, uint64_t firstTrial, const MemoryAim& aim) {
    const auto work = [&] {
      Guards guards = kmeans_.guard(choice);
      const Clustering result = kmeans_.run(guards, experiment_->stopping);
      std::vector<std::byte> bytes;
      for (const auto part :
           {std::as_bytes(std::span(result.centres)), std::as_bytes(std::span(result.membership))})
        bytes.insert(bytes.end(), part.begin(), part.end());
      return bytes;
    };
    return campaign_.runForResult({experiment_->faults, experiment_->seed, firstTrial}, work, aim);
  }

 private:
  const Experiment* experiment_;
  Campaign campaign_;
  KMeans kmeans_;
};

Guarded compare(const std::vector<Trial>& bare, const std::vector<Trial>& guarded) {
  Guarded counts;
  for (size_t trial = 0; trial < bare.size(); ++trial) {
    if (guarded[trial].outcome == Outcome::SilentCorruption) ++counts.missed;
    if (guarded[trial].outcome != Outcome::Detected) continue;
    ++(bare[trial].outcome == Outcome::SilentCorruption ? counts.caught : counts.harmlessAlarms);
  }
  return counts;
}

}  // namespace

std::vector<Cell> runExperiment(const Experiment& experiment) {
  Subject subject(experiment);
  std::vector<Cell> cells;
  for (const auto& [name, buffer] : subject.arrays()) {
    for (const unsigned bits : kWidths) {
      const uint64_t firstTrial = cells.size() * experiment.faults;
      const MemoryAim aim{buffer, bits};
      Cell& cell = cells.emplace_back(Cell{name, buffer.size(), bits});
      const std::vector<Trial> bare = subject.run({GuardPlacement::None}, firstTrial, aim);
      for (const Trial& trial : bare) {
        cell.faults += trial.outcome != Outcome::NotActivated ? 1 : 0;
        cell.wrong += trial.outcome == Outcome::SilentCorruption ? 1 : 0;
      }
      for (size_t set = 0; set < kGuardSets.size(); ++set)
        cell.guarded.at(set) =
            compare(bare, subject.run({.set = kGuardSets.at(set)}, firstTrial, aim));
    }
  }
  return cells;
}

std::optional<double> coverage(const std::vector<Cell>& cells, size_t set, unsigned bits,
                               Weighting weighting) {
  double caught = 0;
  double missed = 0;
  for (const Cell& cell : cells) {
    if (cell.bits != bits || cell.faults == 0) continue;
    const double weight = (weighting == Weighting::ByBytes ? static_cast<double>(cell.bytes) : 1) /
                          static_cast<double>(cell.faults);
    caught += weight * static_cast<double>(cell.guarded.at(set).caught);
    missed += weight * static_cast<double>(cell.guarded.at(set).missed);
  }
  return caught + missed > 0 ? std::optional(caught / (caught + missed)) : std::nullopt;
}

std::string profileRecord(const Experiment& experiment, const std::vector<std::string>& command) {
  Subject subject(experiment);
  return toJson(CampaignRecord{.identity = {.command = command,
                                            .scheme = "none",
                                            .placement = "auto",
                                            .model = FaultModel::Memory,
                                            .seed = experiment.seed,
                                            .trials = experiment.faults,
                                            .judgedBy = "exact, by centres and membership"},
                               .devices = {subject.deviceName()},
                               .launches = subject.iterationsWithoutFault(),
                               .trials = subject.run({GuardPlacement::None}, 0, {})});
}

}  // namespace twofold::kmeans
