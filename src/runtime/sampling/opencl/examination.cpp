#include "runtime/sampling/opencl/examination.h"

#include <algorithm>

#include "runtime/units/inquiry.h"

namespace twofold::opencl {
namespace {

using Kind = Explanation::Kind;
using Finding = Inquiry::Finding;

constexpr int kFirstRuns = 3;

uint64_t hashOf(const Digest& digest) {
  constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;
  const auto pair = [&](size_t first) {
    return uint64_t{digest.at(first)} << 32 | digest.at(first + 1);
  };
  return pair(0) + kOdd * pair(2);
}

class Examination {
 public:
  Examination(Replayer& replayer, Replayer::Subject& subject, const DeviceInfo& device,
              const Mismatch& mismatch)
      : replayer_(replayer),
        subject_(subject),
        mismatch_(mismatch),
        sides_(replayer.sides()),
        whyNoUnit_(Replayer::whyUnitsAreUnknown(device)),
        inquiry_(sides_, {[this](size_t side) { return runOn(side); },
                          [this](std::span<const uint32_t> units) { return runOn(units); }}) {}

  Explanation conduct() {
    if (whyNoUnit_.empty()) replayer_.planPlacement(subject_);
    if (whyNoUnit_.empty() && (!subject_.plan || sides_[0].empty()))
      whyNoUnit_ = "this launch cannot be kept to chosen units";
    Explanation found = explain();
    if (found.whyNoUnit.empty()) found.whyNoUnit = whyNoUnit_;
    return found;
  }

 private:
  bool isConfined() const { return whyNoUnit_.empty(); }

  std::optional<uint64_t> runOn(std::span<const uint32_t> units) {
    if (!isConfined()) return std::nullopt;
    const std::optional<Digest> digest =
        replayer_.runOn(subject_, units, 0, subject_.plan->chunking.chunks);
    if (digest) return hashOf(*digest);
    whyNoUnit_ = "replays did not reach, or did not keep to, the units that were chosen";
    return std::nullopt;
  }

  uint64_t runOn(size_t side) {
    const std::optional<uint64_t> confined = runOn(sides_.at(side));
    const uint64_t hash = confined ? *confined : hashOf(replayer_.runUnchanged(subject_));
    resultsOfSide_.at(side).insert(hash);
    return hash;
  }

  // Nothing if they vary, as they do if it passes on what earlier kernels have left behind.
  std::optional<Digest> resultsOfUnchangedKernel() {
    const Digest first = replayer_.runUnchanged(subject_);
    for (int run = 1; run < kFirstRuns; ++run) {
      replayer_.leaveJunk();
      if (replayer_.runUnchanged(subject_) != first) return std::nullopt;
    }
    return first;
  }

  // A race may show once in thousands of runs. But if no group reads or writes what another
  // writes, then what parts of the grid change, each on its own, adds up to what all of it does.
  bool groupsAreIndependent(std::span<const uint32_t> units) {
    constexpr uint32_t kMostParts = 61;
    const uint32_t chunks = subject_.plan->chunking.chunks;
    const uint32_t parts = std::min(chunks, kMostParts);
    const Digest inputs = replayer_.digestOfInputs(subject_.sample);
    Digest sum = inputs;
    for (uint32_t part = 0; part < parts; ++part) {
      const std::optional<Digest> alone =
          replayer_.runOn(subject_, units, chunks * part / parts, chunks * (part + 1) / parts);
      if (!alone) return false;
      for (size_t word = 0; word < sum.size(); ++word)
        sum.at(word) += alone->at(word) - inputs.at(word);
    }
    const std::optional<Digest> whole = replayer_.runOn(subject_, units, 0, chunks);
    // Groups share what they update with atomics, and their order does not matter there.
    return whole && (*whole)[0] == sum[0] && (*whole)[1] == sum[1];
  }

  Explanation explain() {
    for (int run = 0; run < kFirstRuns; ++run) inquiry_.runOnBothSides();
    if (inquiry_.allAgree() && inquiry_.resultOn(0) == hashOf(mismatch_.ofReplay)) {
      const std::optional<Digest> unchanged = resultsOfUnchangedKernel();
      if (isConfined() && unchanged == mismatch_.ofProgram && groupsAreIndependent({}))
        return {Kind::RewritingDiffers};
      if (!mismatch_.wasAlone && unchanged) return {Kind::OtherWriter};
    }
    const Finding found = inquiry_.explain();
    if (inquiry_.allAgree()) return explainSingleDeviation();
    // Unless runs are confined, a side is the whole device.
    if (!isConfined() || found.kind == Finding::Kind::Nondeterministic)
      return {Kind::Nondeterministic};
    if (found.kind == Finding::Kind::BadUnits)
      return {Kind::Fault, {SampledFault::Kind::BadUnits, found.badUnits}};
    // A side of one unit may hide a race that the other shows.
    if (!groupsAreIndependent(sides_.at(found.goodSide))) return {Kind::Nondeterministic};
    return found.kind == Finding::Kind::BadSide ? blameSide(1 - found.goodSide) : Explanation{};
  }

  // Of two units, one that disagrees with itself is the bad one. Otherwise it takes a third.
  Explanation blameSide(size_t side) const {
    const std::vector<uint32_t>& units = sides_.at(side);
    if (units.size() > 1) return {Kind::Fault, {SampledFault::Kind::BadSide}};
    if (resultsOfSide_.at(side).size() > 1)
      return {Kind::Fault, {SampledFault::Kind::BadUnits, units}};
    return {Kind::Fault, {SampledFault::Kind::BadSide}, "there is no third unit to say which errs"};
  }

  Explanation explainSingleDeviation() {
    const std::optional<Digest> right = resultsOfUnchangedKernel();
    if (!right) return {Kind::Nondeterministic};
    const bool hitProgram = *right != mismatch_.ofProgram;
    const bool hitReplay =
        *right != mismatch_.ofReplay && inquiry_.resultOn(0) != hashOf(mismatch_.ofReplay);
    replayer_.planPlacement(subject_);
    if (subject_.plan && !groupsAreIndependent({})) return {Kind::Nondeterministic};
    if (!subject_.plan || hitProgram == hitReplay) return {};
    // Only the rewritten kernel defines every bit, such as the padding of a vector of three.
    if (replayer_.runOn(subject_, {}, 0, subject_.plan->chunking.chunks) != right) return {};
    if (hitReplay) return {Kind::Fault, {SampledFault::Kind::HitReplay}};
    if (!mismatch_.wasAlone) return {Kind::OtherWriter};
    return {Kind::Fault, {SampledFault::Kind::HitProgram}};
  }

  Replayer& replayer_;
  Replayer::Subject& subject_;
  const Mismatch& mismatch_;
  const ReplicaUnits& sides_;
  std::string whyNoUnit_;
  Inquiry inquiry_;
  std::array<std::set<uint64_t>, 2> resultsOfSide_;
};

}  // namespace

Explanation examine(Replayer& replayer, Replayer::Subject& subject, const DeviceInfo& device,
                    const Mismatch& mismatch) {
  return Examination(replayer, subject, device, mismatch).conduct();
}

}  // namespace twofold::opencl
