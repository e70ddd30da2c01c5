#include "compiler/frontend/ptx/desugar.h"

#include <algorithm>
#include <span>

#include "support/text.h"

namespace twofold::compiler {
namespace {

using Kind = ptx::Operand::Kind;

bool isVectorRegister(const ptx::Variable& variable) {
  return variable.space == ptx::Space::Register && variable.lanes > 1 && !variable.isArray;
}

bool belongsToModule(const ptx::Variable& variable) {
  return variable.space == ptx::Space::Global || variable.space == ptx::Space::Constant;
}

bool needsDesugaring(const ptx::Function& function) {
  const auto isRare = [](const ptx::Variable& each) {
    return isVectorRegister(each) || belongsToModule(each);
  };
  return std::ranges::any_of(function.parameters, isRare) ||
         std::ranges::any_of(function.results, isRare) ||
         std::ranges::any_of(function.scopes, [&](const ptx::Scope& scope) {
           return std::ranges::any_of(scope.variables, isRare);
         });
}

// A prefix, so that it also serves a range of registers. No name in PTX has a dot.
std::string laneName(std::string_view name, size_t lane) { return formatted("{}.{}", lane, name); }

class Desugarer {
 public:
  Desugarer(ptx::Module& module, ptx::Function& function)
      : module_(&module), function_(&function) {}

  void run() {
    for (size_t scope = 0; scope < function_->scopes.size(); ++scope) {
      for (const ptx::Variable& variable : function_->scopes[scope].variables) {
        if (belongsToModule(variable)) moveToModule(variable, scope);
      }
    }
    for (ptx::Instruction& instruction : function_->instructions) {
      for (ptx::Operand& operand : instruction.operands) rewrite(operand, instruction.scope);
    }
    splitVectors(function_->parameters);
    splitVectors(function_->results);
    for (ptx::Scope& scope : function_->scopes) {
      std::erase_if(scope.variables, belongsToModule);
      splitVectors(scope.variables);
    }
  }

 private:
  // Nothing can change such a constant, so it counts as one of the compiler's tables. Any other
  // gets the name under which the assembler lists it. NVIDIA does not document that name: where the
  // driver does not find it, the launch is listed as unprotected.
  void moveToModule(const ptx::Variable& variable, size_t scope) {
    ptx::Variable& moved = module_->variables.emplace_back(variable);
    if (variable.space == ptx::Space::Constant) {
      moved.name = formatted("__const${}${}", variable.name, module_->variables.size());
      moved.initialised = true;
    } else {
      moved.name = formatted("$__{}__{}{}", variable.name, variable.position.line,
                             scope == 0 ? "" : formatted("${}", scope));
    }
    movedNames_[&variable] = moved.name;
  }

  void rewrite(ptx::Operand& operand, uint32_t scope) const {
    std::vector<ptx::Operand> elements;
    for (ptx::Operand& element : operand.elements) {
      rewrite(element, scope);
      const bool spreads = operand.kind == Kind::List && element.kind == Kind::Vector;
      std::ranges::copy(spreads ? std::span(element.elements) : std::span(&element, 1),
                        std::back_inserter(elements));
    }
    operand.elements = std::move(elements);
    const auto binding =
        operand.kind == Kind::Name ? function_->findVariable(operand.name, scope) : std::nullopt;
    if (!binding) return;
    if (belongsToModule(*binding->variable)) operand.name = movedNames_.at(binding->variable);
    if (isVectorRegister(*binding->variable)) nameLanes(operand, binding->variable->lanes);
  }

  static void nameLanes(ptx::Operand& operand, uint32_t lanes) {
    constexpr std::string_view kComponents = "xyzwrgba";
    if (operand.component.size() == 1 && kComponents.find(operand.component) < kComponents.size()) {
      operand.name = laneName(operand.name, kComponents.find(operand.component) % 4);
      operand.component.clear();
    } else if (operand.component.empty()) {
      ptx::Operand vector{.kind = Kind::Vector};
      for (uint32_t lane = 0; lane < lanes; ++lane)
        vector.elements.push_back({.kind = Kind::Name, .name = laneName(operand.name, lane)});
      operand = std::move(vector);
    }
  }

  static void splitVectors(std::vector<ptx::Variable>& variables) {
    for (const ptx::Variable& variable : std::exchange(variables, {})) {
      if (!isVectorRegister(variable)) variables.push_back(variable);
      for (uint32_t lane = 0; isVectorRegister(variable) && lane < variable.lanes; ++lane) {
        ptx::Variable& scalar = variables.emplace_back(variable);
        scalar.name = laneName(variable.name, lane);
        scalar.lanes = 1;
      }
    }
  }

  ptx::Module* module_;
  ptx::Function* function_;
  std::map<const ptx::Variable*, std::string> movedNames_;
};

}  // namespace

void desugar(ptx::Module& module) {
  for (ptx::Function& function : module.functions) {
    if (needsDesugaring(function)) Desugarer(module, function).run();
  }
}

}  // namespace twofold::compiler
