#include "compiler/analysis/address_slice.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "compiler/analysis/divergence.h"
#include "compiler/analysis/pointer_origins.h"
#include "compiler/frontend/opencl_builtin.h"
#include "compiler/ir/ptx_instruction.h"
#include "compiler/passes/prepare/keep_products_in_sums.h"
#include "compiler/refusal.h"
#include "support/text.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

constexpr const char* kMayMissBuffer = "one of its pointers may or may not point to a buffer";

/// Follows data through operands, branches and private memory.
class Spread {
 public:
  explicit Spread(Function& kernel) : regions_(kernel) {}

  void addData(Instruction& instruction) { data_.insert(&instruction); }
  void addBufferAccess(const MemoryAccess& access) {
    accesses_.push_back(access);
    addData(*access.instruction);
  }
  /// A null variable stands for any.
  void addPrivateAccess(Instruction& instruction, const Value* variable, bool writes) {
    (writes ? privateWrites_[&instruction] : privateReads_[&instruction]) = variable;
  }

  AddressSlice conclude() {
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows
    for (size_t index = 0; index < data_.size(); ++index) follow(*data_[index]);
    for (const MemoryAccess& access : accesses_) {
      if (decidesAddress(access)) refuse("its addresses depend on data", *access.instruction);
      if (controlled_.contains(access.instruction->getParent()))
        refuse("data decide which of its accesses happen", *access.instruction);
    }
    if (loopsOnData_) throw Refusal("data decide how long one of its loops runs");
    AddressSlice slice{accesses_};
    copy_if(data_, std::back_inserter(slice.rest),
            [](const Instruction* each) { return !each->isTerminator(); });
    return slice;
  }

 private:
  [[noreturn]] static void refuse(const char* reason, const Instruction& place) {
    throw Refusal(reason, sourcePlaceOf(place).describe());
  }

  // More than the pointer: vloadn takes an offset too.
  bool decidesAddress(const MemoryAccess& access) const {
    return any_of(access.instruction->operands(), [&](const Use& operand) {
      const unsigned index = operand.getOperandNo();
      auto* source = dyn_cast<Instruction>(operand);
      return source && data_.contains(source) &&
             (index < access.firstValueOperand || index >= access.endValueOperand);
    });
  }

  void follow(Instruction& instruction) {
    for (User* user : instruction.users()) addData(*cast<Instruction>(user));
    if (instruction.isTerminator()) followBranch(instruction.getParent());
    const auto write = privateWrites_.find(&instruction);
    if (write == privateWrites_.end() || !spoilt_.insert(write->second).second) return;
    for (const auto& [read, variable] : privateReads_) {
      if (!variable || !write->second || variable == write->second) addData(*read);
    }
  }

  // A value leaves the region only through a phi or through memory.
  void followBranch(BasicBlock* branching) {
    const auto markPhisBehind = [&](BasicBlock* block) {
      for (BasicBlock* next : successors(block)) {
        for (PHINode& phi : next->phis()) addData(phi);
      }
    };
    markPhisBehind(branching);
    for (BasicBlock* block : regions_.regionOf(branching)) {
      loopsOnData_ |= block == branching;
      if (!controlled_.insert(block).second) continue;
      markPhisBehind(block);
      for (Instruction& instruction : *block) {
        if (privateWrites_.contains(&instruction)) addData(instruction);
      }
    }
  }

  Divergence regions_;
  std::vector<MemoryAccess> accesses_;
  MapVector<Instruction*, const Value*> privateReads_;
  DenseMap<Instruction*, const Value*> privateWrites_;
  SetVector<Instruction*> data_;
  DenseSet<const Value*> spoilt_;
  DenseSet<const BasicBlock*> controlled_;
  bool loopsOnData_ = false;
};

const Value* privateVariable(const Value* pointer) {
  const Value* object = getUnderlyingObject(pointer);
  return isa<AllocaInst, Argument>(object) ? object : nullptr;
}

bool mayBeFused(const Instruction& instruction) {
  const auto* intrinsic = dyn_cast<IntrinsicInst>(&instruction);
  const auto* call = dyn_cast<CallInst>(&instruction);
  const auto builtin = call && !call->isInlineAsm() ? builtinOf(*call) : std::nullopt;
  return is_contained({Instruction::FMul, Instruction::FDiv}, instruction.getOpcode()) ||
         isProductInSum(instruction) || (builtin && builtin->name == "mad") ||
         (intrinsic && intrinsic->getIntrinsicID() == Intrinsic::fmuladd);
}

bool isOpenClData(const Instruction& instruction, const PointerOrigins& origins) {
  if (const auto primitive = primitiveOf(instruction))
    return is_contained({Primitive::Barrier, Primitive::Unit}, *primitive);
  if (isa<ICmpInst>(instruction) && instruction.getOperand(0)->getType()->isPointerTy()) {
    SmallBitVector buffers = origins.of(instruction.getOperand(0)).buffers;
    buffers |= origins.of(instruction.getOperand(1)).buffers;
    return buffers.count() > 1;
  }
  const bool takesImage = any_of(instruction.operands(), [](const Value* operand) {
    return operand->getType()->isTargetExtTy();
  });
  return takesImage || isa<PtrToIntInst>(instruction) || isVarying(instruction) ||
         isOutput(instruction) || mayBeFused(instruction);
}

