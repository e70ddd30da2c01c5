#include <llvm/ADT/SetVector.h>
#include <llvm/IR/InstIterator.h>

#include "compiler/frontend/opencl_builtin.h"
#include "compiler/injection/accesses.h"
#include "compiler/ir/ptx_instruction.h"
#include "compiler/refusal.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

unsigned numberOf(ptx::Space space) {
  switch (space) {
    case ptx::Space::Global: return kGlobalSpace;
    case ptx::Space::Shared: return kLocalSpace;
    case ptx::Space::Local: return kPrivateSpace;
    case ptx::Space::Constant: return kConstantSpace;
    case ptx::Space::Parameter: return kParameterSpace;
    default: return kGenericSpace;
  }
}

SmallVector<const Value*, 2> likelyOrigins(const Value* address) {
  constexpr size_t kMostSteps = 64;
  SmallVector<const Value*, 2> origins;
  SetVector<const Value*> sources;
  sources.insert(address);
  for (size_t index = 0; index < std::min(sources.size(), kMostSteps); ++index) {
    const Value* value = sources[index];
    const auto* user = dyn_cast<User>(value);
    const auto* instruction = dyn_cast<Instruction>(value);
    if (isa<Argument, GlobalVariable, AllocaInst>(value)) {
      origins.push_back(value);
    } else if (const auto* element = dyn_cast<GEPOperator>(value)) {
      sources.insert(element->getPointerOperand());
    } else if (user && !(instruction && instruction->mayReadFromMemory())) {
      sources.insert_range(user->operand_values());
    }
  }
  return origins;
}

// vload and vstore need only the alignment of an element, unless their names say otherwise.
std::optional<AnyAccess> builtinAccess(CallInst& call, const OpenClBuiltin& builtin) {
  const auto pointer = find_if(builtin.parameters, [](const auto& each) { return each.pointer; });
  if (pointer == builtin.parameters.end()) return std::nullopt;
  const auto operand = static_cast<unsigned>(pointer - builtin.parameters.begin());
  if (!call.getArgOperand(operand)->getType()->isPointerTy()) return std::nullopt;
  Type* element = typeNamed(pointer->type, call.getContext());
  if (!element) throw Refusal("faults cannot be injected around its call to " + builtin.name);
  const uint64_t size = call.getDataLayout().getTypeAllocSize(element);
  AnyAccess access{
      memoryAccessOf(call).value_or(MemoryAccess{&call, AccessKind::Write, operand, 0, 0, size})};
  access.alignment = size;
  const bool loads = builtin.name.starts_with("vload");
  if (!loads && !builtin.name.starts_with("vstore")) return access;

  const auto* vector =
      dyn_cast<FixedVectorType>(loads ? call.getType() : call.getArgOperand(0)->getType());
  const unsigned lanes = vector ? vector->getNumElements() : 1;
  const bool aligned = builtin.name.starts_with("vloada") || builtin.name.starts_with("vstorea");
  const unsigned stride = aligned && lanes == 3 ? 4 : lanes;
  access.bytes = lanes * size;
  access.alignment = aligned ? stride * size : size;
  if (loads) {
    Builder builder(&call);
    Value* index = builder.CreateMul(call.getArgOperand(0), builder.getInt64(stride));
    call.setArgOperand(1, builder.CreateGEP(element, call.getArgOperand(1), index));
    call.setArgOperand(0, builder.getInt64(0));
  }
  return access;
}

std::optional<AnyAccess> accessOf(Instruction& instruction) {
  if (const auto* atomic = dyn_cast<AtomicRMWInst>(&instruction)) {
    const uint64_t bytes = instruction.getDataLayout().getTypeStoreSize(atomic->getType());
    return AnyAccess{{&instruction, AccessKind::AtomicAdd, 0, 1, 2, bytes}, 0, bytes};
  }
  if (auto* call = dyn_cast<CallInst>(&instruction); call && !isOutput(*call)) {
    if (const auto builtin = builtinOf(*call)) return builtinAccess(*call, *builtin);
  }
  const std::optional<MemoryAccess> access = memoryAccessOf(instruction);
  if (!access) return std::nullopt;
  if (isa<CallInst>(instruction))
    return AnyAccess{*access, numberOf(ptxSpaceOf(instruction)), access->bytes};
  return AnyAccess{*access, 0, getLoadStoreAlignment(&instruction).value()};
}

}  // namespace

bool isFixedAddress(const Value* address) {
  if (const auto* cast = dyn_cast<PtrToIntOperator>(address)) address = cast->getPointerOperand();
  while (const auto* element = dyn_cast<GEPOperator>(address)) {
    if (!element->hasAllConstantIndices()) return false;
    address = element->getPointerOperand();
  }
  if (const auto* argument = dyn_cast<Argument>(address)) {
    return argument->hasByValAttr() ||
           argument->getType() == PointerType::get(address->getContext(), kParameterSpace);
  }
  return isa<AllocaInst, GlobalVariable>(address);
}

std::vector<AnyAccess> findAccesses(Function& kernel) {
  std::vector<AnyAccess> accesses;
  for (Instruction& instruction : instructions(kernel)) {
    std::optional<AnyAccess> access = accessOf(instruction);
    if (!access) continue;
    if (const Type* type = access->pointer()->getType(); type->isPointerTy()) {
      access->space = type->getPointerAddressSpace();
      if (access->space == kGenericSpace)
        throw Refusal("faults cannot be injected around its generic pointers");
    }
    access->fixed = isFixedAddress(access->pointer());
    access->likely = likelyOrigins(access->pointer());
    accesses.push_back(*access);
  }
  return accesses;
}

}  // namespace twofold::compiler
