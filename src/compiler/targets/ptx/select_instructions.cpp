#include "compiler/targets/ptx/select_instructions.h"

#include <map>

#include <llvm/Analysis/Utils/Local.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/Local.h>

#include "compiler/ir/ptx_instruction.h"
#include "compiler/passes/prepare/define_undefined.h"
#include "compiler/passes/prepare/simplify.h"
#include "compiler/refusal.h"
#include "compiler/targets/ptx/lower_primitives.h"
#include "support/text.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

[[noreturn]] void unsupported(const Instruction& instruction) {
  throw Refusal(formatted("Twofold cannot write this {} as PTX", instruction.getOpcodeName()));
}

/// In terms of simpler instructions, or null if it needs none.
Value* expand(Instruction& instruction) {
  Builder builder(&instruction);
  if (auto* element = dyn_cast<GetElementPtrInst>(&instruction)) {
    Value* offset = emitGEPOffset(&builder, instruction.getDataLayout(), element, true);
    Value* base = builder.CreatePtrToInt(element->getPointerOperand(), offset->getType());
    return builder.CreateIntToPtr(builder.CreateAdd(base, offset), element->getType());
  }
  // PTX has registers of eight bits, but no arithmetic on them.
  if (instruction.isBinaryOp() && instruction.getType()->isIntegerTy(8)) {
    const auto widened = [&](unsigned index) {
      return builder.CreateZExt(instruction.getOperand(index), builder.getInt16Ty());
    };
    return builder.CreateTrunc(
        builder.CreateBinOp(cast<BinaryOperator>(instruction).getOpcode(), widened(0), widened(1)),
        instruction.getType());
  }
  return nullptr;
}

void expandConstantExpressions(Instruction& instruction) {
  for (Use& operand : instruction.operands()) {
    auto* expression = dyn_cast<ConstantExpr>(operand);
    if (!expression || symbolBehind(expression)) continue;
    auto* phi = dyn_cast<PHINode>(&instruction);
    Instruction* expanded = expression->getAsInstruction();
    expanded->insertBefore(
        (phi ? phi->getIncomingBlock(operand)->getTerminator() : &instruction)->getIterator());
    if (phi) {
      phi->setIncomingValueForBlock(phi->getIncomingBlock(operand), expanded);
    } else {
      operand = expanded;
    }
    expandConstantExpressions(*expanded);
  }
}

std::string spaceOf(const Value* pointer) {
  switch (pointer->getType()->getPointerAddressSpace()) {
    case kPrivateSpace: return "local";
    case kLocalSpace: return "shared";
    default: return "global";
  }
}

class Selector {
 public:
  explicit Selector(Instruction& instruction)
      : instruction_(&instruction), builder_(&instruction) {}

  /// The replacement, or null if the instruction stays.
  Value* select() {
    Instruction& instruction = *instruction_;
    if (instruction.isTerminator() || isa<PHINode, AllocaInst, ExtractValueInst>(instruction) ||
        !ptxTextOf(instruction).empty() || symbolBehind(&instruction)) {
      return nullptr;
    }
    if (instruction.isBinaryOp()) return arithmetic();
    if (instruction.isCast()) return convert();
    if (isa<LoadInst, StoreInst, AtomicRMWInst>(instruction)) return access();
    if (auto* comparison = dyn_cast<ICmpInst>(&instruction)) return compare(*comparison);
    if (isa<SelectInst>(instruction)) return choose();
    if (isa<FenceInst>(instruction)) return finish("membar.gl", PtxEffect::Ordered);
    unsupported(instruction);
  }

 private:
  Value* operand(unsigned index) const { return instruction_->getOperand(index); }

  unsigned arithmeticBits(const Value* value) const {
    const unsigned bits = registerBits(value->getType());
    if (!is_contained({1U, 16U, 32U, 64U}, bits)) unsupported(*instruction_);
    return bits;
  }

  std::string use(Value* value) {
    const auto* constant = dyn_cast<ConstantInt>(value);
    if (constant && constant->getBitWidth() > 1) return std::to_string(constant->getSExtValue());
    operands_.push_back(value);
    return "$" + std::to_string(operands_.size() - 1);
  }

