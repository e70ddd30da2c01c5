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
  for (const ptx::ModuleState::Variable& variable : held.variables) {
    const ByteRange addresses = whileUnlocked([&] {
      const CurrentContext current = device.enter();
      return addressesOf(state.api, module, variable.name);
    });
    // C++ gives each empty object a byte.
    const std::string name = readableName(variable.name);
    const bool mayBeEmpty = addresses.size == 1 && name.find("::") != std::string::npos;
    if (addresses.size == 0 || (addresses.size == 1 && kernel.isFamiliar)) continue;
    kernel.variables.push_back(addresses);
    const MemoryEntry* known = state.memory.holding(addresses.offset);
    // NVRTC declares the constants of templates without their values.
    const bool isOfTemplate = name.find('<') != std::string::npos;
    // Other programs also set their counters, which a kernel may leave as it found them.
    const bool isTable = kernel.isFamiliar && known && known->wasWritten;
    if (variable.startsAsZero && !isOfTemplate && !mayBeEmpty && !isTable) {
      kernel.whyOnce = sharedVariableReason();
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
