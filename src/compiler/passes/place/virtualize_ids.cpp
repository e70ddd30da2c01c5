#include "compiler/passes/place/virtualize_ids.h"

#include "compiler/ir/primitives.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

Value* inSameDimension(Builder& builder, Primitive primitive, const CallInst& call) {
  return builder.CreateZExt(emit(builder, primitive, {call.getArgOperand(0)}), call.getType());
}

}  // namespace

void virtualizeIds(Function& kernel) {
  replaceCalls(kernel, Primitive::GlobalId, [](Builder& builder, CallInst& call) {
    Value* group = inSameDimension(builder, Primitive::GroupId, call);
    Value* first = builder.CreateMul(group, inSameDimension(builder, Primitive::LocalSize, call));
    first = builder.CreateAdd(first, inSameDimension(builder, Primitive::GlobalOffset, call));
    Value* id = builder.CreateAdd(first, inSameDimension(builder, Primitive::LocalId, call));
    id->takeName(&call);
    return id;
  });
  replaceCalls(kernel, Primitive::GlobalSize, [](Builder& builder, CallInst& call) {
    Value* groups = inSameDimension(builder, Primitive::GroupCount, call);
    return builder.CreateMul(groups, inSameDimension(builder, Primitive::LocalSize, call), "size");
  });
  replaceCalls(kernel, Primitive::GroupId, [](Builder& builder, CallInst& call) {
    return inSameDimension(builder, Primitive::OriginalGroupId, call);
  });
  replaceCalls(kernel, Primitive::GroupCount, [](Builder& builder, CallInst& call) {
    return inSameDimension(builder, Primitive::OriginalGroupCount, call);
  });
}

}  // namespace twofold::compiler
