#include "offload/plugin/embed_kernels.h"

#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/xxhash.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <twofold/offload/abi.h>

#include "manifest/embedded_kernel.h"
#include "offload/plugin/call_graph.h"
#include "offload/plugin/cpu_passes.h"

namespace twofold::plugin {
using namespace llvm;
namespace {

// What every CUDA device gives a kernel without being asked.
constexpr uint64_t kMaxFixedGroupBytes = uint64_t{48} << 10;

/// The arguments of twofoldKernel.
enum KernelArgument : uint8_t { kParameters, kOnGpu, kOnCpu, kSweep };

uint64_t numberAt(const CallBase& call, unsigned index) {
  return cast<ConstantInt>(call.getArgOperand(index))->getZExtValue();
}

void replaceCall(CallBase& call, Value* value) {
  call.replaceAllUsesWith(value);
  call.eraseFromParent();
}

void findPointers(Type& type, uint64_t offset, const DataLayout& layout,
                  std::vector<uint32_t>& offsets) {
  if (type.isPointerTy()) offsets.push_back(static_cast<uint32_t>(offset));
  if (auto* array = dyn_cast<ArrayType>(&type)) {
    const uint64_t stride = layout.getTypeAllocSize(array->getElementType());
    for (uint64_t index = 0; index < array->getNumElements(); ++index)
      findPointers(*array->getElementType(), offset + index * stride, layout, offsets);
  }
  // A union, as in std::optional, may hold something else.
  auto* record = dyn_cast<StructType>(&type);
  if (!record || (record->hasName() && record->getName().starts_with("union."))) return;
  for (unsigned index = 0; index < record->getNumElements(); ++index) {
    findPointers(*record->getElementType(index),
                 offset + layout.getStructLayout(record)->getElementOffset(index), layout, offsets);
  }
}

void applyScopes(Function& function) {
  constexpr std::array kScopes{"block", "device", ""};
  for (CallBase* call : callsTo("twofoldScoped", function)) {
    const SyncScope::ID scope =
        function.getContext().getOrInsertSyncScopeID(kScopes.at(numberAt(*call, 1)));
    for (User* user : call->users()) {
      auto* access = cast<Instruction>(user);
      if (access->isAtomic()) setAtomicSyncScopeID(access, scope);
    }
    replaceCall(*call, call->getArgOperand(0));
  }
}

/// As manifest/embedded_kernel.h describes it.
std::string toBitcode(Function& function, ArrayRef<uint64_t> layout) {
  stripDebugInfo(function);
  function.setPersonalityFn(nullptr);
  SetVector<GlobalValue*> globals;
  for (Instruction& instruction : instructions(function)) {
    for (Value* operand : instruction.operands()) collectGlobals(*operand, globals);
  }
  LLVMContext& context = function.getContext();
  Module module("kernel", context);
  module.setDataLayout(function.getDataLayout());
  ValueToValueMapTy values;
  for (GlobalValue* global : globals) {
    if (auto* callee = dyn_cast<Function>(global)) {
      values[global] =
          module.getOrInsertFunction(callee->getName(), callee->getFunctionType()).getCallee();
    } else {
      values[global] = module.getOrInsertGlobal(global->getName(), global->getValueType());
    }
  }
  for (const GlobalValue* global : globals) {
    const auto* variable = dyn_cast<GlobalVariable>(global);
    if (!variable) continue;
    auto* copy = cast<GlobalVariable>(values[variable]);
    copy->setInitializer(MapValue(variable->getInitializer(), values));
    copy->setConstant(true);
    copy->setAlignment(variable->getAlign());
  }
  Function* entry = Function::Create(function.getFunctionType(), GlobalValue::ExternalLinkage,
                                     embedded_kernel::kEntry, module);
  for (const auto& [from, to] : zip(function.args(), entry->args())) values[&from] = &to;
  SmallVector<ReturnInst*> returns;
  CloneFunctionInto(entry, &function, values, CloneFunctionChangeType::DifferentModule, returns);
  StripDebugInfo(module);

  SmallVector<Metadata*> numbers;
  for (const uint64_t number : layout)
    numbers.push_back(ConstantAsMetadata::get(ConstantInt::get(Type::getInt64Ty(context), number)));
  module.getOrInsertNamedMetadata(embedded_kernel::kLayout)
      ->addOperand(MDTuple::get(context, numbers));
  std::string bitcode;
  raw_string_ostream stream(bitcode);
  WriteBitcodeToFile(module, stream);
  return bitcode;
}

/// Returns the size of the fixed part.
uint64_t placeGroupMemory(Function& function) {
  uint64_t bytes = 0;
  const auto place = [&](CallBase& call) {
    IRBuilder<> builder(&call);
    replaceCall(call, builder.CreateConstInBoundsGEP1_64(builder.getInt8Ty(),
                                                         function.getArg(kMemory), bytes));
  };
  for (CallBase* call : callsTo("twofoldGroupMemory", function)) {
    const uint64_t size = numberAt(*call, 0);
    bytes = alignTo(bytes, numberAt(*call, 1));
    place(*call);
    bytes += size;
  }
  bytes = alignTo(bytes, offload::kMaxGroupAlignment);
  for (CallBase* call : callsTo("twofoldLaunchMemory", function)) place(*call);
  return bytes;
}

class Embedder {
 public:
  explicit Embedder(Module& module) : module_(&module), builder_(module.getContext()) {}

