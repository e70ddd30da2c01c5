#include "ptx/accesses/machine_state.h"

#include <span>

namespace twofold::ptx {

MachineState::Cell MachineState::cellOf(Literal literal, Origin ifSo, Origin otherwise) {
  if (!literal.holds) std::swap(ifSo, otherwise);
  if (literal.condition == kNone || ifSo == otherwise) return {{ifSo, ifSo}};
  return {{otherwise, ifSo}, literal.condition};
}

Origin MachineState::originOf(const Cell& cell, std::optional<bool> holds) const {
  return holds ? cell.origins.at(*holds ? 1 : 0)
               : origins_->either(cell.origins[0], cell.origins[1]);
}

// A word on the stack that no instruction has named was written through an index.
Origin MachineState::evaluate(const Formula& formula, Literal given,
                              const Conditions& conditions) const {
  return origins_->evaluate(formula, [&](Place place) {
    const Cell& cell = cells_[place];
    if (place > MachineDecoder::kAnyOnStack && cell == Cell{}) return Origins::kLoadedWord;
    return cell.condition == kNone ? cell.origins[0]
                                   : originOf(cell, conditions.valueOf(cell.condition, given));
  });
}

MachineState::Cell MachineState::resultOf(const MachineStep::Assignment& assignment, Literal guard,
                                          const Conditions& conditions) const {
  const auto& [place, formula] = assignment;
  if (guard != Literal{}) {
    const Cell& old = cells_[place];
    return cellOf(guard, evaluate(formula, guard, conditions),
                  originOf(old, conditions.valueOf(old.condition, !guard)));
  }
  for (const Formula::Part& part : formula.parts) {
    if (part.isPlace && guard.condition == kNone) guard = {cells_[part.number].condition};
  }
  const Origin ifSo = evaluate(formula, guard, conditions);
  return cellOf(guard, ifSo, guard == Literal{} ? ifSo : evaluate(formula, !guard, conditions));
}

void MachineState::run(const MachineStep& step, const Conditions& conditions) {
  constexpr size_t kMostResults = 8;
  const Literal guard = conditions.of(step.guard);
  if (step.mayWriteStack &&
      (!step.memory ||
       origins_->mayBe(evaluate(step.memory->address, guard, conditions), kOwnMemory))) {
    for (Cell& cell : std::span(cells_).subspan(MachineDecoder::kFirstOnStack)) {
      for (Origin& origin : cell.origins)
        origin = origins_->either(origin, Origins::kLoadedUpperHalf);
    }
  }
  std::array<Cell, kMostResults> results;
  for (size_t index = 0; index < step.assignments.size(); ++index)
    results.at(index) = resultOf(step.assignments[index], guard, conditions);
  for (size_t index = 0; index < step.assignments.size(); ++index)
    cells_[step.assignments[index].place] = results.at(index);
}

void MachineState::assume(Literal given, const Conditions& conditions) {
  for (Cell& cell : cells_) {
    if (cell.condition == kNone) continue;
    if (const std::optional<bool> holds = conditions.valueOf(cell.condition, given))
      cell = cellOf({}, originOf(cell, holds), {});
  }
}

void MachineState::leave(const Conditions& conditions) {
  for (Cell& cell : cells_) {
    if (cell.condition == kNone) continue;
    const std::optional<Literal> predicate = conditions.asPredicate(cell.condition);
    cell = predicate ? cellOf(*predicate, cell.origins[1], cell.origins[0])
                     : cellOf({}, originOf(cell, std::nullopt), {});
  }
}

bool MachineState::merge(const MachineState& other) {
  bool hasChanged = false;
  for (Place place = 0; place < cells_.size(); ++place) {
    Cell& own = cells_[place];
    const Cell& added = other.cells_[place];
    if (own == added) continue;
    const uint32_t condition = own.condition != kNone ? own.condition : added.condition;
    const auto mergedIf = [&](bool holds) {
      const bool isAlike = added.condition == condition;
      return origins_->either(originOf(own, holds),
                              originOf(added, isAlike ? std::optional(holds) : std::nullopt));
    };
    const Cell merged = cellOf({condition}, mergedIf(true), mergedIf(false));
    hasChanged |= merged != own;
    own = merged;
  }
  return hasChanged;
}

}  // namespace twofold::ptx
