#include "ptx/accesses/machine_step.h"

#include <array>

#include "ptx/cubin.h"

namespace twofold::ptx {
namespace {

using Control = MachineStep::Control;
using Factor = Formula::Factor;
using Part = Formula::Part;
using Use = Formula::Use;

// By the names that nvdisasm gives them. One of the uniform datapath has kUniform added.
enum Opcode : uint16_t {  // NOLINT(cppcoreguidelines-use-enum-class): they are compared with bits
  kMov = 0x002,
  kP2r = 0x003,
  kR2p = 0x004,
  kCs2r = 0x005,
  kSel = 0x007,
  kFsel = 0x008,
  kIsetp = 0x00c,
  kIadd3 = 0x010,
  kLea = 0x011,
  kLop3 = 0x012,
  kPrmt = 0x016,
  kImnmx = 0x017,
  kShf = 0x019,
  kPlop3 = 0x01c,
  kImad = 0x024,
  kImadWide = 0x025,
  kImadHi = 0x027,
  kHfma2 = 0x031,
  /// Before Blackwell it is another HFMA2.
  kIadd = 0x035,
  kViadd = 0x036,
  kLdsm = 0x03b,
  kVimnmx = 0x048,
  kUniform = 0x080,
  kUimnmx = 0x085,
  kUiadd3Wide = 0x097,
  kUldc = 0x0b9,
  kUldcIndexed = 0x0bb,
  kR2ur = 0x0ca,
  kS2r = 0x119,
  kCallAbs = 0x143,
  kCallRel = 0x144,
  kBra = 0x147,
  kBrx = 0x149,
  kExit = 0x14d,
  kRet = 0x150,
  kBrxu = 0x158,
  kBpt = 0x15c,
  kUredgr = 0x178,
  kLdgWide = 0x17e,
  kLd = 0x180,
  kLdg = 0x181,
  kLdc = 0x182,
  kLdl = 0x183,
  kLds = 0x184,
  kSt = 0x185,
  kStl = 0x187,
  kShfl = 0x189,
  kCctl = 0x18f,
  kLdcu = 0x1ac,
  kLdgsts = 0x1ae,
  kUtmaldg = 0x1b4,
  kUtmaredg = 0x1b6,
  kUblkcp = 0x1ba,
  kUblkred = 0x1bb,
  kOldR2ur = 0x1c2,
  kS2ur = 0x1c3,
  kRedux = 0x1c4,
};

// Where an instruction names its result and its three operands.
constexpr unsigned kResultField = 16;
constexpr unsigned kFirstField = 24;
constexpr unsigned kSecondField = 32;
constexpr unsigned kThirdField = 64;

constexpr uint32_t kZeroRegister = 255;
constexpr uint32_t kStackPointer = 1;
constexpr uint32_t kAmpere = 80;
constexpr uint32_t kHopper = 90;
constexpr uint32_t kBlackwell = 100;

Factor factorOfShift(uint32_t bits) {
  return bits < Formula::kLeastHugeShift ? Factor::Small : Factor::Huge;
}

Part as(Use use, Part part) {
  part.use = use;
  return part;
}

}  // namespace

class MachineDecoder::Reader : MachineInstruction {
 public:
  Reader(MachineDecoder& decoder, MachineInstruction instruction, bool isRelocated)
      : MachineInstruction(instruction), decoder_(decoder), isRelocated_(isRelocated) {}

  MachineStep read() && {
    readPredicates();
    if (isWithin(0x140, 0x15f)) {
      readControl();
    } else if (!readArithmetic() && !readTransfer() && !readGlobalAccess()) {
      readOther();
    }
    return std::move(step_);
  }

 private:
  bool isUniform() const {
    return isWithin(kUniform, 0x0bf) || isWithin(0x050, 0x05f) || isWithin(kUtmaldg, kUblkred) ||
           isOneOf({0x04a, kLdcu, 0x1b2, kS2ur});
  }
  bool hasUniformResult() const {
    return isUniform() || isOneOf({0x02f, kR2ur, 0x0cc, kOldR2ur, kRedux, 0x1e3});
  }
  uint32_t operation() const { return isWithin(kUniform, 0x0bf) ? opcode() - kUniform : opcode(); }
  uint32_t form() const { return bits(9, 3); }

