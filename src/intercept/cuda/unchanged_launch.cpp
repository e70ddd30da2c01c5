#include "intercept/cuda/unchanged_launch.h"

#include "support/symbols.h"
#include "support/terminal.h"
#include "support/text.h"

namespace twofold::cuda {
namespace {

ByteRange addressesOf(const Api& api, const ModuleEntry& module, const std::string& variable) {
  CUdeviceptr address = 0;
  size_t size = 0;
  const char* name = variable.c_str();
  const CUresult status =
      module.isLibrary
          ? api.cuLibraryGetGlobal(&address, &size, static_cast<CUlibrary>(module.handle), name)
          : api.cuModuleGetGlobal(&address, &size, static_cast<CUmodule>(module.handle), name);
  return status == CUDA_SUCCESS ? ByteRange{address, size} : ByteRange{};
}

// Its machine code is at hand, but its PTX shows more.
ptx::Accesses accessesOf(const Api& api, const KernelInContext& kernel, uint32_t sm) {
  ptx::Accesses accesses = kernel.module->image.accessesOf(kernel.code->symbol(), sm);
  if (!doubtAbout(accesses) && !hasWideIndex(accesses)) return accesses;
  try {
    const std::optional<std::string> ptx = ptxOf(api, kernel);
    if (!ptx) return accesses;
    const ptx::Accesses byPtx = ptx::accessesOfPtx(*ptx, kernel.code->symbol());
    return doubtAbout(byPtx) && !doubtAbout(accesses) ? accesses : byPtx;
  } catch (const UsageError&) {
    return accesses;
  }
}

// Both replicas would share whatever the module holds.
void examineModule(Interceptor& state, const CudaDevice& device, ModuleEntry& module,
                   UnchangedKernel& kernel) {
  const ptx::ModuleState& held = module.image.state(smOf(device));
  // PyTorch says which of its kernels vary. They print only just before they fail, and are launched
  // cooperatively if their blocks must run together.
  const bool isPyTorchs = kernel.code->library().starts_with("libtorch");
  if (!isPyTorchs) kernel.traits = held.traitsOf(kernel.code->symbol());
  if (held.callsOut(kernel.code->symbol()) && !isPyTorchs) {
    kernel.whyOnce = {ReasonCode::SharedState,
                      "it prints, allocates or launches, which must not happen twice"};
  }
  if (!kernel.isFamiliar) return;
  for (const ptx::ModuleState::Variable& variable : held.variables) {
    const ByteRange addresses = whileUnlocked([&] {
      const CurrentContext current = device.enter();
      return addressesOf(state.api, module, variable.name);
    });
    // C++ gives each empty object a byte.
    if (addresses.size <= 1) continue;
    kernel.variables.push_back(addresses);
    const MemoryEntry* known = state.memory.holding(addresses.offset);
    // NVRTC declares the constants of templates without their values.
    const bool isOfTemplate = readableName(variable.name).find('<') != std::string::npos;
    const bool isTable = known && known->wasWritten;
    if (variable.startsAsZero && !isOfTemplate && !isTable) {
      kernel.whyOnce = reasonFor(ptx::Doubt::WritesVariable);
      printDetail(formatted("{} may write {}", kernel.code->name(), variable.name));
    }
  }
}

}  // namespace

uint32_t smOf(const CudaDevice& device) {
  constexpr int kMinorsPerMajor = 10;
  return device.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * kMinorsPerMajor +
         device.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

std::optional<std::string> ptxOf(const Api& api, const KernelInContext& kernel) try {
  const auto virtualSm =
      static_cast<uint32_t>(api.attributeOf(kernel.function, CU_FUNC_ATTRIBUTE_PTX_VERSION));
  return kernel.module->image.source(kernel.code->symbol(), virtualSm)->text;
} catch (const Unprotectable&) {
  return std::nullopt;
}

const std::shared_ptr<UnchangedKernel>& unchangedKernelOf(Interceptor& state, ContextEntry& context,
                                                          KernelInContext& kernel) {
  if (kernel.unchanged) return kernel.unchanged;
  const auto described = std::make_shared<UnchangedKernel>(
      kernel.code, Parameters::layoutOf(state.api, kernel.function));
  described->hasClusters =
      state.api.attributeOf(kernel.function, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH) != 0;
  described->declaresSharedMemory =
      state.api.attributeOf(kernel.function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) != 0;
  if (kernel.module) {
    described->module = kernel.module->handle;
    examineModule(state, *context.device, *kernel.module, *described);
  }
  if (!described->isFamiliar) {
    described->accesses = kernel.module ? accessesOf(state.api, kernel, smOf(*context.device))
                                        : ptx::unknownAccesses();
    if (const std::optional<ptx::Doubt> doubt = doubtAbout(described->accesses);
        doubt && !described->whyOnce)
      described->whyOnce = reasonFor(*doubt);
  }
  if (!kernel.unchanged) kernel.unchanged = described;
  return kernel.unchanged;
}

std::optional<KernelCommand> commandFor(Interceptor& state, ContextEntry& context,
                                        KernelInContext& kernel, const LaunchCall& call) {
  const std::shared_ptr<UnchangedKernel>& described = unchangedKernelOf(state, context, kernel);
  std::optional<Parameters> parameters =
      Parameters::of(described->layout, call.parameters, call.extra);
  if (!parameters) return std::nullopt;
  const auto number = [](size_t value) { return static_cast<unsigned>(value); };
  return KernelCommand{
      .kernel = described,
      .function = call.kernel,
      .shape = {number(call.blocks[0]), number(call.blocks[1]), number(call.blocks[2]),
                number(call.threads[0]), number(call.threads[1]), number(call.threads[2]),
                number(call.sharedBytes)},
      .attributes = {call.attributes.begin(), call.attributes.end()},
      .parameters = std::move(*parameters)};
}

}  // namespace twofold::cuda