  /// The fields of detail::KernelCode, in order.
  Constant* describe(const CallBase& launch) {
    const auto functionAt = [&](KernelArgument index) -> Function& {
      return *cast<Function>(launch.getArgOperand(index)->stripPointerCastsAndAliases());
    };
    const auto& parameters = *cast<AllocaInst>(launch.getArgOperand(kParameters));
    const DataLayout& layout = module_->getDataLayout();
    std::vector<uint32_t> pointers;
    findPointers(*parameters.getAllocatedType(), 0, layout, pointers);
    std::vector<uint64_t> numbers{offload::detail::kFormat, *parameters.getAllocationSize(layout),
                                  parameters.getAlign().value()};
    append_range(numbers, pointers);

    Function& onGpu = forGpu_.copy(functionAt(kOnGpu));
    applyScopes(onGpu);
    const std::string bitcode = toBitcode(onGpu, numbers);
    onGpu.eraseFromParent();

    Function& plain = forCpu_.copy(functionAt(kOnCpu));
    const uint64_t groupBytes = placeGroupMemory(plain);
    if (groupBytes > kMaxFixedGroupBytes) {
      const DISubprogram* source = firstInlined(plain);
      throw Unsupported("a kernel has " + std::to_string(groupBytes) +
                            " bytes of fixed group memory, and may have 49152; size the rest at "
                            "the launch",
                        source ? DILocation::get(module_->getContext(), source->getLine(), 0,
                                                 const_cast<DISubprogram*>(source))
                               : nullptr);
    }
    ValueToValueMapTy values;
    Function& logged = *CloneFunction(&plain, values);
    const std::string whyNoTwins = logWrites(logged);
    if (whyNoTwins.empty()) hashLoads(logged);
    for (Function* function : {&plain, &logged}) {
      for (CallBase* call : callsTo("twofoldWriting", *function))
        replaceCall(*call, call->getArgOperand(0));
    }
    Constant* sweep = makeSweep(functionAt(kSweep), plain);
    Constant* loggedSweep = ConstantPointerNull::get(builder_.getPtrTy());
    if (whyNoTwins.empty()) {
      loggedSweep = makeSweep(functionAt(kSweep), logged);
    } else {
      logged.eraseFromParent();
    }
    return constant(ConstantStruct::getAnon(
        {builder_.getInt64(offload::detail::kFormat), builder_.getInt64(xxh3_64bits(bitcode)),
         text(bitcode), builder_.getInt64(bitcode.size()),
         constant(ConstantDataArray::get(module_->getContext(), pointers)),
         builder_.getInt64(pointers.size()), sweep, loggedSweep, text(whyNoTwins),
         builder_.getInt64(groupBytes), builder_.getInt64(std::exchange(frameBytes_, 0))}));
  }

 private:
  /// The kernel's own call operator, where the compilation tracks locations.
  static const DISubprogram* firstInlined(Function& function) {
    for (Instruction& instruction : reverse(instructions(function))) {
      const DILocation* place = instruction.getDebugLoc();
      while (place && place->getInlinedAt() && place->getInlinedAt()->getInlinedAt())
        place = place->getInlinedAt();
      if (place && place->getInlinedAt()) return place->getScope()->getSubprogram();
    }
    return nullptr;
  }