  std::optional<Place> placeAt(unsigned field, bool isUniformRegister, unsigned word) const {
    const unsigned width = isUniformRegister && decoder_.architecture_ < kBlackwell ? 6 : 8;
    const uint32_t number = bits(field, width) + word;
    if (number >= (1U << width) - 1) return std::nullopt;
    return number + (isUniformRegister ? kFirstUniform : 0);
  }
  Part registerAt(unsigned field, bool isUniformRegister, unsigned word) const {
    const std::optional<Place> place = placeAt(field, isUniformRegister, word);
    return place ? Part{.isPlace = true, .number = *place} : fixed(Origins::kZero);
  }

  Part constant(uint32_t offset, bool isIndexed) const {
    constexpr uint32_t kBankOfLiterals = 2;
    constexpr uint32_t kBankOfAddresses = 4;
    const bool isUpperHalf = offset % sizeof(uint64_t) == sizeof(uint32_t);
    const uint32_t bank = bits(54, 5);
    Origins& origins = *decoder_.origins_;
    if (bank == kBankOfAddresses) return fixed(origins.of(kVariable));
    if (bank == kBankOfLiterals && !isIndexed &&
        offset + sizeof(uint32_t) <= decoder_.literals_.size())
      return fixed(Origins::ofConstant(readAt<uint32_t>(decoder_.literals_, offset)));
    if (bank != 0) return fixed(isUpperHalf ? Origins::kLoadedUpperHalf : Origins::kLoadedWord);
    // The driver's own constants begin with the sizes of a block and of the grid.
    constexpr uint32_t kSizesBytes = 24;
    const uint32_t sizes = decoder_.architecture_ >= kBlackwell ? 0x360 : 0;
    if (!isIndexed && (offset < decoder_.parametersBegin_ || offset >= decoder_.parametersEnd_))
      return fixed(offset - sizes < kSizesBytes ? Origins::kNumber : origins.of(kOwnMemory));
    if (!isUpperHalf) return fixed(Origins::kNumber);
    return fixed(origins.of(isIndexed ? kSomeParameter : (offset - decoder_.parametersBegin_) / 8));
  }

  // The upper half of a 64-bit immediate is not read. It counts as small.
  Part immediate(unsigned word) const {
    if (isRelocated_) return fixed(decoder_.origins_->of(kVariable));
    const uint32_t value = bits(kSecondField, 32);
    return fixed(word == 0 || value == 0 ? Origins::ofConstant(value) : Origins::kNumber);
  }

  Part inSecondField(unsigned word) const {
    switch (form()) {
      case 2:
      case 4: return immediate(word);
      case 3:
      case 5: return constant(bits(38, 16) + word * sizeof(uint32_t), false);
      default: return registerAt(kSecondField, isUniform() || form() != 1, word);
    }
  }
  // A third operand that is no ordinary register changes fields with the second.
  bool swapsFields() const { return form() == 2 || form() == 3 || form() == 7; }
  Part inThirdField(unsigned word) const { return registerAt(kThirdField, isUniform(), word); }
  Part first(unsigned word = 0) const { return registerAt(kFirstField, isUniform(), word); }
  Part second() const { return swapsFields() ? inThirdField(0) : inSecondField(0); }
  Part third(unsigned word = 0) const {
    return swapsFields() ? inSecondField(word) : inThirdField(word);
  }
  bool negatesSecondField() const { return bit(63) && form() != 2 && form() != 4; }
  bool negatesThird() const { return swapsFields() ? negatesSecondField() : bit(75); }
  static Part added(Part part, bool isNegated) {
    return as(isNegated ? Use::Mixed : Use::Added, part);
  }

  void assign(unsigned word, std::vector<Part> parts, unsigned field = kResultField) {
    if (const std::optional<Place> place = placeAt(field, hasUniformResult(), word))
      step_.assignments.push_back({*place, {std::move(parts)}});
  }
  // The lower half of a 64-bit result is taken to come from where the upper one does.
  void assignLast(bool isWide, std::vector<Part> parts) {
    if (isWide) {
      std::vector<Part> lower = parts;
      for (Part& part : lower) part.use = Use::Narrow;
      assign(0, std::move(lower));
    }
    assign(isWide ? 1 : 0, std::move(parts));
  }
  void scaleBy(Factor factor) {
    if (!step_.assignments.empty()) step_.assignments.back().value.factor = factor;
  }
  void assignLoaded(unsigned words, unsigned field = kResultField) {
    for (unsigned word = 0; word < words; ++word)
      assign(word, {fixed(word % 2 == 0 ? Origins::kLoadedWord : Origins::kLoadedUpperHalf)},
             field);
  }
  unsigned wordsMoved() const {
    constexpr uint32_t kSizeOfPair = 5;
    return bits(73, 3) < kSizeOfPair ? 1 : bits(73, 3) == kSizeOfPair ? 2 : 4;
  }

