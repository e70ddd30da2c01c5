#include "compiler/analysis/kernel_facts.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "compiler/analysis/divergence.h"
#include "compiler/analysis/pointer_origins.h"
#include "compiler/frontend/opencl_builtin.h"
#include "compiler/refusal.h"
#include "support/text.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

ArgumentInfo describe(const Argument& argument) {
  ArgumentInfo info{.name = argument.getName().str()};
  if (isBuffer(argument)) {
    info.kind = ArgumentKind::Buffer;
  } else if (argument.getType()->isPointerTy() && !argument.hasByValAttr()) {
    info.kind = ArgumentKind::Local;
  } else if (const auto* type = dyn_cast<TargetExtType>(argument.getType())) {
    if (type->getName() == "spirv.Sampler") {
      info.kind = ArgumentKind::Sampler;
    } else if (type->getName().ends_with("Image")) {
      info.kind = ArgumentKind::Image;
      info.read = true;
    } else {
      throw Refusal(formatted("its argument {} is a pipe or a queue", info.name));
    }
  }
  return info;
}

std::string operationName(const Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  if (!call) return instruction.getOpcodeName();
  const auto builtin = builtinOf(*call);
  return builtin ? builtin->name : call->getCalledOperand()->getName().str();
}

class Analysis {
 public:
  explicit Analysis(Function& kernel)
      : kernel_(&kernel), origins_(kernel), uses_(kernel.arg_size()) {}

  KernelFacts run() {
    KernelManifest& manifest = facts_.manifest;
    manifest.name = kernel_->getName();
    for (const Argument& argument : kernel_->args()) {
      manifest.arguments.push_back(describe(argument));
    }
    if (const MDNode* size = kernel_->getMetadata("reqd_work_group_size")) {
      for (const auto [extent, operand] : zip(manifest.requiredGroupSize, size->operands())) {
        extent = static_cast<uint32_t>(mdconst::extract<ConstantInt>(operand)->getZExtValue());
      }
    }
    for (Instruction& instruction : instructions(*kernel_)) visit(instruction);
    for (const auto [argument, use] : zip(manifest.arguments, uses_)) conclude(argument, use);
    manifest.prints = !facts_.outputs.empty();
    manifest.inspectsAlignment = origins_.inspectsAlignment();
    facts_.divergentBarrier = hasDivergentBarrier(*kernel_);
    return facts_;
  }

 private:
  struct BufferUse {
    std::optional<AccessKind> writeKind;
    bool volatileRead = false;
    bool ambiguousWrite = false;
  };

  void visit(Instruction& instruction) {
    if (const auto access = memoryAccessOf(instruction)) {
      visitAccess(*access);
    } else if (isOutput(instruction)) {
      facts_.outputs.push_back(&instruction);
    } else if (const auto* comparison = dyn_cast<ICmpInst>(&instruction)) {
      visitComparison(*comparison);
    } else if (const auto primitive = primitiveOf(instruction)) {
      facts_.manifest.observesGroups |= !is_contained(
          {Primitive::GlobalId, Primitive::GlobalSize, Primitive::GlobalOffset}, *primitive);
    } else if (isa<CallInst, AtomicRMWInst, AtomicCmpXchgInst>(instruction)) {
      facts_.manifest.observesGroups |= isVarying(instruction);
      visitOpaque(instruction);
    }
  }

  void visitComparison(const ICmpInst& comparison) const {
    const Origins left = origins_.of(comparison.getOperand(0));
    const Origins right = origins_.of(comparison.getOperand(1));
    if (comparison.isRelational() && left.buffers != right.buffers && left.buffers.any() &&
        right.buffers.any()) {
      throw Refusal("it orders the addresses of different buffers, which a mirror would change");
    }
  }

  void visitOpaque(const Instruction& instruction) const {
    for (const Value* operand : instruction.operands()) {
      if (!operand->getType()->isPointerTy() || isa<Function>(operand)) continue;
      const Origins target = origins_.pointee(operand);
      if (target.buffers.any() || target.unknown || instruction.isAtomic()) {
        throw Refusal(
            formatted("Twofold does not know what {} does to memory", operationName(instruction)));
      }
    }
  }

