// Finds out why the runs of one launch on the same inputs differ, by running it again on either
// side of the device and on chosen units. A kernel that disagrees with itself on both sides is
// nondeterministic. One that never does so on one side is not, and then the other side is at fault.
//
// Where both sides vary, a few bad units are still found if all others agree without them.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>

#include <twofold/record.h>

namespace twofold {

class Inquiry {
 public:
  /// Each runs the launch, and gives a hash of its results.
  struct Runs {
    std::function<uint64_t(size_t side)> onSide;
    /// Nothing if the launch cannot be kept to them.
    std::function<std::optional<uint64_t>(std::span<const uint32_t> units)> onUnits;
    /// Fills each unit's shared memory with words that follow from `junk`, or zeros for 0. Null if
    /// the runs clear that memory themselves.
    std::function<void(uint32_t junk)> leaveJunk;
  };

  struct Finding {
    enum class Kind : uint8_t {
      Nondeterministic,
      BadUnits,
      /// One side keeps erring, but no single unit does.
      BadSide,
      /// A run or two have deviated, and that is all that can be said.
      Deviation,
    };

    Kind kind = Kind::Nondeterministic;
    std::vector<uint32_t> badUnits;
    /// For the last two, a side on which all runs gave the same.
    size_t goodSide = 0;
  };

  Inquiry(ReplicaUnits sides, Runs runs) : sides_(std::move(sides)), runs_(std::move(runs)) {}

  /// For a run that the caller has made.
  void add(size_t side, uint64_t hash) { ofSide_.at(side).insert(hash); }
  void runOn(size_t side) { add(side, runs_.onSide(side)); }
  void runOnBothSides();
  void forgetRuns();

  // These need a run on each side.
  /// For a unit that errs only on rare operands, which may not have come its way.
  void runOnEachUnit();
  bool allAgree() const;
  uint64_t resultOn(size_t side) const { return *ofSide_.at(side).begin(); }
  Finding explain();
  /// Whether the results on the finding's good units follow what was in their shared memory.
  bool showsLeftovers(const Finding& found) const;

 private:
  Finding search();
  std::optional<Finding> findBadUnitsOnBothSides();
  std::vector<uint32_t> unitsThatKeepErring(std::span<const uint32_t> units, uint64_t right) const;
  void narrowDown(std::span<const uint32_t> units, uint64_t right);
  bool isSteady(size_t side) const;
  bool isInvariant(size_t side) const;
  size_t deviationsOf(size_t side) const;
  bool dependsOnPlacement(size_t side);
  bool deviates(std::span<const uint32_t> units, uint64_t right, int runs) const;

  ReplicaUnits sides_;
  Runs runs_;
  std::array<std::multiset<uint64_t>, 2> ofSide_;
  std::map<uint32_t, uint64_t> ofUnit_;
  std::array<std::optional<bool>, 2> dependsOnPlacement_;
};

}  // namespace twofold