  Value* finish(const std::string& text, PtxEffect effect = PtxEffect::None) {
    Type* type = instruction_->getType();
    const bool hasResult = StringRef(text).contains('#');
    return emitPtx(builder_, text, hasResult ? ArrayRef(type) : ArrayRef<Type*>(), operands_,
                   effect);
  }

  Value* binary(const std::string& mnemonic, Value* left, Value* right) {
    const std::string first = use(left);
    return finish(formatted("{} #0, {}, {}", mnemonic, first, use(right)));
  }

  Value* arithmetic() {
    using namespace PatternMatch;
    const unsigned bits = arithmeticBits(instruction_);
    const std::string name = instruction_->getOpcodeName();
    if (instruction_->isBitwiseLogicOp())
      return binary(bits == 1 ? name + ".pred" : formatted("{}.b{}", name, bits), operand(0),
                    operand(1));
    Value* narrow = nullptr;
    const APInt* factor = nullptr;
    if (match(instruction_, m_Mul(m_ZExt(m_Value(narrow)), m_APInt(factor))) &&
        narrow->getType()->isIntegerTy(32) && factor->isIntN(32)) {
      return binary("mul.wide.u32", narrow, builder_.getInt(factor->trunc(32)));
    }
    Value* right = operand(1);
    if (instruction_->isShift())
      right = selected(builder_.CreateZExtOrTrunc(right, builder_.getInt32Ty()));
    static const std::map<std::string, const char*> mnemonics{
        {"add", "add.s"},  {"sub", "sub.s"},  {"mul", "mul.lo.s"}, {"udiv", "div.u"},
        {"sdiv", "div.s"}, {"urem", "rem.u"}, {"srem", "rem.s"},   {"shl", "shl.b"},
        {"lshr", "shr.u"}, {"ashr", "shr.s"}};
    if (bits == 1 || !mnemonics.contains(name)) unsupported(*instruction_);
    return binary(mnemonics.at(name) + std::to_string(bits), operand(0), right);
  }

  /// For a value that was built in front of the instruction, and so would be passed over.
  Value* selected(Value* value) const {
    auto* built = dyn_cast<Instruction>(value);
    if (!built || is_contained(instruction_->operands(), value)) return value;
    Value* replacement = Selector(*built).select();
    built->eraseFromParent();
    return replacement;
  }

  Value* convert() {
    const unsigned from = registerBits(operand(0)->getType());
    const unsigned to = registerBits(instruction_->getType());
    const bool extendsSign = isa<SExtInst>(instruction_);
    if (from > 64 || to > 64 || (from == 1 && to == 8)) unsupported(*instruction_);
    if (from == 1)
      return finish(formatted("selp.b{} #0, {}, 0, {}", to, extendsSign ? -1 : 1, use(operand(0))));
    if (to == 1) {
      Value* bit = selected(builder_.CreateAnd(operand(0), 1));
      return binary(formatted("setp.ne.b{}", arithmeticBits(bit)), bit,
                    Constant::getNullValue(bit->getType()));
    }
    if (from == to) return finish(formatted("mov.b{} #0, {}", to, use(operand(0))));
    return finish(
        formatted("cvt.{0}{1}.{0}{2} #0, {3}", extendsSign ? 's' : 'u', to, from, use(operand(0))));
  }

  Value* compare(const ICmpInst& comparison) {
    const unsigned bits = arithmeticBits(operand(0));
    if (bits == 1) unsupported(comparison);
    const std::string relation =
        CmpInst::getPredicateName(comparison.getPredicate()).take_back(2).str();
    return binary(formatted("setp.{}.{}{}", relation, comparison.isSigned() ? 's' : 'u', bits),
                  operand(0), operand(1));
  }

  Value* choose() {
    const unsigned bits = arithmeticBits(instruction_);
    const std::string condition = use(operand(0));
    const std::string chosen = use(operand(1));
    const std::string other = use(operand(2));
    if (bits > 1)
      return finish(formatted("selp.b{} #0, {}, {}, {}", bits, chosen, other, condition));
    return finish(
        formatted("{{ .reg .pred a, b; and.pred a, {0}, {1}; not.pred b, {0}; "
                  "and.pred b, b, {2}; or.pred #0, a, b; }}",
                  condition, chosen, other));
  }