void visitOpenClAccess(const MemoryAccess& access, const PointerOrigins& origins, Spread& spread) {
  const Origins target = origins.pointee(access.pointer());
  const unsigned space = access.pointer()->getType()->getPointerAddressSpace();
  if (target.buffers.any()) {
    if (target.scratch || target.constant) throw Refusal(kMayMissBuffer);
    return spread.addBufferAccess(access);
  }
  if (space == kLocalSpace || space == kGenericSpace) spread.addData(*access.instruction);
  if (space == kPrivateSpace || space == kGenericSpace) {
    spread.addPrivateAccess(*access.instruction, privateVariable(access.pointer()),
                            access.kind != AccessKind::Read);
  }
}

class PtxData {
 public:
  PtxData(const AddressOrigins& origins, const PtxFacts& found)
      : origins_(&origins), found_(&found) {}

  bool contains(const Instruction& instruction) const {
    const bool isProduct =
        is_contained({"mul", "div"}, ptxOpcodeOf(instruction)) &&
        (ptxMnemonicOf(instruction).contains("f16") || hasPtxModifier(instruction, "f32") ||
         hasPtxModifier(instruction, "f64"));
    return isProduct || instruction.mayHaveSideEffects() || showsAddress(instruction);
  }

 private:
  SmallVector<unsigned, 2> rootsOf(const Value* value) const {
    SmallVector<unsigned, 2> roots;
    const AddressOrigin origin = origins_->of(value);
    for (const unsigned source : origin.sources.set_bits()) {
      if (found_->argumentOf.contains(source)) roots.push_back(source);
    }
    return roots;
  }

  bool showsAddress(const Instruction& instruction) const {
    if (!rootsOf(&instruction).empty()) return false;
    SmallDenseSet<unsigned, 2> roots;
    for (const Value* operand : instruction.operands()) roots.insert_range(rootsOf(operand));
    return roots.size() > (ptxOpcodeOf(instruction) == "setp" ? 1U : 0U);
  }

  const AddressOrigins* origins_;
  const PtxFacts* found_;
};

void visitPtxBufferAccess(const GlobalAccess& each, Spread& spread) {
  const Instruction& instruction = *each.access.instruction;
  if (each.access.bytes == 0) return;
  if (each.origin.inWindow() || each.origin.table) throw Refusal(kMayMissBuffer);
  if (ptxOpcodeOf(instruction) == "wmma" || hasPtxModifier(instruction, "bulk")) {
    throw Refusal(
        formatted("Twofold does not know how far {} reaches", ptxMnemonicOf(instruction).str()),
        sourcePlaceOf(instruction).describe());
  }
  spread.addBufferAccess(each.access);
}

}  // namespace

AddressSlice sliceOpenClKernel(Function& kernel) {
  const PointerOrigins origins(kernel);
  Spread spread(kernel);
  for (Instruction& instruction : instructions(kernel)) {
    if (const auto access = memoryAccessOf(instruction)) {
      visitOpenClAccess(*access, origins, spread);
      continue;
    }
    if (isOpenClData(instruction, origins)) spread.addData(instruction);
    // sincos and its like.
    const auto* call = dyn_cast<CallInst>(&instruction);
    if (!call || call->arg_empty() || isOutput(*call)) continue;
    if (const Value* last = call->getArgOperand(call->arg_size() - 1);
        last->getType()->isPointerTy()) {
      spread.addPrivateAccess(instruction, privateVariable(last), true);
    }
  }
  return spread.conclude();
}

AddressSlice slicePtxKernel(Function& kernel, const AddressOrigins& origins,
                            const PtxFacts& found) {
  if (found.manifest.followsPointers) throw Refusal("its addresses depend on data");
  Spread spread(kernel);
  for (const GlobalAccess& each : found.accesses) visitPtxBufferAccess(each, spread);
  for (Instruction* each : found.privateAccesses)
    spread.addPrivateAccess(*each, nullptr, memoryAccessOf(*each)->kind != AccessKind::Read);
  const auto keepsItsValue = [&](const MemoryAccess& access) {
    const ptx::Space space = ptxSpaceOf(*access.instruction);
    if (space != ptx::Space::Global)
      return space == ptx::Space::Local || space == ptx::Space::Parameter;
    return origins.pointee(access.pointer(), space).table;
  };
  const PtxData data(origins, found);
  for (Instruction& instruction : instructions(kernel)) {
    const auto access = memoryAccessOf(instruction);
    if (access ? !keepsItsValue(*access) : data.contains(instruction)) spread.addData(instruction);
  }
  return spread.conclude();
}

}  // namespace twofold::compiler
