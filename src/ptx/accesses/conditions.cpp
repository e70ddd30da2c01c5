#include "ptx/accesses/conditions.h"

#include <bit>

namespace twofold::ptx {

Conditions::Conditions() {
  for (uint32_t index = 0; index < predicates_.size(); ++index) predicates_.at(index) = {index};
}

Literal Conditions::of(MachineStep::Predicate predicate) const {
  return predicate.isNegated ? !predicates_.at(predicate.index) : predicates_.at(predicate.index);
}

std::optional<bool> Conditions::valueOf(uint32_t condition, Literal given) const {
  while (given.condition != condition) {
    const auto implied = implications_.find(given);
    if (implied == implications_.end()) return std::nullopt;
    given = implied->second;
  }
  return given.holds;
}

std::optional<Literal> Conditions::asPredicate(uint32_t condition) const {
  const auto* holder = std::ranges::find(predicates_, condition, &Literal::condition);
  if (holder == predicates_.end()) return std::nullopt;
  return Literal{static_cast<uint32_t>(holder - predicates_.begin()), holder->holds};
}

Literal Conditions::resultOf(const MachineStep::Test& test) {
  using Kind = MachineStep::Test::Kind;
  if (test.kind == Kind::Copy) return of(test.input);
  const auto saved = test.isNotZero ? saved_.find(test.registers.front()) : saved_.end();
  if (saved != saved_.end() && std::has_single_bit(saved->second.second))
    return saved->second.first.at(std::countr_zero(saved->second.second));
  std::vector<uint64_t> key{test.bits.low, test.bits.high};
  for (const Place place : test.registers) key.push_back(versions_.at(place));
  for (const Literal input : {of(test.input), of(test.ofLowerHalves)})
    key.push_back(uint64_t{input.condition} << 1 | (input.holds ? 1 : 0));
  const auto [row, isNew] = tests_.try_emplace(std::move(key), Literal{nextCondition_++});
  if (isNew && test.kind == Kind::And) implications_[row->second] = of(test.input);
  if (isNew && test.kind == Kind::Or) implications_[!row->second] = !of(test.input);
  return row->second;
}

void Conditions::run(const MachineStep& step) {
  const bool isCertain = of(step.guard) == Literal{};
  const std::optional<Literal> result =
      step.test && isCertain ? std::optional(resultOf(*step.test)) : std::nullopt;
  const auto saved =
      step.restoresFrom && isCertain ? saved_.find(*step.restoresFrom) : saved_.end();
  for (uint32_t index = 0; step.changedPredicates >> index != 0; ++index) {
    if ((step.changedPredicates >> index & 1) == 0 || index == MachineStep::kAlways) continue;
    const bool isRestored = saved != saved_.end() && (saved->second.second >> index & 1) != 0;
    predicates_.at(index) = isRestored ? saved->second.first.at(index) : Literal{nextCondition_++};
  }
  if (result && step.test->result != MachineStep::kAlways)
    predicates_.at(step.test->result) = *result;
  for (const MachineStep::Assignment& assignment : step.assignments) {
    if (assignment.place >= versions_.size()) continue;
    ++versions_.at(assignment.place);
    saved_.erase(assignment.place);
    if (step.savedPredicates != 0 && isCertain)
      saved_[assignment.place] = {predicates_, step.savedPredicates};
  }
}

}  // namespace twofold::ptx
