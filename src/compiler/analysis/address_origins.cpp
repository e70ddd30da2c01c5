#include "compiler/analysis/address_origins.h"

#include <map>

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/CFG.h>

#include "compiler/ir/memory_access.h"
#include "compiler/ir/ptx_instruction.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

// Mirrors lie a multiple of this apart, so the bits below it are equal in both replicas.
constexpr int64_t kMirrorAlignment = int64_t{1} << 16;

/// How an instruction's result relates to addresses.
enum class Flow : uint8_t {
  Number,
  Unknown,
  /// A number if all its operands are, and otherwise unknown.
  Mixture,
  /// The address of a variable or parameter, in its own space.
  Symbol,
  /// cvta of a shared, local or parameter address.
  Window,
  /// cvta to or from the global space.
  Cast,
  /// One operand, moved by a number.
  Offset,
  Sum,
  Difference,
  Choice,
};

bool isLarge(const Value* value) {
  const auto* constant = dyn_cast<ConstantInt>(value);
  return constant && constant->getSExtValue() >= int64_t{1} << 32 &&
         constant->getSExtValue() < int64_t{1} << 57;
}

Flow flowOfPtx(const Instruction& instruction) {
  const StringRef opcode = ptxOpcodeOf(instruction);
  const StringRef text = ptxTextOf(instruction);
  const StringRef lastOperand = text.rsplit(' ').second;
  if (opcode == "cvta") {
    if (hasPtxModifier(instruction, "global")) return Flow::Cast;
    return hasPtxModifier(instruction, "to") ? Flow::Number : Flow::Window;
  }
  if (opcode == "mad" && !hasPtxModifier(instruction, "f64") &&
      !hasPtxModifier(instruction, "cc")) {
    if (lastOperand.starts_with("$")) return Flow::Offset;
    return lastOperand.size() < 10 ? Flow::Number : Flow::Unknown;
  }
  if (opcode == "shl") {
    // By 32 or more it may be putting the halves of an address together.
    unsigned distance = 0;
    return lastOperand.getAsInteger(10, distance) || distance < 32 ? Flow::Number : Flow::Unknown;
  }
  if (is_contained({"mul", "div", "rem", "shr", "bfe"}, opcode)) return Flow::Number;
  if (is_contained({"cvt", "min", "max", "abs", "neg", "not", "xor"}, opcode)) return Flow::Mixture;
  const bool widens = opcode == "ld" && !ptxMnemonicOf(instruction).ends_with("64");
  return widens ? Flow::Number : Flow::Unknown;
}

Flow flowOf(const Instruction& instruction) {
  const auto* mask =
      instruction.isBinaryOp() ? dyn_cast<ConstantInt>(instruction.getOperand(1)) : nullptr;
  const int64_t bits = mask ? mask->getSExtValue() : 0;
  switch (instruction.getOpcode()) {
    case Instruction::Add: return Flow::Sum;
    case Instruction::Sub: return Flow::Difference;
    case Instruction::PHI:
    case Instruction::Select: return Flow::Choice;
    case Instruction::PtrToInt: return Flow::Symbol;
    case Instruction::ZExt:
    case Instruction::SExt:
    case Instruction::LShr: return Flow::Number;
    case Instruction::And:
      if (mask && bits >= 0 && !isLarge(mask)) return Flow::Number;
      return bits < 0 && bits >= -kMirrorAlignment ? Flow::Offset : Flow::Mixture;
    case Instruction::Or: return bits > 0 && bits < kMirrorAlignment ? Flow::Offset : Flow::Mixture;
    case Instruction::ExtractValue:
      return flowOfPtx(*cast<Instruction>(instruction.getOperand(0))) == Flow::Number
                 ? Flow::Number
                 : Flow::Unknown;
    case Instruction::Call: return primitiveOf(instruction) ? Flow::Number : flowOfPtx(instruction);
    default: return Flow::Unknown;
  }
}

unsigned movedOperand(const Instruction& offset) {
  const auto* call = dyn_cast<CallInst>(&offset);
  return call ? call->arg_size() - 1 : 0;
}

SmallVector<unsigned, 2> choicesOf(const Instruction& choice) {
  return to_vector<2>(seq(isa<SelectInst>(choice) ? 1U : 0U, choice.getNumOperands()));
}

bool isNull(const Value* value) {
  return isa<Constant>(value) && cast<Constant>(value)->isNullValue();
}

bool isUsedAsAddress(const Value& value) {
  return any_of(value.uses(), [](const Use& use) {
    auto& user = *cast<Instruction>(use.getUser());
    if (ptxOpcodeOf(user) == "cvta") return hasPtxModifier(user, "global");
    const auto access = memoryAccessOf(user);
    return access && access->pointerOperand == use.getOperandNo() &&
           is_contained({ptx::Space::Global, ptx::Space::Generic}, ptxSpaceOf(user));
  });
}

bool isUsedAsFactor(const Value& value) {
  return any_of(value.uses(), [](const Use& use) {
    const auto& user = *cast<Instruction>(use.getUser());
    const StringRef opcode = ptxOpcodeOf(user);
    return opcode == "mul" || opcode == "shl" ||
           (opcode == "mad" && use.getOperandNo() < movedOperand(user));
  });
}