  Constant* constant(Constant* value) {
    auto variable = std::make_unique<GlobalVariable>(value->getType(), true,
                                                     GlobalValue::PrivateLinkage, value, "twofold");
    variable->setAlignment(Align(alignof(uint64_t)));
    module_->insertGlobalVariable(variable.get());
    return variable.release();
  }

  Constant* text(StringRef bytes) {
    return constant(ConstantDataArray::getString(module_->getContext(), bytes));
  }

  /// A function that picks a copy of detail::sweep in which the phase is a constant.
  Function* makeSweep(Function& loops, Function& item) {
    const Phases phases = splitAtBarriers(item);
    frameBytes_ = std::max(frameBytes_, phases.frameBytes);
    item.addFnAttr(Attribute::AlwaysInline);
    Function* sweep = Function::Create(loops.getFunctionType(), GlobalValue::InternalLinkage,
                                       item.getName() + ".sweep", module_);
    sweep->setUWTableKind(loops.getUWTableKind());
    LLVMContext& context = module_->getContext();
    IRBuilder<> builder(BasicBlock::Create(context, "", sweep));
    SwitchInst* choice = builder.CreateSwitch(sweep->getArg(kPhase), nullptr);
    SmallVector<Value*> arguments(make_pointer_range(sweep->args()));
    for (uint32_t phase = 0; phase < phases.count; ++phase) {
      Function& copy = forCpu_.copy(loops);
      copy.removeFnAttr(Attribute::NoUnwind);
      copy.addFnAttr(Attribute::NoInline);
      CallBase& resume = *callsTo("twofoldResume", copy).front();
      resume.setCalledFunction(&item);
      resume.setAttributes({});
      resume.setArgOperand(kPhase, builder.getInt32(phase));

      builder.SetInsertPoint(BasicBlock::Create(context, "", sweep));
      builder.CreateRet(builder.CreateCall(&copy, arguments));
      if (phase == 0) {
        choice->setDefaultDest(builder.GetInsertBlock());
      } else {
        choice->addCase(builder.getInt32(phase), builder.GetInsertBlock());
      }
    }
    return sweep;
  }

  Module* module_;
  IRBuilder<> builder_;
  CallGraphCopier forGpu_{Target::Gpu};
  CallGraphCopier forCpu_{Target::Cpu};
  uint64_t frameBytes_ = 0;
};

/// The originals of a kernel's functions stay, and the host may call some of them.
bool defineBuiltIns(Module& module) {
  bool found = false;
  SmallVector<StringRef> names{"twofoldOnGpu", "twofoldKernel", "twofoldResume", "twofoldWriting"};
  append_range(names, kBuiltIns);
  for (const StringRef name : names) {
    Function* function = module.getFunction(name);
    if (!function || !function->isDeclaration()) continue;
    found = true;
    function->setLinkage(GlobalValue::InternalLinkage);
    function->setMetadata(LLVMContext::MD_dbg, nullptr);
    IRBuilder<> builder(BasicBlock::Create(module.getContext(), "", function));
    if (name == "twofoldOnGpu") {
      builder.CreateRet(builder.getFalse());
    } else if (name == "twofoldScoped" || name == "twofoldWriting") {
      builder.CreateRet(function->getArg(0));
    } else {
      builder.CreateIntrinsic(Intrinsic::trap, {});
      builder.CreateUnreachable();
    }
  }
  return found;
}

}  // namespace

bool embedKernels(Module& module) {
  if (Function* marker = module.getFunction("twofoldKernel")) {
    Embedder embedder(module);
    std::vector<std::pair<CallBase*, Constant*>> launches;
    const SmallVector<User*> users(marker->users());
    for (User* user : reverse(users)) {
      auto& launch = *cast<CallBase>(user);
      try {
        launches.emplace_back(&launch, embedder.describe(launch));
      } catch (const Unsupported& error) {
        module.getContext().diagnose(
            DiagnosticInfoUnsupported(*launch.getFunction(), error.what(), error.place));
      }
    }
    for (const auto& [launch, code] : launches) replaceCall(*launch, code);
  }
  return defineBuiltIns(module);
}

}  // namespace twofold::plugin
