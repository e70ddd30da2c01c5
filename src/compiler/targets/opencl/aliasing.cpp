#include "compiler/targets/opencl/aliasing.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/AliasAnalysis.h>
#include <llvm/Analysis/ValueTracking.h>

#include "compiler/ir/primitives.h"
#include "compiler/targets/opencl/c_types.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

bool sourceUsedThisType(const Instruction& access) {
  const MDNode* tag = access.getMetadata(LLVMContext::MD_tbaa);
  if (!tag) return false;
  const auto* name = dyn_cast<MDString>(cast<MDNode>(tag->getOperand(1))->getOperand(0));
  return name && name->getString() == cType(getLoadStoreType(&access));
}

Type* soleType(const Value* object) {
  Type* sole = nullptr;
  SetVector<const Value*> pointers;
  pointers.insert(object);
  for (size_t index = 0; index < pointers.size(); ++index) {
    for (const User* user : pointers[index]->users()) {
      Type* type = nullptr;
      if (isa<GEPOperator, PHINode, SelectInst>(user)) {
        pointers.insert(user);
        continue;
      }
      if (isa<LoadInst, StoreInst>(user)) type = getLoadStoreType(user);
      if (isa<AtomicRMWInst>(user)) type = user->getType();
      if (primitiveOf(*user) == Primitive::AddAcrossGroup) type = user->getOperand(1)->getType();
      // A stored pointer, like any other use, lets accesses escape this search.
      if (!type || type->isPointerTy() || (sole && sole != type)) return nullptr;
      sole = type;
    }
  }
  return sole;
}

}  // namespace

bool Aliasing::needsMayAlias(const Instruction& loadOrStore) {
  Type* type = getLoadStoreType(&loadOrStore);
  if (type->isVectorTy() || type->isIntegerTy(8)) return false;  // These alias everything.
  if (type->isPointerTy()) return true;
  if (sourceUsedThisType(loadOrStore)) return false;
  const Value* object = getUnderlyingObject(getLoadStorePointerOperand(&loadOrStore));
  if (!isIdentifiedObject(object)) return true;
  const auto [entry, added] = soleTypes_.try_emplace(object);
  if (added) entry->second = soleType(object);
  return entry->second != type;
}

}  // namespace twofold::compiler
