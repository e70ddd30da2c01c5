#include "runtime/sampling/cuda/examination.h"

#include <algorithm>

#include "runtime/units/inquiry.h"

namespace twofold::cuda {
namespace {

using Kind = Explanation::Kind;

ReplicaUnits sidesOf(const DeviceInfo& device, const std::set<uint32_t>& bad) {
  std::vector<uint32_t> good;
  for (uint32_t unit = 0; unit < device.units; ++unit) {
    if (!bad.contains(unit)) good.push_back(unit);
  }
  // No TPC is split.
  const auto middle = std::ranges::lower_bound(good, device.units / 4 * 2);
  return {{{good.begin(), middle}, {middle, good.end()}}};
}

class Examination {
 public:
  Examination(Replayer& replayer, Replayer::Stored& stored, const DeviceInfo& device,
              const Mismatch& mismatch)
      : replayer_(replayer),
        stored_(stored),
        mismatch_(mismatch),
        sides_(sidesOf(device, mismatch.knownBadUnits)),
        inquiry_(sides_, {[this](size_t side) { return runOn(side); },
                          [this](std::span<const uint32_t> units) { return runOn(units); },
                          [this](uint32_t junk) { replayer_.leaveJunk(junk); }}) {}

  Explanation conduct() {
    constexpr int kFirstRuns = 3;
    for (int run = 0; run < kFirstRuns; ++run) inquiry_.runOnBothSides();
    if (inquiry_.allAgree()) {
      const uint64_t right = inquiry_.resultOn(0);
      replayer_.relocate(stored_);
      if (runOn(0) != right && runOn(1) != right) return {Kind::Unfaithful};
      if (const auto bad = knownUnitsThatErr(right); !bad.empty()) return {Kind::BadUnits, bad};
      if (!mismatch_.deservesSearch) return {Kind::OtherWriter};
    }
    using Finding = Inquiry::Finding;
    const Finding found = inquiry_.explain();
    // Without a fence, a side is the whole device.
    if (!sidesAreApart_ && !inquiry_.allAgree()) return {Kind::Unconfined};
    switch (found.kind) {
      case Finding::Kind::Nondeterministic: return {Kind::Nondeterministic};
      case Finding::Kind::BadUnits: return {Kind::BadUnits, found.badUnits};
      case Finding::Kind::BadSide: return {Kind::BadSide};
      default: return inquiry_.allAgree() ? explainSingleDeviation() : Explanation{};
    }
  }

 private:
  std::optional<uint64_t> confined(std::span<const uint32_t> units, bool& canConfine) {
    const std::optional<Difference> found =
        canConfine ? replayer_.runOn(stored_, unitsToOpen(stored_.sample.launch, units))
                   : std::nullopt;
    // Each failure takes the fence's time-out.
    canConfine = found.has_value();
    return found ? std::optional(found->digest) : std::nullopt;
  }
  uint64_t runOn(size_t side) {
    const std::optional<uint64_t> digest = confined(sides_.at(side), sidesAreApart_);
    return digest ? *digest : replayer_.run(stored_).digest;
  }
  std::optional<uint64_t> runOn(std::span<const uint32_t> units) {
    return sidesAreApart_ ? confined(units, runsOnFewUnits_) : std::nullopt;
  }

  std::vector<uint32_t> knownUnitsThatErr(uint64_t right) {
    std::vector<uint32_t> bad;
    for (const uint32_t& unit : mismatch_.knownBadUnits) {
      if (runOn({&unit, 1}).value_or(right) != right) bad.push_back(unit);
    }
    return bad;
  }

  // Other work that has changed the launch's inputs shows where the replay wrote nothing.
  Explanation explainSingleDeviation() {
    const Difference& seen = mismatch_.seen;
    if (inquiry_.showsLeftovers({})) return {Kind::Unfaithful};
    // Whatever has kept the fence from standing may have overwritten its junk too.
    const KernelCommand& launch = stored_.sample.launch;
    if (!sidesAreApart_ &&
        (launch.kernel->declaresSharedMemory || launch.shape.sharedMemBytes != 0))
      return {Kind::Unknown};
    if (inquiry_.resultOn(0) != seen.digest) return {.kind = Kind::Transient, .hitReplay = true};
    if (stored_.sample.hasDoubtfulExtents) return {Kind::Unfaithful};
    if (mismatch_.wasAlone || seen.unchanged == 0) return {Kind::Transient};
    return {seen.changed == 0 ? Kind::OtherWriter : Kind::Unknown};
  }

  Replayer& replayer_;
  Replayer::Stored& stored_;
  const Mismatch& mismatch_;
  ReplicaUnits sides_;
  Inquiry inquiry_;
  bool sidesAreApart_ = true;
  bool runsOnFewUnits_ = true;
};

}  // namespace

std::vector<uint32_t> unitsToOpen(const KernelCommand& launch, std::span<const uint32_t> units) {
  std::vector<uint32_t> open(units.begin(), units.end());
  if (units.size() == 1 && launch.needsSeveralUnits()) open.push_back(units[0] ^ 1U);
  return open;
}

Explanation examine(Replayer& replayer, Replayer::Stored& stored, const DeviceInfo& device,
                    const Mismatch& mismatch) {
  return Examination(replayer, stored, device, mismatch).conduct();
}

}  // namespace twofold::cuda