  MachineStep::Predicate predicateAt(unsigned field, bool isUniformPredicate) const {
    constexpr uint32_t kFirstUniformPredicate = 8;
    const bool isMoved = isUniformPredicate && bits(field, 3) != MachineStep::kAlways;
    return {static_cast<uint8_t>(bits(field, 3) + (isMoved ? kFirstUniformPredicate : 0)),
            bit(field + 3)};
  }

  void readPredicates() {
    step_.guard = predicateAt(12, isUniform());
    const auto changes = [&](unsigned field) {
      step_.changedPredicates |= 1U << predicateAt(field, isUniform() || opcode() == 0x1c8).index;
    };
    const auto isAmong = [&](std::initializer_list<uint32_t> operations) {
      return std::ranges::count(operations, operation()) != 0;
    };
    const bool writesTwo = opcode() == kUiadd3Wide || isAmong({0x00b, kIsetp, kIadd3, kPlop3, 0x02a,
                                                               0x034, kVimnmx, 0x04a, 0x053});
    if (writesTwo) changes(84);
    if (writesTwo || isAtomic() || (opcode() == kIadd && decoder_.architecture_ >= kBlackwell) ||
        isAmong({0x006, kLea, kLop3, kImadWide, kImadHi, 0x02f, kR2ur, 0x100, 0x102, 0x11c, kLdg,
                 kShfl, 0x1a1, 0x1a7, 0x1aa, kOldR2ur, 0x1c8})) {
      changes(81);
    }
    if (operation() == kIsetp) readComparison();
    if (operation() == kPlop3) readCopyOfPredicate();
    // A mask says which predicates move. They lie in the lowest byte unless a field names another.
    const bool isPlain = !isUniform() && form() == 4 && bits(76, 2) == 0;
    const uint32_t mask = (form() == 4 ? bits(kSecondField, 7) : 0x7f) << (isUniform() ? 8 : 0);
    if (operation() == kP2r && isPlain && !first().isPlace) step_.savedPredicates = mask;
    if (operation() == kR2p) step_.changedPredicates = mask;
    if (operation() == kR2p && isPlain) step_.restoresFrom = placeAt(kFirstField, false, 0);
  }

  void readComparison() {
    using Test = MachineStep::Test;
    constexpr uint64_t kGuardBits = 0xf000;
    constexpr uint64_t kModifierBits = 0x801ff00;
    constexpr uint32_t kEqual = 2;
    constexpr uint32_t kNotEqual = 5;
    if (bits(74, 2) > static_cast<uint32_t>(Test::Kind::Xor)) return;
    Test test{static_cast<Test::Kind>(bits(74, 2)),
              predicateAt(81, isUniform()).index,
              predicateAt(87, isUniform()),
              predicateAt(68, isUniform()),
              {low & ~kGuardBits, high & kModifierBits}};
    for (unsigned word = 0; word < (bit(80) ? 2 : 1); ++word) {
      for (const Part& part : {first(word), inSecondField(word)}) {
        if (part.isPlace) test.registers.push_back(part.number);
      }
    }
    test.isNotZero = form() == 1 && first().isPlace && test.registers.size() == 1 && !bit(72) &&
                     bits(74, 5) == kNotEqual << 2 && bits(87, 4) == MachineStep::kAlways;
    step_.test = std::move(test);
    const unsigned last = bit(80) ? 1 : 0;
    const auto isZero = [](Part part) { return !part.isPlace && part.number == Origins::kZero; };
    if ((bits(76, 3) == kEqual || bits(76, 3) == kNotEqual) &&
        (isZero(first(last)) || isZero(inSecondField(last)))) {
      step_.comparedWithZero = {{first(last), inSecondField(last)}};
    }
  }

  // With two true inputs, two bits of its table say what it makes of the third.
  void readCopyOfPredicate() {
    if (bits(87, 4) != MachineStep::kAlways || bits(77, 4) != MachineStep::kAlways ||
        bit(75) == bit(76)) {
      return;
    }
    MachineStep::Predicate input = predicateAt(68, isUniform() || bit(67));
    input.isNegated ^= bit(75);
    step_.test = {.result = predicateAt(81, isUniform()).index, .input = input};
  }

