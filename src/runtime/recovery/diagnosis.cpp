#include "runtime/recovery/diagnosis.h"

#include <algorithm>
#include <set>

#include "manifest/control_block.h"
#include "runtime/launch/checkpoint.h"
#include "runtime/launch/enqueue_replicas.h"

namespace twofold {
using namespace layout;
namespace {

/// The chunk's fingerprints and run count.
using Answer = std::vector<uint32_t>;

class Replayer {
 public:
  Replayer(Workbench& bench, Queue& queue, LaunchPlan plan, uint32_t chunk)
      : checker_(&bench.checker),
        queue_(&queue),
        plan_(std::move(plan)),
        site_(bench.freshSite(queue)),
        chunk_(chunk) {
    plan_.shape.instrument = Instrument::Fingerprint;
    plan_.shape.flagStrays = false;
    plan_.stagger = false;
    plan_.log.lead = 0;
    placeItself(plan_, bench.checker.device().info());
    plan_.watchesRecords = false;
    // With the tickets starting at the last chunk, only that one runs. Its record wraps round to 0.
    plan_.chunking.chunks = chunk + 1;
    site_.firstRecord = -(2 * chunk + 1);
  }

  /// Nothing, if no group got onto the unit.
  std::optional<Answer> answerOf(uint32_t unit) const {
    constexpr int kAttempts = 6;
    std::vector<uint32_t> control(site_.slot + checker_->slotWords());
    std::fill_n(control.begin() + kSideTable, kMaxUnits, kSideExcluded);
    control.at(kSideTable + unit) = 1;
    control.at(site_.slot + kTickets + 1) = chunk_;
    restoreMirrors(*queue_, plan_);
    queue_->zero(*site_.records, 0, kRecordWords * sizeof(uint32_t));
    writeWords(*queue_, *site_.control, 0, control);
    LaunchPlan plan = plan_;
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      enqueueReplicas(*queue_, plan, site_, checker_->observer());
      checker_->observer().beforeResults(*queue_);
      Answer answer = readWords(*queue_, *site_.records, 0, kRunCount + 1);
      if (answer != Answer(answer.size())) return answer;
      plan.chunking.residentGroups *= 4;
    }
    return std::nullopt;
  }

  bool repeats(uint32_t unit, const Answer& answer) const {
    return answerOf(unit) == answer && answerOf(unit) == answer;
  }

 private:
  const Checker* checker_;
  Queue* queue_;
  LaunchPlan plan_;
  LaunchSite site_;
  uint32_t chunk_;
};

}  // namespace

Blame diagnose(Workbench& bench, Queue& queue, const LaunchPlan& plan, uint32_t chunk,
               const ReplicaUnits& suspects) {
  constexpr size_t kMostReferees = 4;
  const Replayer replayer(bench, queue, plan, chunk);
  std::set<uint32_t> asked;
  std::map<Answer, std::vector<uint32_t>> unitsByAnswer;
  const auto ask = [&](uint32_t unit) {
    if (unit >= kMaxUnits || !asked.insert(unit).second) return;
    if (const auto answer = replayer.answerOf(unit)) unitsByAnswer[*answer].push_back(unit);
  };
  for (const std::vector<uint32_t>& units : suspects) std::ranges::for_each(units, ask);
  if (unitsByAnswer.size() < 2) return {};

  const size_t mostAsked = asked.size() + kMostReferees;
  for (const uint32_t unit : bench.units.goodUnits()) {
    if (asked.size() < mostAsked) ask(unit);
  }
  size_t answers = 0;
  for (const auto& [answer, units] : unitsByAnswer) answers += units.size();
  const auto known = std::ranges::max_element(unitsByAnswer, {},
                                              [](const auto& row) { return row.second.size(); });
  if (!replayer.repeats(known->second.front(), known->first)) return {};
  Blame blame;
  for (const auto& [answer, units] : unitsByAnswer) {
    for (const uint32_t unit : units) {
      if (answer != known->first && replayer.repeats(unit, answer)) blame.badUnits.push_back(unit);
    }
  }
  if (2 * known->second.size() > answers) return blame;
  return {.lacksReferee = answers == 2 && !blame.badUnits.empty()};
}

}  // namespace twofold
