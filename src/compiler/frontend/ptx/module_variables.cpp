#include "compiler/frontend/ptx/module_variables.h"

#include <memory>

#include "compiler/ir/ptx_instruction.h"
#include "compiler/refusal.h"
#include "support/text.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

constexpr uint64_t kWidestStore = 16;

// The host has no name for these, so nothing can write them.
bool isCompilersTable(const ptx::Variable& variable) {
  const StringRef name = variable.name;
  return variable.initialised && variable.relocations.empty() &&
         any_of(std::array{"$str", "_$_str", "__cudart_", "__const", "__unnamed", "__func__",
                           "__PRETTY_FUNCTION__", "__FUNCTION__", "switch_$_table"},
                [&](StringRef prefix) { return name.starts_with(prefix); });
}

}  // namespace

Type* zeroableType(LLVMContext& context, uint64_t bytes) {
  Type* word = Type::getInt32Ty(context);
  if (bytes % kWidestStore != 0 && bytes < 16 * kWidestStore) {
    return ArrayType::get(word, divideCeil(bytes, 4));
  }
  return ArrayType::get(FixedVectorType::get(word, 4), divideCeil(bytes, kWidestStore));
}

GlobalVariable* ModuleVariables::create(Type* type, unsigned space, const std::string& name) {
  auto variable = std::make_unique<GlobalVariable>(
      type, false, GlobalValue::ExternalLinkage, nullptr, name, GlobalValue::NotThreadLocal, space);
  GlobalVariable* inserted = variable.get();
  module_->insertGlobalVariable(variable.release());
  return inserted;
}

GlobalVariable* ModuleVariables::createShared(const ptx::Variable& variable) {
  const bool isDynamic = variable.bytes() == 0;
  GlobalVariable* shared = isDynamic ? dynamic_ : nullptr;
  if (!shared) {
    shared =
        create(zeroableType(module_->getContext(), variable.bytes()), kLocalSpace, variable.name);
    shared->setAlignment(module_->getDataLayout().getABITypeAlign(shared->getValueType()));
  }
  shared->setAlignment(std::max(shared->getAlign().valueOrOne(), Align(variable.alignment)));
  if (isDynamic) dynamic_ = shared;
  return shared;
}

GlobalVariable* ModuleVariables::get(const ptx::Variable& variable) {
  GlobalVariable*& known = known_[&variable];
  if (known) return known;
  if (variable.type.kind == ptx::Type::Kind::Opaque) {
    throw Refusal(formatted("it uses the texture or surface {}; use a pointer", variable.name));
  }
  if (variable.space == ptx::Space::Shared) return known = createShared(variable);
  const bool staysConstant = copiesAll_ && variable.space == ptx::Space::Constant;
  // The prefix keeps the name from those of shared variables, which LLVM may change.
  known = create(ArrayType::get(Type::getInt8Ty(module_->getContext()), variable.bytes()),
                 staysConstant ? kConstantSpace : kGlobalSpace,
                 kModuleVariablePrefix.str() + variable.name);
  known->setConstant(copiesAll_ || isCompilersTable(variable));
  return known;
}

void ModuleVariables::alignDynamicMemory(Align alignment) {
  if (dynamic_) dynamic_->setAlignment(std::max(dynamic_->getAlign().valueOrOne(), alignment));
}

}  // namespace twofold::compiler