  void visitAccess(const MemoryAccess& access) {
    const Origins target = origins_.pointee(access.pointer());
    if (target.unknown) throw Refusal("it follows a pointer that is not one of its arguments");
    if (access.atomic()) checkAtomic(access, target);
    if (access.kind == AccessKind::Read) {
      for (const unsigned index : target.buffers.set_bits()) {
        facts_.manifest.arguments[index].read = true;
        uses_[index].volatileRead |= access.instruction->isVolatile();
      }
    } else if (target.buffers.any()) {
      visitWrite(access, target);
    }
  }

  static void checkAtomic(const MemoryAccess& access, const Origins& target) {
    const std::string name = operationName(*access.instruction);
    if (!access.instruction->use_empty()) {
      throw Refusal(
          formatted("it depends on the result of {}, which varies from run to run", name));
    }
    const bool setsFlag =
        all_of(access.values(), [](Value* value) { return isa<Constant>(value); });
    if (target.scratch && access.kind == AccessKind::AtomicOrderDependent && !setsFlag) {
      throw Refusal(formatted("what {} leaves in local memory varies from run to run", name));
    }
  }

  void visitWrite(const MemoryAccess& access, const Origins& target) {
    if (target.scratch) {
      throw Refusal("it writes through a generic pointer that may or may not point to a buffer");
    }
    for (const Use& value : access.values()) {
      if (const Origins stored = origins_.of(value); stored.buffers.any() || stored.scratch) {
        throw Refusal("it stores an address, which differs between replicas");
      }
    }
    BufferWrite write{access, {}};
    for (const unsigned index : target.buffers.set_bits()) {
      ArgumentInfo& argument = facts_.manifest.arguments[index];
      BufferUse& use = uses_[index];
      argument.written = true;
      argument.atomic |= access.atomic();
      argument.orderDependent |= access.kind == AccessKind::AtomicOrderDependent ||
                                 use.writeKind.value_or(access.kind) != access.kind;
      use.writeKind = access.kind;
      use.ambiguousWrite |= target.buffers.count() > 1;
      write.candidates.push_back(kernel_->getArg(index));
    }
    facts_.writes.push_back(write);
  }

  static void conclude(ArgumentInfo& argument, const BufferUse& use) {
    if (argument.atomic && argument.read) {
      throw Refusal(
          formatted("it reads {} while updating it with atomics, so what it reads varies "
                    "from run to run",
                    argument.name));
    }
    if (argument.written && use.volatileRead) {
      throw Refusal(
          formatted("it reads {} as volatile while writing it, so it may wait on other "
                    "groups",
                    argument.name));
    }
    argument.droppable = argument.written && !argument.read && !use.ambiguousWrite;
  }

  Function* kernel_;
  PointerOrigins origins_;
  std::vector<BufferUse> uses_;
  KernelFacts facts_;
};

}  // namespace

KernelFacts analyseKernel(Function& kernel) { return Analysis(kernel).run(); }

// Buffers do not interleave, so the nearest base at or below the address is the right one.
LogicalAddress emitLogicalAddress(Builder& builder, const BufferWrite& write) {
  Value* address = builder.CreatePtrToInt(write.access.pointer(), builder.getInt64Ty());
  LogicalAddress nearest{};
  for (Argument* candidate : write.candidates) {
    Value* base = builder.CreatePtrToInt(candidate, builder.getInt64Ty());
    const LogicalAddress next{builder.getInt32(candidate->getArgNo()),
                              builder.CreateSub(address, base, "offset")};
    if (!nearest.offset) {
      nearest = next;
      continue;
    }
    Value* nearer = builder.CreateICmpULT(next.offset, nearest.offset, "nearer");
    nearest = {builder.CreateSelect(nearer, next.argument, nearest.argument, "argument"),
               builder.CreateSelect(nearer, next.offset, nearest.offset, "offset")};
  }
  return nearest;
}

}  // namespace twofold::compiler
