#include <algorithm>
#include <cstring>

#include "cuda/fake_driver/interpreter/code.h"
#include "ptx/parser.h"

namespace fake {
namespace {

constexpr uint64_t kFirstFunctionAddress = 0x1000;

ptx::Module parsed(const std::string& text) {
  try {
    ptx::Module module = ptx::parse(text, "module");
    require(module.version <= ptx::kNewestVersion, CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
    return module;
  } catch (const ptx::SyntaxError& error) {
    throw Failure{CUDA_ERROR_INVALID_PTX, error.what()};
  }
}

const ptx::Function* findKernel(const ptx::Module& module, const std::string& name) {
  const ptx::Function* function = module.findFunction(name);
  return function != nullptr && function->isKernel && function->defined ? function : nullptr;
}

}  // namespace

bool definesKernel(const std::string& text, const std::string& name) {
  return findKernel(parsed(text), name) != nullptr;
}

Program::Program(const std::string& text, AddressSpace& memory, CUcontext context, CUdevice device)
    : syntax_(parsed(text)), memory_(memory) {
  const auto allocate = [&](uint64_t bytes, bool managed) {
    const uint64_t address =
        memory.allocate(std::max<uint64_t>(bytes, 1),
                        managed ? MemoryKind::Managed : MemoryKind::Variable, context, device);
    std::memset(bytesAt(address), 0, bytes);
    return address;
  };
  const auto declare = [&](const std::vector<ptx::Variable>& variables) {
    for (const ptx::Variable& variable : variables) {
      if (variable.space == ptx::Space::Constant) {
        variables_[&variable] = place(variable, constants_.bytes).start;
      } else if (variable.space == ptx::Space::Global) {
        variables_[&variable] = allocate(variable.bytes(), variable.managed);
      }
    }
  };
  try {
    declare(syntax_.variables);
    for (const ptx::Function& function : syntax_.functions) {
      for (const ptx::Scope& scope : function.scopes) declare(scope.variables);
    }
    if (constants_.bytes != 0) constants_.start = allocate(constants_.bytes, false);
    for (const auto& [variable, address] : variables_) initialise(*variable);
  } catch (const Failure&) {
    freeVariables();
    throw;
  }
}

Program::~Program() { freeVariables(); }

void Program::freeVariables() {
  for (const auto& [variable, address] : variables_) {
    if (variable->space == ptx::Space::Global) memory_.remove(address);
  }
  memory_.remove(constants_.start);
}

void Program::initialise(const ptx::Variable& variable) const {
  const auto baseOf = [&](const ptx::Variable* named) {
    return named != nullptr && named->space == ptx::Space::Constant ? constants_.start : 0;
  };
  char* bytes = bytesAt(baseOf(&variable) + addressOf(variable));
  std::ranges::copy(variable.initialBytes, bytes);
  for (const ptx::Relocation& relocation : variable.relocations) {
    const std::optional<uint64_t> target = addressOf(relocation.symbol);
    if (!target) throw Failure{CUDA_ERROR_INVALID_PTX, relocation.symbol + " is not declared"};
    const uint64_t base = relocation.generic ? baseOf(syntax_.findVariable(relocation.symbol)) : 0;
    const uint64_t value = (base + *target + relocation.addend) >> (8 * relocation.firstByte);
    std::memcpy(bytes + relocation.offset, &value, relocation.bytes);
  }
}

const Kernel& Program::kernel(const std::string& name) {
  if (!kernels_.contains(name)) {
    const ptx::Function* function = findKernel(syntax_, name);
    require(function != nullptr, CUDA_ERROR_NOT_FOUND);
    kernels_.emplace(name, decodeKernel(*this, *function));
  }
  return kernels_.at(name);
}

Extent Program::variable(const std::string& name) const {
  auto found = variables_.find(syntax_.findVariable(name));
  // As ptxas lists a variable of a function.
  if (found == variables_.end()) {
    found = std::ranges::find(variables_, name, [](const auto& row) {
      return "$__" + row.first->name + "__" + std::to_string(row.first->position.line);
    });
  }
  require(found != variables_.end(), CUDA_ERROR_NOT_FOUND);
  const auto& [variable, address] = *found;
  return {address + (variable->space == ptx::Space::Constant ? constants_.start : 0),
          variable->bytes()};
}

uint64_t Program::addressOf(const ptx::Variable& variable) const {
  return variables_.at(&variable);
}

std::optional<uint64_t> Program::addressOf(const std::string& name) const {
  if (const ptx::Function* function = syntax_.findFunction(name)) {
    return kFirstFunctionAddress + (function - syntax_.functions.data());
  }
  const auto found = variables_.find(syntax_.findVariable(name));
  return found != variables_.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace fake
