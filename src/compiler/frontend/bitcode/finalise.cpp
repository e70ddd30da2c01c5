#include "compiler/frontend/bitcode/finalise.h"

#include <llvm-c/Core.h>
#include <llvm-c/Support.h>
#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Linker/Linker.h>
#include <twofold/offload/abi.h>

#include "compiler/frontend/bitcode/lowering.h"
#include "compiler/refusal.h"
#include "manifest/embedded_kernel.h"
#include "support/text.h"

namespace twofold::embedded {
std::string_view libdevice();
}

namespace twofold::compiler {
using namespace llvm;
namespace {

constexpr const char* kTriple = "nvptx64-nvidia-cuda";
// Up to this size a group fits, however many registers its kernel takes.
constexpr uint64_t kAlwaysFittingGroup = 256;

template <class Opaque>
using Owned = std::unique_ptr<Opaque, void (*)(Opaque*)>;

/// Through LLVM's C interface, whose headers compile much faster.
class Nvptx {
 public:
  explicit Nvptx(uint32_t generation) {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    // The first two are as in nvcc. The third converts 128-bit integers without a library.
    constexpr std::array kOptions{"twofold-compile", "-nvptx-short-ptr",
                                  "-nvvm-reflect-add=__CUDA_PREC_SQRT=1",
                                  "-expand-fp-convert-bits=64"};
    LLVMParseCommandLineOptions(kOptions.size(), kOptions.data(), "");
    // From the oldest of CUDA 13. Newer devices take sm_90, and have instructions that the lifter
    // lacks.
    const std::string processor = formatted("sm_{}", std::clamp(10 * generation, 75U, 90U));
    machine_.reset(LLVMCreateTargetMachine(LLVMGetTargetFromName("nvptx64"), kTriple,
                                           processor.c_str(), "+ptx80", LLVMCodeGenLevelAggressive,
                                           LLVMRelocDefault, LLVMCodeModelDefault));
  }

  // Types are laid out as on the 64-bit hosts.
  void adopt(Module& module) const {
    module.setTargetTriple(Triple(kTriple));
    const Owned<LLVMOpaqueTargetData> layout(LLVMCreateTargetDataLayout(machine_.get()),
                                             LLVMDisposeTargetData);
    LLVMSetModuleDataLayout(wrap(&module), layout.get());
  }

  void run(const char* passes, Module& module) const {
    const Owned<LLVMOpaquePassBuilderOptions> options(LLVMCreatePassBuilderOptions(),
                                                      LLVMDisposePassBuilderOptions);
    LLVMPassBuilderOptionsSetLoopVectorization(options.get(), false);
    LLVMPassBuilderOptionsSetLoopInterleaving(options.get(), false);
    cantFail(unwrap(LLVMRunPasses(wrap(&module), passes, machine_.get(), options.get())));
    if (environmentValue("TWOFOLD_DUMP_IR")) errs() << "; after " << passes << "\n" << module;
  }

  std::string print(Module& module) const {
    char* error = nullptr;
    LLVMMemoryBufferRef buffer = nullptr;
    if (LLVMTargetMachineEmitToMemoryBuffer(machine_.get(), wrap(&module), LLVMAssemblyFile, &error,
                                            &buffer)) {
      throw Refusal(Owned<char>(error, LLVMDisposeMessage).get());
    }
    const Owned<LLVMOpaqueMemoryBuffer> owner(buffer, LLVMDisposeMemoryBuffer);
    return {LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer)};
  }