  void readControl() {
    constexpr int64_t kUnitsPerInstruction = 4;
    const int64_t units = static_cast<int64_t>(low) >> 34;
    step_.distance = (decoder_.architecture_ >= kHopper ? units * 256 + bits(16, 8) : units) /
                     kUnitsPerInstruction;
    step_.hasCondition = bits(87, 4) != MachineStep::kAlways;
    const bool isThroughRegister = form() != 4;
    switch (opcode()) {
      case kBra:
        step_.control = Control::Jump;
        step_.hasCondition |= bits(32, 2) != 0 || bit(91);
        return;
      case kCallRel: step_.control = isThroughRegister ? Control::Unknown : Control::Call; return;
      case kCallAbs:
        step_.control = Control::CallOut;
        if (isThroughRegister) step_.callee = {{registerAt(kFirstField, bit(91), 1)}};
        return;
      case kBrx:
      case kBrxu: step_.control = Control::Switch; return;
      case kRet: step_.control = Control::Return; return;
      case kExit: step_.control = Control::Exit; return;
      case kBpt:
        step_.control = Control::Exit;
        step_.hasCondition = false;
        return;
      // These are jumps to absolute addresses.
      case 0x14a:
      case 0x14c:
      case 0x159: step_.control = Control::Unknown; return;
      default:
        if (isOneOf({0x14e, 0x153, 0x155})) assign(0, {});
    }
  }

  bool readArithmetic() {
    const bool isHalfProduct =
        opcode() == kHfma2 || (opcode() == kIadd && decoder_.architecture_ < kBlackwell);
    // Compilers also load constants with it.
    if (isHalfProduct && form() == 2 && bits(kFirstField, 8) == kZeroRegister)
      assign(0, {immediate(0)});
    if (isHalfProduct) return !step_.assignments.empty();
    const bool isWideSum = opcode() == kUiadd3Wide;
    switch (isWideSum ? kIadd3 : opcode() == kUimnmx ? kImnmx : operation()) {
      case kMov: {
        const unsigned word = bit(80) || form() == 2 ? 1 : 0;
        assignLast(word != 0, {inSecondField(word)});
        break;
      }
      case kSel:
      case kFsel: {
        const unsigned word = swapsFields() || (isUniform() && form() == 6) ? 1 : 0;
        const Part other = form() == 3 ? registerAt(kSecondField, false, 1) : inSecondField(word);
        assignLast(word != 0, {as(Use::Chosen, first(word)), as(Use::Chosen, other)});
        break;
      }
      case kIadd3: {
        const unsigned word = isWideSum ? 1 : 0;
        assignLast(isWideSum,
                   {added(first(word), bit(72)), added(inSecondField(word), negatesSecondField()),
                    added(inThirdField(word), bit(75))});
        break;
      }
      case kIadd:
      case kViadd: {
        const unsigned word = opcode() == kIadd && bit(73) ? 1 : 0;
        assignLast(word != 0,
                   {added(first(word), bit(72)), added(inSecondField(word), negatesSecondField())});
        break;
      }
      case kLea:
        assign(0, {added(second(), !swapsFields() && negatesSecondField()),
                   as(bit(80) ? Use::Narrow : Use::Scaled, first()),
                   bit(80) && !bit(73) ? as(Use::Scaled, third()) : fixed(Origins::kZero)});
        scaleBy(factorOfShift(bits(75, 5)));
        break;
      case kImad: readProduct(); break;
      case kImadWide:
      case kImadHi:
        assignLast(operation() == kImadWide, {as(Use::Narrow, first()), as(Use::Narrow, second()),
                                              added(third(1), negatesThird())});
        scaleBy(Factor::OfProduct);
        break;
      case kShf: readShift(); break;
      case kLop3:
      case kPrmt:
        assign(0, {as(Use::Mixed, first()), as(form() == 4 ? Use::Scaled : Use::Mixed, second()),
                   as(Use::Mixed, third())});
        break;
      case kImnmx:
      case kVimnmx: readExtreme(); break;
      default: return false;
    }
    return true;
  }

  // Compilers also move and add with it.
  void readProduct() {
    const Part addend = added(third(), negatesThird());
    if (!first().isPlace) return assign(0, {addend});
    if (form() == 4 && bits(kSecondField, 32) == 1) return assign(0, {first(), addend});
    assign(0, {as(Use::Scaled, first()), as(Use::Scaled, second()), addend});
    scaleBy(Factor::OfProduct);
  }