  Value* access() {
    Value* pointer = operand(isa<StoreInst>(instruction_) ? 1 : 0);
    const std::string space = (instruction_->isVolatile() ? "volatile." : "") + spaceOf(pointer);
    const std::string address = use(pointer);
    if (isa<LoadInst>(instruction_)) {
      return finish(
          formatted("ld.{}.b{} #0, [{}]", space, registerBits(instruction_->getType()), address),
          PtxEffect::Ordered);
    }
    Value* value = operand(isa<StoreInst>(instruction_) ? 0 : 1);
    if (isa<ConstantAggregateZero>(value) &&
        value->getType() == FixedVectorType::get(builder_.getInt32Ty(), 4)) {
      operands_.push_back(builder_.getInt32(0));
      return finish(formatted("st.{}.v4.b32 [{}], {{$1, $1, $1, $1}}", space, address),
                    PtxEffect::Ordered);
    }
    const unsigned bits = registerBits(value->getType());
    const auto* atomic = dyn_cast<AtomicRMWInst>(instruction_);
    if (!atomic)
      return finish(formatted("st.{}.b{} [{}], {}", space, bits, address, use(value)),
                    PtxEffect::Ordered);
    static const std::map<AtomicRMWInst::BinOp, const char*> operations{
        {AtomicRMWInst::Add, "add.u"},
        {AtomicRMWInst::Xchg, "exch.b"},
        {AtomicRMWInst::UMax, "max.u"},
        {AtomicRMWInst::Or, "or.b"},
        {AtomicRMWInst::Xor, "xor.b"}};
    if (!operations.contains(atomic->getOperation())) unsupported(*atomic);
    const bool reduces = atomic->use_empty() && atomic->getOperation() != AtomicRMWInst::Xchg;
    return finish(formatted("{}.{}.{}{} {}[{}], {}", reduces ? "red" : "atom", space,
                            operations.at(atomic->getOperation()), bits, reduces ? "" : "#0, ",
                            address, use(value)),
                  PtxEffect::Ordered);
  }

  Instruction* instruction_;
  Builder builder_;
  SmallVector<Value*, 3> operands_;
};

// Users first, so that a pattern still sees its operands as they were.
void rewriteEach(Function& kernel, function_ref<Value*(Instruction&)> replacement) {
  for (Instruction& instruction : instructions(kernel)) expandConstantExpressions(instruction);
  const SmallVector<Instruction*> all(make_pointer_range(instructions(kernel)));
  for (Instruction* instruction : reverse(all)) {
    if (!isInstructionTriviallyDead(instruction)) {
      Value* value = replacement(*instruction);
      if (!value) continue;
      if (!instruction->use_empty()) instruction->replaceAllUsesWith(value);
    }
    instruction->eraseFromParent();
  }
}

}  // namespace

const Value* symbolBehind(const Value* value) {
  if (const auto* cast = dyn_cast<PtrToIntOperator>(value)) value = cast->getPointerOperand();
  const bool isParameter =
      isa<Argument>(value) &&
      value->getType() == PointerType::get(value->getContext(), kParameterSpace);
  return isParameter || isa<GlobalVariable, AllocaInst>(value) ? value : nullptr;
}

unsigned registerBits(const Type* type) {
  if (type->isPointerTy()) return type->getPointerAddressSpace() == kLocalSpace ? 32 : 64;
  if (!type->isIntegerTy()) throw Refusal("a bug in Twofold: a value in PTX is not an integer");
  return type->getIntegerBitWidth();
}

void selectInstructions(Function& kernel, uint32_t smVersion) {
  lowerPrimitives(kernel, smVersion);
  rewriteEach(kernel, expand);
  foldConstants(kernel);
  defineUndefinedOperands(kernel);
  rewriteEach(kernel, [](Instruction& instruction) { return Selector(instruction).select(); });
}

}  // namespace twofold::compiler