 private:
  Owned<LLVMOpaqueTargetMachine> machine_{nullptr, LLVMDisposeTargetMachine};
};

std::unique_ptr<Module> orRefuse(Expected<std::unique_ptr<Module>> module, const char* what) {
  if (!module) throw Refusal(formatted("{} is damaged: {}", what, toString(module.takeError())));
  return std::move(*module);
}

std::vector<uint64_t> layoutOf(const Module& module) {
  std::vector<uint64_t> numbers;
  const NamedMDNode* layout = module.getNamedMetadata(embedded_kernel::kLayout);
  if (layout && layout->getNumOperands() == 1) {
    for (const MDOperand& operand : layout->getOperand(0)->operands())
      numbers.push_back(mdconst::extract<ConstantInt>(operand)->getZExtValue());
  }
  if (numbers.size() < embedded_kernel::kFirstPointer || numbers[0] != offload::detail::kFormat ||
      !module.getFunction(embedded_kernel::kEntry)) {
    throw Refusal("it was built with another version of Twofold's plugin");
  }
  return numbers;
}

std::array<uint32_t, 3> groupSizeOf(const ProgramSource& source) {
  std::array<uint32_t, 3> size{};
  for (size_t axis = 0; axis < std::min(size.size(), source.options.size()); ++axis)
    size.at(axis) = static_cast<uint32_t>(parseUnsigned(source.options[axis]).value_or(0));
  if (is_contained(size, 0U)) throw Refusal("the request has no group size");
  return size;
}

// What the host's compiler promised and asked for. Both are about the CPU.
void forgetHost(Module& module, Function& body) {
  body.setAttributes({});
  body.setLinkage(GlobalValue::InternalLinkage);
  body.addFnAttr(Attribute::AlwaysInline);
  body.addFnAttr(Attribute::Convergent);
  for (const auto& [index, constant] : enumerate(module.globals())) {
    // The lifter copies variables of this name into the protected module.
    constant.setName(formatted("__const_{}", index));
    constant.setLinkage(GlobalValue::InternalLinkage);
  }
}

/// The fields of detail::Thread.
SmallVector<Value*> readThread(IRBuilder<>& builder, const std::array<uint32_t, 3>& size) {
  const auto read = [&](const char* name, size_t axis, uint32_t limit) -> Value* {
    CallInst* call = builder.CreateCall(builder.GetInsertBlock()->getModule()->getOrInsertFunction(
        formatted("llvm.nvvm.read.ptx.sreg.{}.{}", name, "xyz"[axis]), builder.getInt32Ty()));
    call->addRangeRetAttr(ConstantRange(APInt(32, 0), APInt(32, limit)));
    return call;
  };
  SmallVector<Value*> fields(sizeof(offload::detail::Thread) / sizeof(int));
  for (size_t axis = 0; axis < 3; ++axis) {
    const uint32_t mostGroups = offload::kMaxExtent / size.at(axis) + 1;
    fields[axis] = read("nctaid", axis, mostGroups + 1);
    fields[3 + axis] = builder.getInt32(size.at(axis));
    fields[6 + axis] = read("ctaid", axis, mostGroups);
    fields[9 + axis] = size.at(axis) == 1 ? builder.getInt32(0) : read("tid", axis, size.at(axis));
  }
  return fields;
}

Function& addKernel(Function& body, const CompileRequest& request, uint64_t bytes,
                    Align alignment) {
  LLVMContext& context = body.getContext();
  IRBuilder<> builder(context);
  Function& kernel =
      *Function::Create(FunctionType::get(builder.getVoidTy(), builder.getPtrTy(), false),
                        GlobalValue::ExternalLinkage, request.kernel, body.getParent());
  kernel.setCallingConv(CallingConv::PTX_Kernel);
  kernel.setConvergent();
  kernel.addParamAttr(
      0, Attribute::getWithByValType(context, ArrayType::get(builder.getInt8Ty(), bytes)));
  kernel.addParamAttr(0, Attribute::getWithAlignment(context, alignment));
  const std::array<uint32_t, 3> size = groupSizeOf(request.source);
  if (uint64_t{size[0]} * size[1] * size[2] > kAlwaysFittingGroup)
    kernel.addFnAttr("nvvm.maxntid", join(request.source.options, ","));

  builder.SetInsertPoint(BasicBlock::Create(context, "", &kernel));
  const SmallVector<Value*> fields = readThread(builder, size);
  Value* thread = builder.CreateAlloca(ArrayType::get(builder.getInt32Ty(), fields.size()));
  for (const auto [index, field] : enumerate(fields))
    builder.CreateStore(field, builder.CreateConstGEP1_64(builder.getInt32Ty(), thread, index));
  builder.CreateCall(&body, {kernel.getArg(0), thread});
  builder.CreateRetVoid();
  return kernel;
}

void linkLibdevice(Module& module, const Function& kernel, const Nvptx& target) {
  const auto isMissing = [](const Function& function) {
    return function.isDeclaration() && function.getName().starts_with("__nv_");
  };
  if (none_of(module, isMissing)) return;
  std::unique_ptr<Module> library = orRefuse(
      getLazyBitcodeModule({embedded::libdevice(), "libdevice"}, module.getContext()), "libdevice");
  target.adopt(*library);
  Linker::linkModules(module, std::move(library), Linker::LinkOnlyNeeded);
  for (Function& function : module) {
    if (isMissing(function))
      throw Refusal(formatted("libdevice has no {}", function.getName().str()));
    if (&function != &kernel && !function.isDeclaration())
      function.setLinkage(GlobalValue::InternalLinkage);
  }
}

}  // namespace

CompileResult finalise(const CompileRequest& request) try {
  const Nvptx target(request.target.generation);
  LLVMContext context;
  const std::unique_ptr<Module> module = orRefuse(
      parseBitcodeFile({request.source.text, request.source.name}, context), "its bitcode");
  const std::vector<uint64_t> layout = layoutOf(*module);
  Function& body = *module->getFunction(embedded_kernel::kEntry);
  forgetHost(*module, body);
  target.adopt(*module);
  Function& kernel = addKernel(body, request, layout[1], Align(layout[2]));
  // libdevice takes no vectors, and the host's calling convention packs floats into them.
  target.run("function(scalarizer)", *module);
  lowerCalls(body);
  linkLibdevice(*module, kernel, target);
  if (verifyModule(*module, &errs())) throw Refusal("its bitcode is not valid");
  target.run("default<O3>", *module);

  KernelManifest manifest{.name = request.kernel,
                          .arguments = {{.bytes = static_cast<uint32_t>(layout[1])}}};
  describePointers(kernel, ArrayRef(layout).drop_front(embedded_kernel::kFirstPointer), manifest);
  markGlobalPointers(kernel);
  target.run("function(infer-address-spaces)", *module);
  lowerAtomicUpdates(kernel);
  return {.kernels = {manifest}, .code = target.print(*module)};
} catch (const Refusal& refusal) {
  return {.error = refusal.what()};
}

}  // namespace twofold::compiler
