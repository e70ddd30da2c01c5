#include "compiler/analysis/kernel_facts.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "compiler/analysis/buffer_uses.h"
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
  Analysis(Function& kernel, Logging logging)
      : kernel_(&kernel), logging_(logging), origins_(kernel), uses_(facts_.manifest.arguments) {}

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
    if (logging_ == Logging::None) uses_.refuseVaryingReads();
    refuseWaits();
    uses_.conclude(*kernel_);
    for (const Argument& argument : kernel_->args())
      manifest.racesOnData |= uses_.racesOn(argument.getArgNo());
    if (logging_ != Logging::None) selectLogged();
    describeWrittenImages();
    manifest.prints = !facts_.outputs.empty();
    manifest.inspectsAlignment = origins_.inspectsAlignment();
    facts_.earlyReturns.beforeBarrier = hasDivergentBarrier(*kernel_);
    return facts_;
  }

 private:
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
      visitImageAccess(instruction);
    }
  }

  void visitImageAccess(Instruction& instruction) {
    const std::string name = operationName(instruction);
    const bool writes = name.starts_with("write_image");
    if (!writes && !name.starts_with("read_image")) return;
    auto* call = cast<CallInst>(&instruction);
    const auto* image = dyn_cast<Argument>(call->getArgOperand(0));
    if (!image) throw Refusal("it chooses between images");
    if (!writes) {
      readImages_.insert(image->getArgNo());
      return;
    }
    refuseAddresses(call->args());
    facts_.imageWrites.push_back({call, image->getArgNo(), 1, call->arg_size() - 1});
  }

  void describeWrittenImages() {
    for (const ImageWrite& write : facts_.imageWrites) {
      ArgumentInfo& info = facts_.manifest.arguments[write.argument];
      if (readImages_.contains(write.argument))
        throw Refusal(
            formatted("it reads and writes the image {}, which has no mirror", info.name));
      info.read = false;
      info.written = info.droppable = true;
    }
  }

  void refuseAddresses(iterator_range<Use*> values) const {
    for (const Use& value : values) {
      if (const Origins stored = origins_.of(value); stored.buffers.any() || stored.scratch)
        throw Refusal("it stores an address, which differs between replicas");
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
      checkPrivateWrite(operand);
    }
  }

  void visitAccess(const MemoryAccess& access) {
    const Origins target = origins_.pointee(access.pointer());
    if (target.unknown) throw Refusal("it follows a pointer that is not one of its arguments");
    if (access.atomic() && logging_ == Logging::None)
      checkAtomic(access, operationName(*access.instruction), target.scratch ? "local" : nullptr);
    if (target.buffers.any()) {
      bufferAccesses_.push_back(withCandidates(access, target));
    } else if (target.scratch &&
               access.pointer()->getType()->getPointerAddressSpace() != kPrivateSpace) {
      groupAccesses_.push_back(access);
    }
    if (access.kind == AccessKind::Read) {
      for (const unsigned index : target.buffers.set_bits()) {
        uses_.noteRead(index, access, access.instruction->isVolatile());
      }
    } else if (target.buffers.any()) {
      visitWrite(access, target);
    } else {
      checkPrivateWrite(access.pointer());
    }
  }

  // Only after shareValueParameters is there such a write.
  void checkPrivateWrite(const Value* pointer) const {
    if (origins_.of(pointer).byValue &&
        pointer->getType()->getPointerAddressSpace() != kLocalSpace) {
      throw Refusal(
          "it changes a structure that it takes by value, which this driver shares among "
          "work-items; change a copy instead");
    }
  }

  void visitWrite(const MemoryAccess& access, const Origins& target) {
    if (target.scratch) {
      throw Refusal("it writes through a generic pointer that may or may not point to a buffer");
    }
    refuseAddresses(access.values());
    for (const unsigned index : target.buffers.set_bits())
      uses_.noteWrite(index, access, target.buffers.count() > 1);
    facts_.writes.push_back(withCandidates(access, target));
  }

  BufferWrite withCandidates(const MemoryAccess& access, const Origins& target) const {
    BufferWrite placed{access, {}};
    for (const unsigned index : target.buffers.set_bits())
      placed.candidates.push_back(kernel_->getArg(index));
    return placed;
  }

  // OpenCL promises no group that another will run meanwhile, and a verdict could keep the host
  // from acting.
  void refuseWaits() const {
    const Waits waits(*kernel_);
    for (const BufferWrite& each : bufferAccesses_) {
      const Instruction& instruction = *each.access.instruction;
      if (!instruction.use_empty() && waits.mayWaitAt(each.access, instruction.isVolatile()))
        refuseAsUnrepeatable(
            "it loops on memory that others change, so it may wait for another group or for the "
            "host");
    }
  }

  void selectLogged() {
    const auto isWritten = [&](const Argument* buffer) {
      return facts_.manifest.arguments[buffer->getArgNo()].written;
    };
    for (const BufferWrite& each : bufferAccesses_) {
      Instruction* instruction = each.access.instruction;
      if (instruction->use_empty()) continue;
      if (logging_ != Logging::AllLoads && !instruction->isVolatile() &&
          none_of(each.candidates, isWritten))
        continue;
      if (origins_.pointee(each.access.pointer()).scratch)
        throw Refusal("it reads through a generic pointer that may or may not point to a buffer");
      facts_.logged.push_back(instruction);
      if (!each.access.atomic()) facts_.loggedReads.push_back(each);
    }
    facts_.logGroupAccesses(accessesToVaryingVariables(groupAccesses_, false));
  }

  Function* kernel_;
  Logging logging_;
  std::vector<BufferWrite> bufferAccesses_;
  std::vector<MemoryAccess> groupAccesses_;
  PointerOrigins origins_;
  KernelFacts facts_;
  BufferUses uses_;
  DenseSet<unsigned> readImages_;
};

}  // namespace

void KernelFacts::logGroupAccesses(std::vector<GroupAccess> accesses) {
  groupAccesses = std::move(accesses);
  for (const GroupAccess& each : groupAccesses) {
    if (!each.access.instruction->use_empty()) logged.push_back(each.access.instruction);
  }
}

KernelFacts analyseKernel(Function& kernel, Logging logging) {
  return Analysis(kernel, logging).run();
}

// Buffers do not interleave, so the nearest base at or below the address is the right one.
LogicalAddress emitLogicalAddress(Builder& builder, const BufferWrite& write) {
  if (write.untranslated) return {builder.getInt32(0), write.untranslated};
  Value* address = builder.CreatePtrToInt(write.access.pointer(), builder.getInt64Ty());
  if (write.access.displacement != 0) {
    address = builder.CreateAdd(address, builder.getInt64(write.access.displacement));
  }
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