  // It shifts a pair of words. To the right, it also gives what a shift to the left carries over.
  void readShift() {
    const bool isToRight = bit(76);
    const uint32_t amount =
        isToRight ? 32 - std::min(bits(kSecondField, 32), 32U) : bits(kSecondField, 32);
    const Factor factor = form() == 4 ? factorOfShift(amount) : Factor::Unknown;
    assign(0, {as(isToRight || bit(80) ? Use::Narrow : Use::Scaled, first()),
               as(isToRight && factor == Factor::Small ? Use::Narrow : Use::Scaled, third())});
    scaleBy(factor);
  }

  void readExtreme() {
    const unsigned word =
        decoder_.architecture_ >= kBlackwell && opcode() != kVimnmx && bit(74) ? 1 : 0;
    assignLast(word != 0, {as(Use::Mixed, first(word)), as(Use::Mixed, inSecondField(word))});
  }

  // Nothing unless its address is a fixed one in the frame.
  std::optional<Place> placeOnStack(unsigned word) const {
    if (bits(kFirstField, 8) != kStackPointer || bit(91)) return std::nullopt;
    const auto [row, isNew] = decoder_.frame_.try_emplace(bits(40, 24) / sizeof(uint32_t) + word);
    if (isNew) row->second = decoder_.nextPlace_++;
    return row->second;
  }

  bool isUpperHalfOnStack(unsigned word) const {
    return (bits(40, 24) / sizeof(uint32_t) + word) % 2 == 1;
  }

  void readStackLoad() {
    const Part any{.isPlace = true, .number = kAnyOnStack};
    for (unsigned word = 0; word < wordsMoved(); ++word) {
      const std::optional<Place> place = placeOnStack(word);
      assign(word, {place           ? Part{.isPlace = true, .number = *place}
                    : word % 2 == 1 ? any
                                    : fixed(Origins::kLoadedWord)});
    }
  }

  void readStackStore() {
    constexpr uint32_t kSizeOfWord = 4;
    Formula any{{{Use::Chosen, true, kAnyOnStack}}};
    for (unsigned word = 0; word < wordsMoved(); ++word) {
      const std::optional<Place> place = placeOnStack(word);
      step_.mayWriteStack = !place;
      if (!place) return;
      const Part stored = bits(73, 3) < kSizeOfWord ? fixed(Origins::kLoadedWord)
                                                    : registerAt(kSecondField, false, word);
      step_.assignments.push_back({*place, {{stored}}});
      if (isUpperHalfOnStack(word)) any.parts.push_back(as(Use::Chosen, stored));
    }
    step_.assignments.push_back({kAnyOnStack, std::move(any)});
  }

  bool readTransfer() {
    constexpr uint32_t kSharedWindow = 0x2f;
    switch (opcode()) {
      case kUldc:
      case kUldcIndexed:
      case kLdc:
      case kLdcu: {
        const bool isIndexed = opcode() != kUldc && first().isPlace;
        const uint32_t offset = opcode() == kLdcu ? bits(37, 17) : bits(38, 16);
        for (unsigned word = 0; word < wordsMoved(); ++word)
          assign(word, {constant(offset + word * sizeof(uint32_t), isIndexed)});
        break;
      }
      case kLdl: readStackLoad(); break;
      case kStl: readStackStore(); break;
      case kLdsm: assignLoaded(1U << std::min(bits(72, 2), 2U)); break;
      case kLds: assignLoaded(wordsMoved()); break;
      case kR2ur:
      case kOldR2ur:
      case kShfl: assign(0, {first()}); break;
      case kCs2r:
        for (unsigned word = 0; word < (bit(80) ? 2 : 1); ++word)
          assign(word, {fixed(bits(72, 8) == kZeroRegister ? Origins::kZero : Origins::kNumber)});
        break;
      case kS2r:
      case kS2ur:
        assign(0, {fixed(bits(72, 8) == kSharedWindow ? decoder_.origins_->of(kOwnMemory)
                                                      : Origins::kNumber)});
        break;
      default: return false;
    }
    return true;
  }

  bool isGlobalAtomic() const { return isOneOf({0x18a, 0x18b, 0x1a2, 0x1a3, 0x1a8, 0x1a9}); }
  bool isAtomic() const { return isGlobalAtomic() || isOneOf({0x18c, 0x18d}); }

