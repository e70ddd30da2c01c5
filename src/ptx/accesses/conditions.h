// Which of the predicates in a straight piece of machine code mean the same. Compilers copy them,
// save them in registers and compute them again, often between an address and its use.
#pragma once

#include <array>

#include "ptx/accesses/machine_step.h"

namespace twofold::ptx {

/// Something that holds or fails in each thread, and which of the two is meant.
struct Literal {
  auto operator<=>(const Literal&) const = default;
  Literal operator!() const { return {condition, !holds}; }

  /// At the start of the piece, each predicate has the condition of its own number.
  uint32_t condition = MachineStep::kAlways;
  bool holds = true;
};

class Conditions {
 public:
  Conditions();

  Literal of(MachineStep::Predicate predicate) const;
  /// Whether the condition holds where `given` does, if that follows.
  std::optional<bool> valueOf(uint32_t condition, Literal given) const;
  /// The same in terms of the predicates as they are now, if one of them has it.
  std::optional<Literal> asPredicate(uint32_t condition) const;
  void run(const MachineStep& step);

 private:
  using Predicates = std::array<Literal, MachineStep::kPredicates>;

  Literal resultOf(const MachineStep::Test& test);

  Predicates predicates_;
  uint32_t nextCondition_ = MachineStep::kPredicates;
  /// How often each register has been written.
  std::array<uint32_t, MachineDecoder::kFirstOnStack> versions_{};
  std::map<std::vector<uint64_t>, Literal> tests_;
  std::map<Literal, Literal> implications_;
  /// For a register that holds predicates: those, and a bit for each that it has.
  std::map<Place, std::pair<Predicates, uint16_t>> saved_;
};

}  // namespace twofold::ptx
