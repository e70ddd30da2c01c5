// The syntax tree of a PTX module. It records what the text says and gives no instruction a
// meaning, so an unknown instruction parses like any other.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace twofold::ptx {

/// A place in the PTX text. Both count from 1.
struct Position {
  uint32_t line = 0;
  uint32_t column = 0;
};

/// A place in the file that the PTX was compiled from. Line 0 is unknown.
struct SourceLine {
  uint32_t file = 0;
  uint32_t line = 0;
  uint32_t column = 0;

  auto operator<=>(const SourceLine&) const = default;
};

enum class Space : uint8_t { Generic, Register, Parameter, Local, Shared, Global, Constant };

/// The space that a modifier such as "global" or "shared::cta" names.
std::optional<Space> spaceNamed(std::string_view modifier);

struct Type {
  /// Float includes the packed and the narrow formats. Opaque is a texture, sampler or surface.
  enum class Kind : uint8_t { Predicate, Bits, Unsigned, Signed, Float, Opaque };

  Kind kind = Kind::Bits;
  uint32_t bits = 0;
  std::string_view name;
};

/// The type that a modifier such as "u32" or "f16x2" names.
std::optional<Type> typeNamed(std::string_view modifier);

struct Operand {
  enum class Kind : uint8_t {
    Name,     ///< A register, special register, variable, function or label, plus `value`.
    Integer,  ///< `value`. Constant expressions are folded.
    Float32,  ///< `value` holds the bits.
    Float64,  ///< `value` holds the bits. Decimal literals are of this kind.
    Sink,     ///< _
    Address,  ///< [elements]: one Name or Integer, and more for textures and tensors.
    Vector,   ///< {elements}
    Pair,     ///< elements[0]|elements[1]
    List,     ///< (elements), in a call.
    Element,  ///< name[elements[0]]
  };

  Kind kind = Kind::Integer;
  /// A Name after "!", or after "-" in a video instruction.
  bool negated = false;
  bool minus = false;
  int64_t value = 0;
  std::string name;
  /// The "x" of %tid.x or of a vector register; the "b0" of a video operand.
  std::string component;
  std::vector<Operand> elements;

  bool isLiteral() const {
    return kind == Kind::Integer || kind == Kind::Float32 || kind == Kind::Float64;
  }
  /// A literal's bits as an operand of that type: floats are converted between f32 and f64.
  uint64_t bitsAs(const Type& type) const;
};

struct Instruction {
  /// "ld" and {"global", "nc", "f32"} for ld.global.nc.f32.
  std::string opcode;
  std::vector<std::string> modifiers;
  std::vector<Operand> operands;
  /// The predicate after "@".
  std::optional<Operand> guard;
  /// An index into Function::scopes.
  uint32_t scope = 0;
  Position position;
  /// From the last .loc. For inlined code, the outermost call.
  SourceLine source;

  bool has(std::string_view modifier) const;
  /// The first space among the modifiers.
  Space space() const;
  /// The types among the modifiers, in order.
  std::vector<Type> types() const;
  /// The N of .vN, or 1.
  uint32_t lanes() const;
  /// "ld.global.nc.f32".
  std::string mnemonic() const;
};

/// An address in an initialiser.
struct Relocation {
  uint64_t offset = 0;
  /// It stores `bytes` bytes of the address, from byte `firstByte` on.
  uint32_t bytes = 0;
  uint32_t firstByte = 0;
  std::string symbol;
  int64_t addend = 0;
  bool generic = false;
};

enum class Linkage : uint8_t { Internal, Visible, Weak, Common, Extern };

/// A declared register, parameter or variable.
struct Variable {
  std::string name;
  Space space = Space::Register;
  Linkage linkage = Linkage::Internal;
  Type type;
  uint32_t lanes = 1;
  /// As declared, or else the size of an element.
  uint32_t alignment = 1;
  bool isArray = false;
  /// Over all dimensions. 0 for an array of unknown size.
  uint64_t elementCount = 1;
  /// The N of %r<N>, which declares %r0 and onwards. 0 for a single name.
  uint32_t rangeCount = 0;
  /// For a .ptr parameter, the space that it points into.
  std::optional<Space> pointee;
  bool managed = false;
  bool initialised = false;
  /// The first bytes of the initial value. The rest are zero.
  std::vector<uint8_t> initialBytes;
  std::vector<Relocation> relocations;
  Position position;

  uint64_t bytes() const { return elementCount * lanes * ((type.bits + 7) / 8); }
};

/// The text between a pair of braces.
struct Scope {
  /// The outermost scope, number 0, is its own parent.
  uint32_t parent = 0;
  std::vector<Variable> variables;
  /// The index of the instruction after each label. It may be one past the last.
  std::map<std::string, uint32_t, std::less<>> labels;
  /// The labels of each .branchtargets list.
  std::map<std::string, std::vector<std::string>, std::less<>> branchTargets;
};

struct Pragma {
  std::string text;
  /// The index of the instruction after it.
  uint32_t instruction = 0;
};

/// What a name in a function stands for.
struct Binding {
  const Variable* variable = nullptr;
  /// The 7 of %r7, if the variable is a range.
  uint32_t index = 0;

  auto operator<=>(const Binding&) const = default;
};

struct Function {
  std::string name;
  bool isKernel = false;
  bool defined = false;
  Linkage linkage = Linkage::Internal;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  /// Such as {"maxntid", {256, 1, 1}} and {"noreturn", {}}.
  std::map<std::string, std::vector<uint32_t>, std::less<>> directives;
  std::vector<Scope> scopes;
  std::vector<Instruction> instructions;
  std::vector<Pragma> pragmas;
  Position position;

  /// Searches from `scope` outwards, then the parameters and results; not the module.
  std::optional<Binding> findVariable(std::string_view wanted, uint32_t scope) const;
  std::optional<uint32_t> findLabel(std::string_view wanted, uint32_t scope) const;
  const std::vector<std::string>* findBranchTargets(std::string_view wanted, uint32_t scope) const;
};

struct Module {
  /// 87 for .version 8.7.
  uint32_t version = 0;
  /// The first word of .target, such as "sm_90a", and its number.
  std::string target;
  uint32_t smVersion = 0;
  uint32_t addressBits = 32;
  std::map<uint32_t, std::string> files;
  std::vector<Variable> variables;
  /// One for each name: a definition replaces its declaration.
  std::vector<Function> functions;
  std::map<std::string, std::string, std::less<>> aliases;

  const Variable* findVariable(std::string_view name) const;
  /// Sees through .alias.
  const Function* findFunction(std::string_view name) const;
};

}  // namespace twofold::ptx