/// The parameter and offset, if this loads a whole word from a fixed place.
std::optional<AddressSource> wordLoadedBy(Instruction& instruction) {
  const auto access = memoryAccessOf(instruction);
  if (!access || access->bytes != 8 || ptxSpaceOf(instruction) != ptx::Space::Parameter)
    return std::nullopt;
  auto offset = static_cast<uint64_t>(access->displacement);
  const Value* base = access->pointer();
  for (const auto* sum = dyn_cast<AddOperator>(base); sum && isa<ConstantInt>(sum->getOperand(1));
       sum = dyn_cast<AddOperator>(base)) {
    offset += cast<ConstantInt>(sum->getOperand(1))->getZExtValue();
    base = sum->getOperand(0);
  }
  const auto* address = dyn_cast<PtrToIntInst>(base);
  const auto* parameter = address ? dyn_cast<Argument>(address->getOperand(0)) : nullptr;
  if (!parameter || offset % 8 != 0 || offset > UINT16_MAX) return std::nullopt;
  return AddressSource{.parameter = parameter->getArgNo(), .offset = static_cast<uint32_t>(offset)};
}

const GlobalVariable* moduleVariableAt(const Instruction& instruction) {
  const auto* variable = isa<PtrToIntInst>(instruction)
                             ? dyn_cast<GlobalVariable>(instruction.getOperand(0))
                             : nullptr;
  return variable && variable->getAddressSpace() == kGlobalSpace ? variable : nullptr;
}

}  // namespace

AddressOrigin& AddressOrigin::operator|=(const AddressOrigin& other) {
  sources |= other.sources;
  subtracted |= other.subtracted;
  difference |= other.difference;
  unknown |= other.unknown;
  shared |= other.shared;
  local |= other.local;
  parameter |= other.parameter;
  table |= other.table;
  return *this;
}

AddressOrigins::AddressOrigins(Function& kernel, const ptx::Function& source) {
  for (BasicBlock* block : ReversePostOrderTraversal<Function*>(&kernel)) {
    for (Instruction& instruction : *block) {
      if (instruction.getType()->isIntegerTy(64)) order_.push_back(&instruction);
    }
  }
  findSources(source);
  findSureAddresses();
  propagate();
}

void AddressOrigins::findSources(const ptx::Function& source) {
  using Key = std::tuple<std::string, uint32_t, uint32_t>;
  std::map<Key, SmallVector<Instruction*, 1>> found;
  for (Instruction* instruction : order_) {
    const GlobalVariable* variable = moduleVariableAt(*instruction);
    if (variable && !variable->isConstant()) {
      found[{variable->getName().drop_front(kModuleVariablePrefix.size()).str(), 0, 0}].push_back(
          instruction);
    } else if (const auto word = wordLoadedBy(*instruction);
               word && word->offset + 8 <= source.parameters[word->parameter].bytes()) {
      found[{"", word->parameter, word->offset}].push_back(instruction);
    }
  }
  for (const auto& [key, values] : found) {
    const auto index = static_cast<unsigned>(sources_.size());
    const AddressSource& added =
        sources_.emplace_back(AddressSource{std::get<0>(key), std::get<1>(key), std::get<2>(key)});
    for (const Instruction* value : values) sourceAt_[value] = index;
    if (!added.symbol.empty() || source.parameters[added.parameter].pointee ||
        any_of(values, [](Value* value) { return isUsedAsAddress(*value); })) {
      sureSources_.insert(index);
    } else if (any_of(values, [](Value* value) { return isUsedAsFactor(*value); })) {
      numberSources_.insert(index);
    }
  }
}

// First what may be sure, then what is: a pointer that a loop advances depends on itself.
void AddressOrigins::findSureAddresses() {
  const auto holds = [&](const Instruction& instruction, bool onAllPaths) {
    if (const auto source = sourceAt(&instruction)) return sureSources_.contains(*source);
    const auto sureAt = [&](unsigned index) {
      return surelyAddress(instruction.getOperand(index));
    };
    switch (flowOf(instruction)) {
      case Flow::Symbol: return moduleVariableAt(instruction) != nullptr;
      case Flow::Window:
      case Flow::Cast: return true;
      case Flow::Unknown: return isUsedAsAddress(instruction);
      case Flow::Offset: return sureAt(movedOperand(instruction));
      case Flow::Sum: return sureAt(0) || sureAt(1);
      case Flow::Difference: {
        const auto* taken = dyn_cast<Instruction>(instruction.getOperand(1));
        return sureAt(0) && (!taken || flowOf(*taken) == Flow::Number);
      }
      case Flow::Choice:
        if (!onAllPaths) return any_of(choicesOf(instruction), sureAt);
        return all_of(choicesOf(instruction), [&](unsigned index) {
          return sureAt(index) || isNull(instruction.getOperand(index));
        });
      default: return false;
    }
  };
  for (const bool shrinking : {false, true}) {
    for (bool changed = true; changed;) {
      changed = false;
      for (const Instruction* instruction : order_) {
        if (surelyAddress(instruction) != shrinking || holds(*instruction, shrinking) == shrinking)
          continue;
        changed = shrinking ? sure_.erase(instruction) : sure_.insert(instruction).second;
      }
    }
  }
}

