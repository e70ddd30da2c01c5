#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <twofold/offload/abi.h>

#include "manifest/embedded_kernel.h"
#include "offload/plugin/call_graph.h"
#include "offload/plugin/cpu_passes.h"

namespace twofold::plugin {
using namespace llvm;
using offload::detail::AtomicOperation;
namespace {

bool announcesWrites(const Value* value) {
  const auto* call = dyn_cast<CallBase>(value);
  return call && call->getCalledOperand()->getName() == "twofoldWriting";
}

/// Whether it surely points to the item's variables, to group memory, to the launch's own data or
/// to bytes that are logged already.
bool isOwn(const Value* pointer) {
  SmallVector<const Value*> objects;
  getUnderlyingObjects(pointer, objects, nullptr, 0);
  return all_of(objects, [](const Value* object) {
    return isa<AllocaInst, Argument>(object) || announcesWrites(object);
  });
}

std::optional<AtomicOperation> operationOf(const AtomicRMWInst& update) {
  switch (update.getOperation()) {
    case AtomicRMWInst::Xchg: return AtomicOperation::Exchange;
    case AtomicRMWInst::Add: return AtomicOperation::Add;
    case AtomicRMWInst::Sub: return AtomicOperation::Subtract;
    case AtomicRMWInst::And: return AtomicOperation::And;
    case AtomicRMWInst::Or: return AtomicOperation::Or;
    case AtomicRMWInst::Xor: return AtomicOperation::Xor;
    case AtomicRMWInst::Min: return AtomicOperation::Min;
    case AtomicRMWInst::Max: return AtomicOperation::Max;
    case AtomicRMWInst::UMin: return AtomicOperation::UnsignedMin;
    case AtomicRMWInst::UMax: return AtomicOperation::UnsignedMax;
    case AtomicRMWInst::FAdd: return AtomicOperation::FloatAdd;
    case AtomicRMWInst::FSub: return AtomicOperation::FloatSubtract;
    default: return std::nullopt;
  }
}

/// Null unless it is a load, a store or an atomic that may reach the program's data.
Value* sharedPointerOf(Instruction& instruction) {
  Value* pointer = isa<AtomicRMWInst, AtomicCmpXchgInst>(instruction)
                       ? instruction.getOperand(0)
                       : getLoadStorePointerOperand(&instruction);
  return pointer && !isOwn(pointer) ? pointer : nullptr;
}

std::string obstacleInCall(const CallBase& call) {
  const Function* callee = call.getCalledFunction();
  if (!callee) return "it calls through a pointer or holds assembly, which cannot be undone";
  const StringRef name = callee->getName();
  const bool keepsToItself = all_of(call.args(), [](const Value* argument) {
    return !argument->getType()->isPtrOrPtrVectorTy() || isOwn(argument);
  });
  const bool harmless = isa<MemIntrinsic>(call) || call.doesNotAccessMemory() ||
                        name == "twofoldBarrier" || announcesWrites(&call) ||
                        (call.doesNotReturn() && call.doesNotThrow()) ||
                        isAssumeLikeIntrinsic(&call) || name.starts_with("llvm.prefetch") ||
                        (embedded_kernel::isMathFunction(name) && keepsToItself);
  return harmless ? "" : "it calls " + readableName(*callee) + ", which cannot be undone";
}

std::string obstacleIn(Instruction& instruction) {
  if (const auto* call = dyn_cast<CallBase>(&instruction)) return obstacleInCall(*call);
  if (!sharedPointerOf(instruction)) return "";
  if (instruction.isVolatile() || (isa<LoadInst>(instruction) && instruction.isAtomic()))
    return "it reads an atomic or uses a volatile, which others may change between the twins";
  if (!instruction.isAtomic()) return "";
  if (isa<AtomicCmpXchgInst>(instruction) || !instruction.use_empty())
    return "it uses the result of an atomic, which differs between correct runs";
  const auto* update = dyn_cast<AtomicRMWInst>(&instruction);
  const Type* type = (update ? instruction.getOperand(1) : instruction.getOperand(0))->getType();
  const bool known = (!update || operationOf(*update)) && !type->is16bitFPTy() &&
                     type->getPrimitiveSizeInBits() <= 64;
  return known ? "" : "it makes an atomic update of a kind that cannot be put off";
}

// They would differ between the twins, in padding above all.
void zeroUndefinedValues(Function& function) {
  removeLifetimeMarkers(function);
  for (Instruction& instruction : make_early_inc_range(instructions(function))) {
    for (Use& operand : instruction.operands()) {
      if (isa<UndefValue>(operand)) operand = Constant::getNullValue(operand->getType());
    }
    const auto* variable = dyn_cast<AllocaInst>(&instruction);
    if (!variable || !variable->isStaticAlloca()) continue;
    IRBuilder<> builder(instruction.getNextNode());
    builder.CreateMemSet(&instruction, builder.getInt8(0),
                         variable->getAllocationSize(function.getDataLayout())->getFixedValue(),
                         variable->getAlign());
  }
}

class Logger {
 public:
  Logger(Instruction& instruction, bool defersAtomics)
      : instruction_(&instruction), builder_(&instruction), defersAtomics_(defersAtomics) {}