  unsigned wordsOfAtomic() const {
    constexpr std::array<unsigned, 8> kByType{1, 1, 2, 1, 4, 2, 2, 2};
    const unsigned words = kByType.at(bits(73, 3));
    return decoder_.architecture_ < kHopper && words == 4 ? 1 : words;
  }

  // Before Ampere a uniform register may hold the base, and the other one a 32-bit index.
  Formula address(bool isLoad) const {
    const Part upperHalf = registerAt(kFirstField, false, 1);
    if (decoder_.architecture_ >= kAmpere || !bit(91)) return {{upperHalf}};
    return {{registerAt(isLoad ? kSecondField : kThirdField, true, 1),
             bit(isGlobalAtomic() ? 70 : 90) ? upperHalf : as(Use::Narrow, first())}};
  }

  bool readGlobalAccess() {
    const auto inUniform = [&](unsigned field) { return Formula{{registerAt(field, true, 1)}}; };
    if (isOneOf({kLdgWide, kLd, kLdg, 0x1a5, kLdgsts})) {
      step_.memory = {address(true)};
      if (opcode() == kLdgWide) assignLoaded(4, kThirdField);
      if (opcode() != kLdgsts) assignLoaded(opcode() == kLdgWide ? 4 : wordsMoved());
    } else if (isGlobalAtomic() || isOneOf({0x17f, kSt, 0x186, 0x18e, 0x1a6})) {
      step_.memory = {address(false), true};
      step_.mayWriteStack = opcode() == kSt;
    } else if (isWithin(kUtmaldg, kUtmaredg)) {
      step_.memory = {inUniform(kFirstField), opcode() != kUtmaldg, true};
    } else if (isOneOf({kUblkcp, kUblkred})) {
      // A copy within a cluster's shared memory has neither bit.
      if (bit(73)) step_.memory = {inUniform(kFirstField)};
      if (bit(74)) step_.memory = {inUniform(kSecondField), true};
    } else if (constexpr uint32_t kDiscard = 11; opcode() == kCctl && bits(87, 4) == kDiscard) {
      step_.memory = {{{registerAt(kFirstField, false, 1)}}, true};
    } else if (opcode() == kUredgr) {
      step_.memory = {inUniform(kFirstField), true};
    } else if (!isAtomic()) {
      return false;
    }
    if (isAtomic()) assignLoaded(wordsOfAtomic());
    return true;
  }

  void readOther() {
    const bool hasNoResult =
        isOneOf({kR2p,  0x00b, kIsetp, kPlop3, 0x02a, 0x02d, 0x02e, 0x034, 0x044, 0x04c,
                 0x053, 0x084, 0x08c,  0x09c,  0x102, 0x118, 0x11a, 0x11b, 0x11d, 0x188,
                 kCctl, 0x192, 0x1ab,  0x1af,  0x1b0, 0x1b1, 0x1b7, 0x1b8, 0x1b9, 0x1bc,
                 0x1bd, 0x1c5, 0x1c6,  0x1c7,  0x1c8, 0x1ca, 0x1e7, 0x1e9, 0x1ea, 0x1ed}) ||
        (opcode() == 0x1a7 && form() != 4);
    if (hasNoResult) return;
    // Any other of the higher opcodes might reach global memory.
    if (opcode() >= kUredgr && !isWithin(0x1f0, 0x1f3) &&
        !isOneOf({0x1a1, 0x1a7, 0x1aa, 0x1b2, kRedux, 0x1e3, 0x1ee})) {
      step_.control = Control::Unknown;
    }
    // Conversions and other functions of one operand have it in the second field.
    std::vector<Part> operands;
    if (opcode() < kUniform || opcode() == kRedux) operands.push_back(as(Use::Mixed, first()));
    if (opcode() < kS2r) operands.push_back(as(Use::Mixed, inSecondField(0)));
    assign(0, operands);
    if (isOneOf({0x028, 0x029, 0x02b}) || (isWithin(0x110, 0x113) && bits(75, 2) == 3))
      assign(1, operands);
  }

  MachineDecoder& decoder_;
  bool isRelocated_;
  MachineStep step_;
};

MachineStep MachineDecoder::decode(MachineInstruction instruction, bool isRelocated) {
  return Reader(*this, instruction, isRelocated).read();
}

}  // namespace twofold::ptx
