#include "ptx/accesses/origins.h"

#include <algorithm>
#include <optional>

namespace twofold::ptx {
namespace {

using Factor = Formula::Factor;
using Use = Formula::Use;

constexpr uint8_t kConstant = 1;
constexpr uint8_t kHuge = 2;
constexpr uint8_t kWord = 4;
constexpr uint8_t kUpperHalf = 8;
constexpr uint8_t kNarrow = 16;
constexpr uint8_t kStrided = 32;
constexpr uint8_t kWide = 64;

Index indexOf(uint8_t contents) {
  if ((contents & (kConstant | kHuge | kWord | kUpperHalf)) != 0) return Index::MayBeAddress;
  if ((contents & kWide) != 0) return Index::Wide;
  if ((contents & kStrided) != 0) return Index::Strided;
  return contents != 0 ? Index::Narrow : Index::Computed;
}

// What 32-bit words have made can be an upper half, or else an index that will yet be scaled. One
// that meets an unknown factor is a lower half, and that factor the upper half of a stride.
uint8_t afterScaling(uint8_t contents, Use use, Factor factor) {
  if ((contents & ~(kConstant | kHuge)) == 0) return 0;
  if (use == Use::Scaled && (contents & (kUpperHalf | kWide)) != 0) return kWide;
  if (factor == Factor::Huge ||
      (use == Use::Scaled && factor == Factor::Small && (contents & kWord) != 0))
    return kWord;
  const bool wasStrided = use == Use::Scaled && (contents & kStrided) != 0;
  return factor == Factor::Unknown || wasStrided ? kStrided : kNarrow;
}

Factor factorOf(Origin one, Origin other) {
  const auto isAmong = [&](Origin origin) { return one == origin || other == origin; };
  if (isAmong(Origins::kHugeConstant)) return Factor::Huge;
  return isAmong(Origins::kSmallConstant) || isAmong(Origins::kZero) ? Factor::Small
                                                                     : Factor::Unknown;
}

Terms unionOf(const Terms& one, const Terms& other) {
  Terms all;
  std::ranges::set_union(one, other, std::back_inserter(all));
  return all;
}

template <class Compute>
Origin remembered(std::unordered_map<uint64_t, Origin>& results, uint32_t first, uint32_t second,
                  const Compute& compute) {
  const auto [row, isNew] = results.try_emplace(uint64_t{first} << 32 | second);
  if (isNew) row->second = compute();
  return row->second;
}

}  // namespace

Origins::Origins() {
  numberOf({});
  numberOf({.mayBeZero = true});
  for (const uint8_t contents : {uint8_t{0}, kConstant, kHuge, kWord, kUpperHalf})
    numberOf({.sums = {Terms()}, .contents = contents});
}

// If a sum has a pointer among its terms, so has each sum that holds all of those.
Origin Origins::numberOf(Value value) {
  constexpr size_t kMostSums = 64;
  const std::set<Terms> all = value.sums;
  std::erase_if(value.sums, [&](const Terms& sum) {
    return std::ranges::any_of(
        all, [&](const Terms& other) { return other != sum && std::ranges::includes(sum, other); });
  });
  if (value.sums.size() > kMostSums) value.sums = {Terms()};
  const auto [row, isNew] = numbers_.try_emplace(value, values_.size());
  if (isNew) values_.push_back(std::move(value));
  return row->second;
}

Origin Origins::of(Term term) { return numberOf({.sums = {Terms{term}}}); }

// A small negative number has ones in its upper half.
Origin Origins::ofConstant(uint32_t value) {
  if (value == 0) return kZero;
  if (value == UINT32_MAX) return kNumber;
  constexpr uint32_t kLeastHuge = 1U << Formula::kLeastHugeShift;
  return value + kLeastHuge - 1 < 2 * kLeastHuge - 1 ? kSmallConstant : kHugeConstant;
}

Origins::Value Origins::flagsOf(Origin one, Origin other) const {
  return {.mixed = unionOf(values_[one].mixed, values_[other].mixed),
          .contents = static_cast<uint8_t>(values_[one].contents | values_[other].contents)};
}

Origin Origins::either(Origin one, Origin other) {
  if (one == other || other == kUndefined) return one;
  if (one == kUndefined) return other;
  return remembered(choices_, one, other, [&] {
    Value value = flagsOf(one, other);
    for (const Origin each : {one, other}) {
      value.sums.insert(values_[each].sums.begin(), values_[each].sums.end());
      value.mayBeZero |= values_[each].mayBeZero;
    }
    return numberOf(std::move(value));
  });
}

Origin Origins::sum(Origin one, Origin other) {
  if (one == kUndefined || other == kUndefined) return kUndefined;
  return remembered(sums_, one, other, [&] {
    Value value = flagsOf(one, other);
    const Value& first = values_[one];
    const Value& second = values_[other];
    for (const Terms& left : first.sums) {
      for (const Terms& right : second.sums) value.sums.insert(unionOf(left, right));
    }
    // A null pointer with an index is still none, but zero plus a word from memory may be one.
    for (const auto& [zero, added] : {std::pair(&first, &second), std::pair(&second, &first)}) {
      if (!zero->mayBeZero) continue;
      const bool mayBeAddress = indexOf(added->contents) >= Index::Wide;
      if (mayBeAddress || (zero->sums.empty() && !added->sums.contains({})))
        value.sums.insert(added->sums.begin(), added->sums.end());
      value.mayBeZero |= added->mayBeZero || added->sums.contains({});
    }
    return numberOf(std::move(value));
  });
}

Origin Origins::asIndex(Origin origin, Use use, Factor factor) {
  const uint32_t way = static_cast<uint32_t>(use) << 8 | static_cast<uint32_t>(factor);
  return remembered(indexes_, origin, way, [&] {
    Value value{{Terms()}, values_[origin].mixed, values_[origin].contents};
    for (const Terms& sum : values_[origin].sums) value.mixed = unionOf(value.mixed, sum);
    if (use == Use::Narrow) value.mixed.clear();
    if (use != Use::Mixed) value.contents = afterScaling(value.contents, use, factor);
    return numberOf(std::move(value));
  });
}

Origin Origins::evaluate(const Formula& formula, const std::function<Origin(Place)>& valueIn) {
  if (formula.parts.empty()) return kNumber;
  const auto valueOf = [&](const Formula::Part& part) {
    return part.isPlace ? valueIn(part.number) : part.number;
  };
  const Factor factor = formula.factor == Factor::OfProduct
                            ? factorOf(valueOf(formula.parts.at(0)), valueOf(formula.parts.at(1)))
                            : formula.factor;
  std::optional<Origin> result;
  for (const Formula::Part& given : formula.parts) {
    const Use use = given.use;
    if (use == Use::Added && !given.isPlace && given.number == kZero) continue;
    const bool isIndex = use != Use::Chosen && use != Use::Added;
    const Origin part = isIndex ? asIndex(valueOf(given), use, factor) : valueOf(given);
    result = !result ? part : use == Use::Chosen ? either(*result, part) : sum(*result, part);
  }
  return result.value_or(kZero);
}

bool Origins::mayBe(Origin origin, Term term) const {
  return std::ranges::any_of(values_[origin].sums,
                             [&](const Terms& sum) { return std::ranges::count(sum, term) != 0; });
}

bool Origins::mustBe(Origin origin, Term term) const {
  return std::ranges::all_of(values_[origin].sums,
                             [&](const Terms& sum) { return std::ranges::count(sum, term) != 0; });
}

void Origins::noteComparedWithZero(Origin origin) {
  for (const Terms& sum : values_[origin].sums) {
    if (sum.size() == 1) comparedWithZero_.insert(sum.front());
  }
}

void Origins::addAccesses(Origin address, bool writes, Accesses& accesses) const {
  const Value& value = values_[address];
  if (value.sums.empty()) accesses.insert(Access{});
  for (const Terms& sum : value.sums) {
    Access access{
        .added = sum, .mixed = value.mixed, .index = indexOf(value.contents), .writes = writes};
    std::ranges::set_intersection(sum, comparedWithZero_, std::back_inserter(access.optional));
    accesses.insert(std::move(access));
  }
}

}  // namespace twofold::ptx
