#include "compiler/frontend/bitcode/lowering.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/NVPTXAddrSpace.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>
#include <twofold/offload/abi.h>

#include "manifest/embedded_kernel.h"
#include "support/text.h"

namespace twofold::compiler {
using namespace llvm;
using namespace llvm::NVPTXAS;
namespace {

Value* callNamed(IRBuilder<>& builder, StringRef name, Type* result, ArrayRef<Value*> arguments) {
  SmallVector<Type*> types;
  for (const Value* argument : arguments) types.push_back(argument->getType());
  Module& module = *builder.GetInsertBlock()->getModule();
  return builder.CreateCall(
      module.getOrInsertFunction(name, FunctionType::get(result, types, false)), arguments);
}

/// With 0 bytes, that of the launch.
Value* groupMemory(IRBuilder<>& builder, uint64_t bytes, uint64_t alignment) {
  Module& module = *builder.GetInsertBlock()->getModule();
  Type* type = ArrayType::get(builder.getInt8Ty(), bytes);
  GlobalVariable* memory = bytes == 0 ? module.getNamedGlobal("launch_memory") : nullptr;
  if (!memory) {
    auto made = std::make_unique<GlobalVariable>(
        type, false, bytes == 0 ? GlobalValue::ExternalLinkage : GlobalValue::InternalLinkage,
        bytes == 0 ? nullptr : UndefValue::get(type),
        bytes == 0 ? "launch_memory" : formatted("group_memory_{}", module.global_size()),
        GlobalValue::NotThreadLocal, ADDRESS_SPACE_SHARED);
    // Lets neighbouring accesses be joined.
    made->setAlignment(Align(std::max<uint64_t>(alignment, 16)));
    memory = made.get();
    module.insertGlobalVariable(made.release());
  }
  return builder.CreateAddrSpaceCast(memory, builder.getPtrTy());
}

/// For one that has no effect but its result.
Value* callInstruction(IRBuilder<>& builder, const char* text, const char* constraints,
                       Type* result, ArrayRef<Value*> words) {
  const SmallVector<Type*> types(words.size(), builder.getInt32Ty());
  CallInst* call = builder.CreateCall(
      InlineAsm::get(FunctionType::get(result, types, false), text, constraints, false), words);
  call->setDoesNotAccessMemory();
  return call;
}

// ptxas makes one instruction of each pair, where a clamp, a rounding and a shift take seven.
Value* packBytes(IRBuilder<>& builder, const CallInst& call) {
  const auto rounded = [&](unsigned index) {
    return callNamed(builder, "llvm.nvvm.f2i.rn", call.getType(), call.getArgOperand(index));
  };
  Value* word = builder.getInt32(0);
  for (const unsigned first : {2, 0}) {
    word = callInstruction(builder, "cvt.pack.sat.u8.s32.b32 $0, $1, $2, $3;", "=r,r,r,r",
                           call.getType(), {rounded(first + 1), rounded(first), word});
  }
  return word;
}

/// Null if it is none.
Value* lowerBuiltIn(IRBuilder<>& builder, const CallInst& call, StringRef name) {
  constexpr uint32_t kPauseNanoseconds = 500;
  const auto number = [&](unsigned index) {
    return cast<ConstantInt>(call.getArgOperand(index))->getZExtValue();
  };
  if (name == "twofoldGroupMemory") return groupMemory(builder, number(0), number(1));
  if (name == "twofoldLaunchMemory") return groupMemory(builder, 0, offload::kMaxGroupAlignment);
  if (name == "twofoldGpuNanoseconds")
    return callNamed(builder, "llvm.nvvm.read.ptx.sreg.globaltimer", call.getType(), {});
  if (name == "twofoldGpuPause") {
    return callNamed(builder, "llvm.nvvm.nanosleep", call.getType(),
                     builder.getInt32(kPauseNanoseconds));
  }
  if (name == "twofoldGpuPackBytes") return packBytes(builder, call);
  // Only with this rounding does ptxas fold a shift into it.
  if (name == "twofoldGpuByteToFloat")
    return callInstruction(builder, "cvt.rm.f32.u8 $0, $1;", "=f,r", call.getType(),
                           call.getArgOperand(0));
  if (name == "twofoldGpuPermute")
    return callNamed(builder, "llvm.nvvm.prmt", call.getType(), SmallVector<Value*>(call.args()));
  if (name == "twofoldGpuReciprocal")
    return callNamed(builder, "llvm.nvvm.rcp.approx.ftz.f", call.getType(), call.getArgOperand(0));
  if (name.starts_with("llvm.prefetch")) {
    Value* address = call.getArgOperand(0);
    FunctionType* type = FunctionType::get(call.getType(), address->getType(), false);
    return builder.CreateCall(InlineAsm::get(type, "prefetch.L2 [$0];", "l", true), address);
  }
  if (name != "twofoldBarrier") return nullptr;
  return callNamed(builder, "llvm.nvvm.barrier.cta.sync.aligned.all", call.getType(),
                   builder.getInt32(0));
}

// LLVM's own gives both parts at once.
Value* splitFraction(IRBuilder<>& builder, const CallInst& call) {
  Value* number = call.getArgOperand(0);
  Value* whole = builder.CreateUnaryIntrinsic(Intrinsic::trunc, number);
  Value* fraction = builder.CreateSelect(builder.CreateFCmpOEQ(number, whole),
                                         ConstantFP::getZero(number->getType()),
                                         builder.CreateFSub(number, whole));
  Value* parts = builder.CreateInsertValue(PoisonValue::get(call.getType()),
                                           builder.CreateCopySign(fraction, number), 0);
  return builder.CreateInsertValue(parts, whole, 1);
}

/// Null if it is no function of <cmath>, or one that the code generator has an instruction for.
Value* lowerMath(IRBuilder<>& builder, Instruction& instruction) {
  std::string name = "fmod";
  SmallVector<Value*> arguments(instruction.operands());
  bool needsSuffix = true;
  if (const auto* call = dyn_cast<CallInst>(&instruction)) {
    StringRef symbol = call->getCalledOperand()->getName();
    arguments.pop_back();
    if (symbol == "sqrt" || symbol == "sqrtf")
      return builder.CreateUnaryIntrinsic(Intrinsic::sqrt, arguments[0]);
    needsSuffix = symbol.consume_front("llvm.");
    name = symbol.split('.').first;
    if (needsSuffix && name == "modf") return splitFraction(builder, *call);
    const bool isNative = is_contained(
        {"sqrt", "fabs", "fma", "copysign", "floor", "ceil", "trunc", "rint", "nearbyint", "frexp"},
        name);
    if (needsSuffix && isNative) return nullptr;
    if (!embedded_kernel::isMathFunction(name) && name != "exp10" && name != "powi") return nullptr;
  } else if (instruction.getOpcode() != Instruction::FRem) {
    return nullptr;
  }
  if (needsSuffix && arguments[0]->getType()->isFloatTy()) name += 'f';
  // libdevice has these only for long long.
  if (name.starts_with("lrint") || name.starts_with("lround")) name.insert(0, "l");
  return callNamed(builder, "__nv_" + name, instruction.getType(), arguments);
}

bool mayPointTo(const Value* pointer, function_ref<bool(const Value*)> isWanted) {
  SmallVector<const Value*> objects;
  getUnderlyingObjects(pointer, objects, nullptr, 0);
  return any_of(objects, isWanted);
}

bool isParameter(const Value* object) { return isa<Argument>(object); }

bool isNotGlobal(const Value* object) {
  return isa<AllocaInst, Argument>(object) ||
         object->getType()->getPointerAddressSpace() == ADDRESS_SPACE_SHARED;
}

bool letsOwnAddressEscape(const Instruction& instruction) {
  const auto isOwn = [](const Value* value) {
    return value->getType()->isPointerTy() && mayPointTo(value, isNotGlobal);
  };
  for (const Value* operand : instruction.operands()) {
    if (isa<ConstantExpr>(operand) && !operand->getType()->isPointerTy()) return true;
  }
  if (isa<StoreInst, PtrToIntInst>(instruction)) return isOwn(instruction.getOperand(0));
  return isa<AtomicRMWInst, AtomicCmpXchgInst, InsertValueInst, InsertElementInst>(instruction) &&
         any_of(drop_begin(instruction.operands()), isOwn);
}

/// Empty for those that LLVM makes a loop of, which it gets right.
std::string instructionFor(const AtomicRMWInst& update) {
  const Type* type = update.getType();
  const uint64_t bits = update.getDataLayout().getTypeSizeInBits(update.getType());
  if ((bits != 32 && bits != 64) || type->isVectorTy()) return "";
  switch (update.getOperation()) {
    case AtomicRMWInst::Xchg: return formatted("exch.b{}", bits);
    case AtomicRMWInst::Add:
    case AtomicRMWInst::Sub: return formatted("add.u{}", bits);
    case AtomicRMWInst::And: return formatted("and.b{}", bits);
    case AtomicRMWInst::Or: return formatted("or.b{}", bits);
    case AtomicRMWInst::Xor: return formatted("xor.b{}", bits);
    case AtomicRMWInst::Min: return formatted("min.s{}", bits);
    case AtomicRMWInst::Max: return formatted("max.s{}", bits);
    case AtomicRMWInst::UMin: return formatted("min.u{}", bits);
    case AtomicRMWInst::UMax: return formatted("max.u{}", bits);
    case AtomicRMWInst::FAdd:
    case AtomicRMWInst::FSub: return formatted("add.f{}", bits);
    default: return "";
  }
}

// By the mapping of C++ atomics in the PTX ABI.
Value* inAssembly(AtomicRMWInst& update, const std::string& operation) {
  const unsigned space = update.getPointerAddressSpace();
  const StringRef scopeName =
      update.getContext().getSyncScopeName(update.getSyncScopeID()).value_or("");
  const char* scope = space == ADDRESS_SPACE_SHARED || scopeName == "block" ? "cta"
                      : scopeName == "device"                               ? "gpu"
                                                                            : "sys";
  const bool isTotal = update.getOrdering() == AtomicOrdering::SequentiallyConsistent;
  const char* order = update.getOrdering() == AtomicOrdering::Monotonic ? "relaxed"
                      : isTotal ? "acquire"
                                : toIRString(update.getOrdering());
  const std::string text = formatted("{}atom.{}.{}{}.{} $0, [$1], $2;",
                                     isTotal ? formatted("fence.sc.{}; ", scope) : "", order, scope,
                                     space == ADDRESS_SPACE_SHARED   ? ".shared"
                                     : space == ADDRESS_SPACE_GLOBAL ? ".global"
                                                                     : "",
                                     operation);

  IRBuilder<> builder(&update);
  Value* operand = update.getValOperand();
  if (update.getOperation() == AtomicRMWInst::Sub) operand = builder.CreateNeg(operand);
  if (update.getOperation() == AtomicRMWInst::FSub) operand = builder.CreateFNeg(operand);
  const DataLayout& layout = update.getDataLayout();
  Type* bits = builder.getIntNTy(layout.getTypeSizeInBits(update.getType()));
  Type* address = layout.getIntPtrType(update.getPointerOperand()->getType());
  const auto constraint = [](const Type* type) { return type->isIntegerTy(32) ? 'r' : 'l'; };
  InlineAsm* assembly = InlineAsm::get(
      FunctionType::get(bits, {address, bits}, false), text,
      formatted("={0},{1},{0},~{{memory}}", constraint(bits), constraint(address)), true);
  Value* before =
      builder.CreateCall(assembly, {builder.CreatePtrToInt(update.getPointerOperand(), address),
                                    builder.CreateBitOrPointerCast(operand, bits)});
  return builder.CreateBitOrPointerCast(before, update.getType());
}

}  // namespace

void lowerCalls(Function& kernel) {
  for (Instruction& instruction : make_early_inc_range(instructions(kernel))) {
    IRBuilder<> builder(&instruction);
    const auto* call = dyn_cast<CallInst>(&instruction);
    Value* lowered =
        call ? lowerBuiltIn(builder, *call, call->getCalledOperand()->getName()) : nullptr;
    if (!lowered) lowered = lowerMath(builder, instruction);
    if (!lowered) continue;
    instruction.replaceAllUsesWith(lowered);
    instruction.eraseFromParent();
  }
}

void describePointers(Function& kernel, ArrayRef<uint64_t> pointers, KernelManifest& manifest) {
  const DataLayout& layout = kernel.getDataLayout();
  std::vector<bool> isUsed(pointers.size());
  const auto noteUse = [&](int64_t first, uint64_t bytes) {
    for (const auto [index, offset] : enumerate(pointers))
      isUsed[index] = isUsed[index] || offset - first < bytes;
  };
  for (Instruction& instruction : instructions(kernel)) {
    manifest.followsPointers |= isa<IntToPtrInst>(instruction);
    if (const auto* copy = dyn_cast<MemTransferInst>(&instruction);
        copy && mayPointTo(copy->getSource(), isParameter)) {
      noteUse(0, UINT64_MAX);
    }
    const auto* load = dyn_cast<LoadInst>(&instruction);
    if (!load) continue;
    const bool seesHost =
        load->isVolatile() || (load->isAtomic() && load->getSyncScopeID() == SyncScope::System);
    if (seesHost && mayPointTo(load->getPointerOperand(), std::not_fn(isNotGlobal)))
      manifest.refusal =
          "it reads a signal or an atomic, which the host may change between the replicas";
    int64_t offset = 0;
    const bool isFixed =
        isParameter(GetPointerBaseWithConstantOffset(load->getPointerOperand(), offset, layout));
    const bool givesPointer = load->getType()->isPtrOrPtrVectorTy();
    if (isFixed) {
      noteUse(offset, layout.getTypeStoreSize(load->getType()));
    } else if (givesPointer && mayPointTo(load->getPointerOperand(), isParameter)) {
      noteUse(0, UINT64_MAX);
    }
    manifest.followsPointers |= givesPointer && !(isFixed && is_contained(pointers, offset));
  }
  for (const auto [index, offset] : enumerate(pointers)) {
    if (!isUsed[index]) continue;
    manifest.arguments.push_back(
        {.kind = ArgumentKind::Buffer, .source = {.offset = static_cast<uint32_t>(offset)}});
  }
}

void markGlobalPointers(Function& kernel) {
  const bool allAreGlobal = none_of(instructions(kernel), letsOwnAddressEscape);
  std::vector<LoadInst*> loads;
  for (Instruction& instruction : instructions(kernel)) {
    auto* load = dyn_cast<LoadInst>(&instruction);
    if (load && load->getType()->isPointerTy() &&
        (allAreGlobal || isParameter(getUnderlyingObject(load->getPointerOperand(), 0)))) {
      loads.push_back(load);
    }
  }
  for (LoadInst* load : loads) {
    IRBuilder<> builder(load->getNextNode());
    Value* global = builder.CreateAddrSpaceCast(load, builder.getPtrTy(ADDRESS_SPACE_GLOBAL));
    load->replaceUsesWithIf(builder.CreateAddrSpaceCast(global, load->getType()),
                            [&](const Use& use) { return use.getUser() != global; });
  }
}

void lowerAtomicUpdates(Function& kernel) {
  for (Instruction& instruction : make_early_inc_range(instructions(kernel))) {
    if (!isa<AtomicRMWInst, AtomicCmpXchgInst>(instruction)) continue;
    auto* update = dyn_cast<AtomicRMWInst>(&instruction);
    // PTX has none for private memory.
    if (isa<AllocaInst>(getUnderlyingObject(instruction.getOperand(0), 0))) {
      update ? lowerAtomicRMWInst(update)
             : lowerAtomicCmpXchgInst(cast<AtomicCmpXchgInst>(&instruction));
    } else if (const std::string operation = update ? instructionFor(*update) : "";
               !operation.empty()) {
      update->replaceAllUsesWith(inAssembly(*update, operation));
      update->eraseFromParent();
    }
  }
}

}  // namespace twofold::compiler
