#include "compiler/passes/place/bind_parameters.h"

#include <map>

#include <llvm/IR/InstIterator.h>

#include "compiler/ir/builder.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

std::string nameOf(const ExtraParameter& parameter, const KernelManifest& manifest) {
  const auto argument = [&] { return manifest.arguments.at(parameter.index).name; };
  const auto axis = [&] { return std::string(1, static_cast<char>('x' + parameter.index)); };
  switch (parameter.kind) {
    case Parameter::Control: return "control";
    case Parameter::Records: return "records";
    case Parameter::FirstRecord: return "first_record";
    case Parameter::Watches: return "watches";
    case Parameter::Slot: return "slot";
    case Parameter::Epoch: return "epoch";
    case Parameter::Replica: return "replica";
    case Parameter::GroupCount: return "groups_" + axis();
    case Parameter::GroupTotal: return "groups";
    case Parameter::ChunkSize: return "chunk_size";
    case Parameter::ChunkShift: return "chunk_shift";
    case Parameter::ChunkCount: return "chunks";
    case Parameter::ChunkStagger: return "chunk_stagger";
    case Parameter::GroupStagger: return "stagger_" + axis();
    case Parameter::Twin: return argument() + "_twin";
    case Parameter::ShadowStores: return argument() + "_shadow_stores";
    case Parameter::LocalBytes: return argument() + "_bytes";
    case Parameter::FaultReplica: return "fault_replica";
    case Parameter::FaultUnit: return "fault_unit";
    case Parameter::FaultGroup: return "fault_group";
    case Parameter::FaultBit: return "fault_bit";
    case Parameter::FaultRepeats: return "fault_repeats";
    case Parameter::WatchArgument: return "watch_argument";
    case Parameter::WatchOffset: return "watch_offset";
    case Parameter::HeapBase: return "heap_base";
    case Parameter::HeapBytes: return "heap_bytes";
    case Parameter::Mail: return "mail";
    case Parameter::FirstMailbox: return "first_mailbox";
    case Parameter::Mailboxes: return "mailboxes";
    case Parameter::Patience: return "patience";
    case Parameter::FirstGroup: return "first_" + axis();
    case Parameter::Trace: return "trace";
    case Parameter::TraceShift: return "trace_shift";
    case Parameter::TraceBase: return argument() + "_base";
    case Parameter::OffsetInRegion: return argument() + "_offset";
    case Parameter::RegionBytes: return argument() + "_region_bytes";
    case Parameter::Log: return "log";
    case Parameter::LogPages: return "log_pages";
    case Parameter::Lead: return "lead";
    case Parameter::InjectionBlock: return "injection";
    case Parameter::InjectionTable: return "injection_table";
    case Parameter::InjectionMode: return "injection_mode";
    case Parameter::InjectionStrands: return "injection_strands";
    case Parameter::RangeBase: return "base" + std::to_string(parameter.index);
    case Parameter::RangeBytes: return "bytes" + std::to_string(parameter.index);
  }
  llvm_unreachable("every parameter has a name");
}

}  // namespace

Function& bindParameters(Function& kernel, KernelManifest& manifest) {
  std::map<ExtraParameter, SmallVector<Instruction*>> placeholders;
  for (Instruction& instruction : instructions(kernel)) {
    if (const auto parameter = parameterOf(instruction)) {
      placeholders[*parameter].push_back(&instruction);
    }
  }
  SmallVector<Type*> types;
  for (const auto& [parameter, uses] : placeholders) types.push_back(uses.front()->getType());

  Function& bound = appendParameters(kernel, types);
  Argument* next = bound.arg_end() - types.size();
  for (const auto& [parameter, uses] : placeholders) {
    manifest.extraParameters.push_back(parameter);
    next->setName(nameOf(parameter, manifest) + ".");
    const bool ownMemory = parameter.kind == Parameter::Twin
                               ? bound.getArg(parameter.index)->hasNoAliasAttr()
                               : next->getType()->isPointerTy();
    if (ownMemory) next->addAttr(Attribute::NoAlias);
    for (Instruction* use : uses) {
      use->replaceAllUsesWith(next);
      use->eraseFromParent();
    }
    ++next;
  }
  return bound;
}

}  // namespace twofold::compiler
