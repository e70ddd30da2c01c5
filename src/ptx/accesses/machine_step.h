// What one instruction of machine code does to addresses, and where the thread goes next.
#pragma once

#include <optional>

#include "ptx/accesses/origins.h"
#include "ptx/machine_instruction.h"

namespace twofold::ptx {

struct MachineStep {
  enum class Control : uint8_t {
    Next,
    Jump,
    /// To a function in the same section. Compilers also use it as a far jump.
    Call,
    /// To a function in another section, or in the driver.
    CallOut,
    /// To one of the targets that the cubin lists.
    Switch,
    Return,
    Exit,
    Unknown,
  };
  struct Assignment {
    Place place = 0;
    Formula value;
  };
  struct MemoryUse {
    Formula address;
    bool writes = false;
    /// It is that of a tensor map, which holds the address of the data.
    bool isOfTensorMap = false;
  };

  /// The uniform ones follow the others.
  static constexpr uint8_t kPredicates = 15;
  static constexpr uint8_t kAlways = 7;

  struct Predicate {
    uint8_t index = kAlways;
    bool isNegated = false;
  };
  /// A comparison of integers, which is combined with `input`, or a copy of that.
  struct Test {
    enum class Kind : uint8_t { And, Or, Xor, Copy };

    Kind kind = Kind::Copy;
    uint8_t result = kAlways;
    Predicate input;
    Predicate ofLowerHalves;
    /// All of the instruction that bears on its result, but for those predicates.
    MachineInstruction bits{};
    std::vector<Place> registers;
    /// It only asks that of its first register.
    bool isNotZero = false;
  };

  Predicate guard;
  /// A bit for each predicate that it may change, and for each that it puts into its result.
  uint16_t changedPredicates = 0;
  uint16_t savedPredicates = 0;
  /// The register from which the changed ones come.
  std::optional<Place> restoresFrom;
  std::optional<Test> test;
  /// What it asks to be zero, or not to be.
  std::optional<Formula> comparedWithZero;
  /// They all read what was there before.
  std::vector<Assignment> assignments;
  std::optional<MemoryUse> memory;
  /// It may write anywhere on the stack. With `memory`, only if that address is of its own memory.
  bool mayWriteStack = false;
  Control control = Control::Next;
  /// Besides its guard.
  bool hasCondition = false;
  /// In instructions, from the next one.
  int64_t distance = 0;
  /// Its address, if a register holds that.
  std::optional<Formula> callee;
  // MachineProgram fills these in.
  std::vector<size_t> targets;
  bool returns = true;
};

class MachineDecoder {
 public:
  /// The uniform registers follow the others, and the words on the stack follow those.
  static constexpr Place kFirstUniform = 256;
  static constexpr Place kFirstOnStack = 512;
  /// It stands for whichever upper half on the stack an index picks.
  static constexpr Place kAnyOnStack = kFirstOnStack;

  /// The parameters take those bytes of the first bank of constants.
  MachineDecoder(Origins& origins, uint32_t architecture, uint32_t parametersBegin,
                 uint32_t parametersEnd)
      : origins_(&origins),
        architecture_(architecture),
        parametersBegin_(parametersBegin),
        parametersEnd_(parametersEnd) {}

  /// The driver puts an address into an instruction that `isRelocated`.
  MachineStep decode(MachineInstruction instruction, bool isRelocated);
  /// The bank in which the compiler keeps constants for the next instructions.
  void setLiterals(std::string_view bytes) { literals_ = bytes; }
  /// Each function has a stack frame of its own.
  void beginFunction() { frame_.clear(); }
  Place placeCount() const { return nextPlace_; }

 private:
  class Reader;

  Origins* origins_;
  uint32_t architecture_;
  uint32_t parametersBegin_;
  uint32_t parametersEnd_;
  std::string_view literals_;
  std::map<uint32_t, Place> frame_;
  Place nextPlace_ = kAnyOnStack + 1;
};

}  // namespace twofold::ptx