  void instrument() {
    if (announcesWrites(instruction_))
      return call("twofoldBeforeWrite", {instruction_->getOperand(0), instruction_->getOperand(1)});
    if (auto* bulk = dyn_cast<MemIntrinsic>(instruction_)) {
      Value* bytes = builder_.CreateZExt(bulk->getLength(), builder_.getInt64Ty());
      if (auto* copy = dyn_cast<MemTransferInst>(bulk)) beforeRead(copy->getRawSource(), bytes);
      if (!isOwn(bulk->getRawDest())) call("twofoldBeforeWrite", {bulk->getRawDest(), bytes});
      return;
    }
    Value* pointer = sharedPointerOf(*instruction_);
    if (!pointer) return;
    if (auto* update = dyn_cast<AtomicRMWInst>(instruction_))
      return defer(pointer, *operationOf(*update), update->getValOperand());
    Value* bytes = sizeOf(getLoadStoreType(instruction_));
    if (isa<LoadInst>(instruction_)) return beforeRead(pointer, bytes);
    if (!instruction_->isAtomic()) return call("twofoldBeforeWrite", {pointer, bytes});
    defer(pointer, AtomicOperation::Exchange, instruction_->getOperand(0));
  }

 private:
  Value* sizeOf(Type* type) {
    return builder_.getInt64(instruction_->getDataLayout().getTypeStoreSize(type));
  }

  void beforeRead(Value* pointer, Value* bytes) {
    if (defersAtomics_ && !isOwn(pointer)) call("twofoldBeforeRead", {pointer, bytes});
  }

  void defer(Value* pointer, AtomicOperation operation, Value* operand) {
    Type* bits =
        builder_.getIntNTy(instruction_->getDataLayout().getTypeSizeInBits(operand->getType()));
    call("twofoldDeferAtomic",
         {pointer, sizeOf(bits), builder_.getInt64(static_cast<uint64_t>(operation)),
          builder_.CreateZExt(builder_.CreateBitOrPointerCast(operand, bits),
                              builder_.getInt64Ty())});
    instruction_->eraseFromParent();
  }

  void call(StringRef hook, SmallVector<Value*> arguments) {
    callLog(builder_, hook, std::move(arguments));
  }

  Instruction* instruction_;
  IRBuilder<> builder_;
  bool defersAtomics_;
};

}  // namespace

void callLog(IRBuilder<>& builder, StringRef hook, SmallVector<Value*> arguments) {
  Function& function = *builder.GetInsertBlock()->getParent();
  Value* field = builder.CreateConstInBoundsGEP1_64(builder.getInt8Ty(), function.getArg(kGroup),
                                                    offsetof(offload::detail::Group, log));
  arguments.insert(arguments.begin(), builder.CreateLoad(builder.getPtrTy(), field));
  SmallVector<Type*> types;
  for (const Value* argument : arguments) types.push_back(argument->getType());
  const FunctionCallee callee = function.getParent()->getOrInsertFunction(
      hook, FunctionType::get(builder.getVoidTy(), types, false));
  builder.CreateCall(callee, arguments)->setDoesNotThrow();
}

std::string logWrites(Function& function) {
  bool defersAtomics = false;
  for (Instruction& instruction : instructions(function)) {
    if (std::string obstacle = obstacleIn(instruction); !obstacle.empty()) return obstacle;
    defersAtomics |= instruction.isAtomic() && sharedPointerOf(instruction);
  }
  zeroUndefinedValues(function);
  for (Instruction& instruction : make_early_inc_range(instructions(function)))
    Logger(instruction, defersAtomics).instrument();
  return "";
}

}  // namespace twofold::plugin