void AddressOrigins::propagate() {
  for (bool changed = true; changed;) {
    changed = false;
    for (const Instruction* instruction : order_) {
      const AddressOrigin before = of(instruction);
      AddressOrigin after = derive(*instruction);
      if (flowOf(*instruction) == Flow::Window) windows_ |= after;
      after |= before;
      if (after == before) continue;
      known_[instruction] = after;
      changed = true;
    }
    if (!changed) changed = markComputedAddresses();
  }
}

// A number that is cast to an address came from somewhere that was not followed. Marked here,
// because a later choice between it and a known address would hide it.
bool AddressOrigins::markComputedAddresses() {
  bool marked = false;
  for (const Instruction* instruction : order_) {
    AddressOrigin origin = of(instruction);
    if (flowOf(*instruction) != Flow::Cast || !origin.isNumber() ||
        isNull(instruction->getOperand(0)))
      continue;
    origin.unknown = marked = true;
    known_[instruction] = origin;
  }
  return marked;
}

std::optional<unsigned> AddressOrigins::sourceAt(const Value* value) const {
  const auto found = sourceAt_.find(value);
  return found == sourceAt_.end() ? std::nullopt : std::optional(found->second);
}

AddressOrigin AddressOrigins::of(const Value* value) const {
  if (const auto found = known_.find(value); found != known_.end()) return found->second;
  const SmallBitVector none(static_cast<unsigned>(sources_.size()));
  return {.sources = none,
          .subtracted = none,
          .unknown = value->getType()->isIntegerTy(64) && isLarge(value)};
}

AddressOrigin AddressOrigins::pointee(const Value* address, ptx::Space space) const {
  AddressOrigin origin = of(address);
  if (space == ptx::Space::Global) origin.shared = origin.local = origin.parameter = false;
  origin.unknown |= origin.isNumber();
  if (origin.unknown && space == ptx::Space::Generic) origin |= windows_;
  return origin;
}

SmallVector<unsigned, 2> AddressOrigins::addressOperands(const Instruction& instruction) const {
  switch (flowOf(instruction)) {
    case Flow::Cast:
    case Flow::Difference: return {0};
    case Flow::Offset: return {movedOperand(instruction)};
    case Flow::Choice: return choicesOf(instruction);
    case Flow::Sum: {
      const bool left = surelyAddress(instruction.getOperand(0));
      if (left == surelyAddress(instruction.getOperand(1))) return {0, 1};
      return {left ? 0U : 1U};
    }
    default: return {};
  }
}

AddressOrigin AddressOrigins::deriveSum(const Instruction& sum) const {
  const AddressOrigin left = of(sum.getOperand(0));
  const AddressOrigin right = of(sum.getOperand(1));
  const SmallVector<unsigned, 2> operands = addressOperands(sum);
  AddressOrigin origin = operands.front() == 0 ? left : right;
  if (operands.size() == 2) {
    origin |= right;
    // Two addresses, or a difference that may be an address or the distance between two.
    const bool bothMatter = !left.isNumber() && !right.isNumber();
    origin.unknown |= bothMatter && (surelyAddress(&sum) || origin.difference);
  }
  // p + (q - p) is q.
  origin.unknown |=
      left.sources.anyCommon(right.subtracted) || right.sources.anyCommon(left.subtracted);
  return origin;
}

AddressOrigin AddressOrigins::derive(const Instruction& instruction) const {
  AddressOrigin origin = of(&instruction);
  if (const auto source = sourceAt(&instruction)) {
    origin.sources[*source] = !numberSources_.contains(*source);
    return origin;
  }
  switch (flowOf(instruction)) {
    case Flow::Number: break;
    case Flow::Unknown: origin.unknown = true; break;
    case Flow::Symbol: origin.table = moduleVariableAt(instruction) != nullptr; break;
    case Flow::Sum: return deriveSum(instruction);
    case Flow::Window:
      origin.shared = hasPtxModifier(instruction, "shared");
      origin.local = hasPtxModifier(instruction, "local");
      origin.parameter = !origin.shared && !origin.local;
      break;
    case Flow::Mixture:
      for (const Value* operand : instruction.operands()) {
        origin.unknown |= !of(operand).isNumber();
        // It may be negated.
        origin.subtracted |= of(operand).sources;
      }
      break;
    case Flow::Difference: {
      const AddressOrigin taken = of(instruction.getOperand(1));
      origin |= of(instruction.getOperand(0));
      origin.difference |= !taken.isNumber();
      origin.subtracted |= taken.sources;
      break;
    }
    case Flow::Cast:
    case Flow::Offset:
    case Flow::Choice:
      for (const unsigned index : addressOperands(instruction))
        origin |= of(instruction.getOperand(index));
      break;
  }
  return origin;
}

}  // namespace twofold::compiler
