// What is known of a value that may be the upper half of an address, and how instructions combine
// such values. The lower halves only ever move an address by little, so they are not followed.
#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "ptx/accesses/accesses.h"

namespace twofold::ptx {

/// A number that Origins has given out. Equal numbers stand for equal knowledge.
using Origin = uint32_t;

/// A register, or a word on the stack.
using Place = uint32_t;

/// How an instruction gets its result.
struct Formula {
  enum class Use : uint8_t {
    /// The result may be this part.
    Chosen,
    Added,
    /// It is subtracted, masked or compared.
    Mixed,
    /// It is multiplied or shifted.
    Scaled,
    /// The same, and it is known to be no upper half.
    Narrow,
  };
  struct Part {
    Use use = Use::Added;
    bool isPlace = false;
    /// A Place or an Origin.
    uint32_t number = 0;
  };

  /// By how much its scaled and narrow parts are multiplied.
  enum class Factor : uint8_t {
    Small,
    Unknown,
    /// It can make an address of a 32-bit word.
    Huge,
    /// The first two parts are multiplied with each other.
    OfProduct,
  };
  static constexpr unsigned kLeastHugeShift = 14;

  /// Either all of them are chosen, or none.
  std::vector<Part> parts;
  Factor factor = Factor::Small;
};

/// An added part that depends on no register.
inline Formula::Part fixed(Origin origin) { return {.number = origin}; }

class Origins {
 public:
  /// No path has given it a value.
  static constexpr Origin kUndefined = 0;
  static constexpr Origin kZero = 1;
  /// It is computed from nothing that could be an address.
  static constexpr Origin kNumber = 2;
  /// As a factor. As an upper half, both are large.
  static constexpr Origin kSmallConstant = 3;
  static constexpr Origin kHugeConstant = 4;
  static constexpr Origin kLoadedWord = 5;
  static constexpr Origin kLoadedUpperHalf = 6;

  Origins();

  Origin of(Term term);
  static Origin ofConstant(uint32_t value);
  Origin either(Origin one, Origin other);
  Origin evaluate(const Formula& formula, const std::function<Origin(Place)>& valueIn);

  bool mayBe(Origin origin, Term term) const;
  bool mustBe(Origin origin, Term term) const;
  void noteComparedWithZero(Origin origin);
  /// Call it when all those comparisons are known.
  void addAccesses(Origin address, bool writes, Accesses& accesses) const;

 private:
  struct Value {
    auto operator<=>(const Value&) const = default;

    /// It is one of these sums, plus an index. None holds all terms of another.
    std::set<Terms> sums;
    Terms mixed;
    /// A bit for each kind of thing that its index may hold.
    uint8_t contents = 0;
    /// A null pointer is never followed, so zero does not count as a sum without terms.
    bool mayBeZero = false;
  };

  Origin numberOf(Value value);
  Value flagsOf(Origin one, Origin other) const;
  Origin sum(Origin one, Origin other);
  Origin asIndex(Origin origin, Formula::Use use, Formula::Factor factor);

  std::vector<Value> values_;
  std::map<Value, Origin> numbers_;
  std::set<Term> comparedWithZero_;
  /// Earlier results, by their two operands.
  std::unordered_map<uint64_t, Origin> choices_;
  std::unordered_map<uint64_t, Origin> sums_;
  std::unordered_map<uint64_t, Origin> indexes_;
};

}  // namespace twofold::ptx
