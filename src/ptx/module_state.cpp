#include "ptx/module_state.h"

#include <algorithm>
#include <array>
#include <functional>

#include "ptx/cubin.h"

namespace twofold::ptx {
namespace {

// The compiler's strings and tables, and the constants of CUDA's C++ libraries.
bool isKnownConstant(std::string_view name) {
  return std::ranges::any_of(
      std::array{"$", "__unnamed_", "4cuda3std", "_ZN3cub", "6thrust", "__cccl", "__cudart_"},
      [&](const char* part) { return name.find(part) != std::string_view::npos; });
}

bool callsOut(const std::function<bool(std::string_view)>& calls) {
  return calls("malloc") || calls("free") || calls("cudaLaunchDeviceV2") || calls("vprintf");
}

}  // namespace

KernelTraits ModuleState::traitsOf(const std::string& kernel) const {
  KernelTraits all;
  for (const std::string& name : {kernel, std::string()}) {
    if (const auto row = traits_.find(name); row != traits_.end()) all |= row->second;
  }
  return all;
}

void ModuleState::addTraits(std::string_view kernel, KernelTraits traits) {
  if (traits != KernelTraits{}) traits_[std::string(kernel)] |= traits;
}

ModuleState stateOfCubin(std::string_view cubin) {
  const Cubin file(cubin);
  ModuleState state;
  std::set<std::string_view> kernels;
  for (size_t index = 0; index < file.symbolCount(); ++index) {
    const Elf64_Sym symbol = file.symbol(index);
    if (symbol.st_size == 0 || symbol.st_shndx >= file.sectionCount()) continue;
    if (Cubin::isKernel(symbol)) kernels.insert(file.nameOf(symbol));
    const std::string_view place = file.nameOf(file.section(symbol.st_shndx));
    if (place.starts_with(".nv.global") && !isKnownConstant(file.nameOf(symbol)))
      state.variables.push_back({std::string(file.nameOf(symbol)), place == ".nv.global"});
  }
  for (size_t index = 0; index < file.sectionCount(); ++index) {
    const Elf64_Shdr section = file.section(index);
    const std::string_view name = file.nameOf(section);
    if (name.starts_with(Cubin::kCodePrefix)) {
      const std::string_view function = name.substr(Cubin::kCodePrefix.size());
      state.addTraits(kernels.contains(function) ? function : "",
                      traitsOfMachineCode(file.contentsOf(section), file.architecture()));
    }
    if (!name.starts_with(Cubin::kInfoPrefix)) continue;
    const std::vector<std::string_view> called = file.externalsOf(section);
    const auto calls = [&](std::string_view function) {
      return std::ranges::count(called, function) != 0;
    };
    if (callsOut(calls)) state.kernelsThatCallOut.emplace(name.substr(Cubin::kInfoPrefix.size()));
    // The module's other kernels use what it has allocated, whose addresses nobody can tell.
    state.anyKernelMayCallOut |= calls("malloc");
  }
  return state;
}

// Compilers put each declaration of a module on a line of its own, at its start.
ModuleState stateOfPtx(std::string_view ptx) {
  ModuleState state;
  std::set<std::string_view> called;
  std::string_view kernel;
  std::string_view fromFunction = ptx;
  const auto beginFunction = [&](std::string_view nextKernel) {
    state.addTraits(kernel, traitsOfPtx(fromFunction.substr(0, fromFunction.size() - ptx.size())));
    kernel = nextKernel;
    fromFunction = ptx;
  };
  while (!ptx.empty()) {
    std::string_view line = ptx.substr(0, ptx.find('\n'));
    ptx.remove_prefix(std::min(line.size() + 1, ptx.size()));
    if (line.starts_with(".extern .func")) {
      line = line.substr(0, line.find_last_not_of("(\r ") + 1);
      called.insert(line.substr(line.rfind(' ') + 1));
    }
    for (const std::string_view linkage : {".visible ", ".weak ", ".common "}) {
      if (line.starts_with(linkage)) line.remove_prefix(linkage.size());
    }
    if (constexpr std::string_view kEntry = ".entry "; line.starts_with(kEntry))
      beginFunction(line.substr(kEntry.size(), line.find('(') - kEntry.size()));
    if (line.starts_with(".func ")) beginFunction({});
    if (!line.starts_with(".global ")) continue;
    std::string_view name = line.substr(0, line.find_first_of("[=;"));
    name = name.substr(0, name.find_last_not_of(' ') + 1);
    name.remove_prefix(name.rfind(' ') + 1);
    if (!isKnownConstant(name))
      state.variables.push_back({std::string(name), line.find('=') == std::string_view::npos});
  }
  beginFunction({});
  state.anyKernelMayCallOut =
      callsOut([&](std::string_view function) { return called.contains(function); });
  return state;
}

}  // namespace twofold::ptx
