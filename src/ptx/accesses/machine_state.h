// The origins of a thread's registers and stack at one point of its machine code. Compilers turn
// branches into predicates, so each may differ by whether one condition holds.
#pragma once

#include "ptx/accesses/conditions.h"

namespace twofold::ptx {

class MachineState {
 public:
  MachineState(Origins& origins, Place places) : origins_(&origins), cells_(places) {}

  /// In the threads in which `given` holds.
  Origin evaluate(const Formula& formula, Literal given, const Conditions& conditions) const;
  void run(const MachineStep& step, const Conditions& conditions);
  void set(Place place, Origin origin) { cells_.at(place) = {{origin, origin}}; }
  /// Drops the other threads.
  void assume(Literal given, const Conditions& conditions);
  /// Before another piece of code, which knows conditions only as predicates.
  void leave(const Conditions& conditions);
  /// Says whether that has changed anything.
  bool merge(const MachineState& other);

 private:
  static constexpr uint32_t kNone = MachineStep::kAlways;

  struct Cell {
    bool operator==(const Cell&) const = default;

    /// Where the condition fails, and where it holds.
    std::array<Origin, 2> origins{};
    uint32_t condition = kNone;
  };

  static Cell cellOf(Literal literal, Origin ifSo, Origin otherwise);
  Origin originOf(const Cell& cell, std::optional<bool> holds) const;
  Cell resultOf(const MachineStep::Assignment& assignment, Literal guard,
                const Conditions& conditions) const;

  Origins* origins_;
  std::vector<Cell> cells_;
};

}  // namespace twofold::ptx
