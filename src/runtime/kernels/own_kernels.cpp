#include "runtime/kernels/own_kernels.h"

#include <algorithm>

#include "runtime/kernels/argument_list.h"
#include "runtime/kernels/compiler_client.h"

namespace twofold {

CompileResult OwnKernels::compile() const {
  const DeviceInfo& info = device_->info();
  return store_->compile({{.language = info.language, .text = source_},
                          info.target,
                          {.instrument = Instrument::None, .bare = true}});
}

void OwnKernels::freeze() const {
  if (device_->info().hasUnitIds()) compile();
}

// A campaign keeps the forms that it can inject faults into.
std::optional<std::string> OwnKernels::avoidQuarantine() try {
  if (std::exchange(wasTried_, true) || store_->injection() != Injection::None) return std::nullopt;
  CompileResult result = compile();
  for (const KernelManifest& kernel : result.kernels) result.error += kernel.refusal;
  if (!result.error.empty()) return firstError(result.error);
  const std::unique_ptr<DeviceProgram> program =
      store_->build(*device_, result.code, result.buildOptions);
  std::map<std::string, BuiltVariant> built;
  for (const KernelManifest& kernel : result.kernels)
    built[kernel.name] = {kernel, program->kernel(kernel.name)};
  kernels_ = std::move(built);
  return std::nullopt;
} catch (const Error& error) {
  return firstError(error.what());
}

bool OwnKernels::launch(Queue& queue, const std::string& name, DeviceArguments& arguments,
                        const Grid& grid, const std::shared_ptr<Memory>& control) const {
  constexpr size_t kGroupsPerUnit = 8;
  if (kernels_.empty() || !control) return false;
  const BuiltVariant& kernel = kernels_.at(name);
  const Extent size = grid.local.value_or(Extent{1, 1, 1});
  const Extent groups{grid.global[0] / size[0], grid.global[1] / size[1], grid.global[2] / size[2]};
  for (const auto& [kind, index] : kernel.manifest.extraParameters) {
    if (kind == Parameter::Control) {
      append(arguments, control);
    } else {
      append(arguments, static_cast<uint32_t>(kind == Parameter::GroupTotal ? volume(groups)
                                                                            : groups.at(index)));
    }
  }
  // On every unit, so that some are sure to land on good ones.
  const size_t units = device_->info().units;
  const size_t launched = std::clamp(volume(groups), units, kGroupsPerUnit * units);
  queue.launch(*kernel.code, arguments,
               {.global = {launched * size[0], size[1], size[2]}, .local = size});
  return true;
}

}  // namespace twofold
