#include "compiler/analysis/ptx_facts.h"

#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/InstIterator.h>

#include "compiler/analysis/buffer_uses.h"
#include "compiler/ir/ptx_instruction.h"
#include "compiler/refusal.h"
#include "support/text.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

bool seesOtherBlocks(const Instruction& read) {
  return any_of(std::array{"volatile", "relaxed", "acquire", "cv", "mmio"},
                [&](const char* modifier) { return hasPtxModifier(read, modifier); });
}

std::string nameOf(const AddressSource& source, const ptx::Function& kernel) {
  if (!source.symbol.empty()) return demangle(source.symbol);
  if (kernel.parameters[source.parameter].bytes() == 8)
    return formatted("parameter {}", source.parameter);
  return formatted("parameter {} at byte {}", source.parameter, source.offset);
}

class Analysis {
 public:
  Analysis(Function& kernel, const ptx::Function& source, const AddressOrigins& origins,
           Logging logging)
      : kernel_(&kernel),
        source_(&source),
        origins_(&origins),
        logging_(logging),
        waits_(kernel),
        facts_{describePtxKernel(source)} {}

  PtxFacts run() {
    for (Instruction& instruction : instructions(*kernel_)) {
      try {
        visit(instruction);
      } catch (Refusal& refusal) {
        refusal.location = sourcePlaceOf(instruction).describe();
        throw;
      }
    }
    chooseRoots();
    try {
      describeUses();
      if (logs()) selectLogged();
    } catch (Refusal& refusal) {
      refusal.location = facts_.manifest.location;
      throw;
    }
    return facts_;
  }

 private:
  bool logs() const { return logging_ != Logging::None; }

  void visitTiming(Instruction& instruction) {
    const StringRef source = ptxTextOf(instruction).rsplit(' ').second;
    if (isClock(source) && !logs()) {
      refuseAsUnrepeatable(
          formatted("it reads a clock, which differs between replicas ({})", source.str()));
    }
    if (logs() && (isClock(source) || ptxOpcodeOf(instruction) == "activemask"))
      facts_.timings.push_back(&instruction);
  }

  void visit(Instruction& instruction) {
    visitTiming(instruction);
    if (isOutput(instruction)) {
      facts_.outputs.push_back(&instruction);
      facts_.manifest.prints |= ptxTextOf(instruction).contains("vprintf");
    }
    if (usesTextureOrSurface(ptxOpcodeOf(instruction))) visitImageAccess(instruction);
    const auto access = memoryAccessOf(instruction);
    if (!access) return;
    const ptx::Space space = ptxSpaceOf(instruction);
    const bool mayBeGlobal = space == ptx::Space::Global || space == ptx::Space::Generic;
    const AddressOrigin origin =
        mayBeGlobal ? origins_->pointee(access->pointer(), space) : AddressOrigin{};
    if (space == ptx::Space::Local || origin.local) facts_.privateAccesses.push_back(&instruction);
    const bool mayBeShared = space == ptx::Space::Shared || origin.shared;
    if (access->atomic() && !logs())
      checkAtomic(*access, ptxMnemonicOf(instruction).str(), mayBeShared ? "shared" : nullptr);
    const bool writes = access->kind != AccessKind::Read;
    if (origin.sources.none() && !origin.unknown) {
      if (writes && origin.table) throw Refusal("it writes to a constant table");
      if (mayBeShared) groupAccesses_.push_back(*access);
      return;
    }
    hasAtomicsAnywhere_ |= mayBeShared && access->atomic() && showsOrder(*access, true);
    // A hint needs no translation to be harmless.
    if (access->bytes == 0 && origin.unknown) return;
    if (!access->pointer()->getType()->isIntegerTy(64)) {
      throw Refusal("it reaches global or constant memory through a 32-bit address");
    }
    facts_.manifest.mayWait |= mayWait(*access);
    if (facts_.manifest.mayWait && !logs()) {
      refuseAsUnrepeatable(
          formatted("it loops on {}, so it may wait for another block or for the host",
                    ptxMnemonicOf(instruction).str()));
    }
    if (writes && facts_.manifest.location.empty())
      facts_.manifest.location = sourcePlaceOf(instruction).describe();
    facts_.accesses.push_back({*access, origin});
  }

  // The runtime must see the handle, to know whether the launch also writes the memory behind it.
  void visitImageAccess(Instruction& instruction) {
    auto* call = cast<CallInst>(&instruction);
    const AddressOrigin handle = origins_->of(call->arg_empty() ? call : call->getArgOperand(0));
    if (handle.unknown || handle.sources.none() ||
        any_of(handle.sources.set_bits(),
               [&](unsigned source) { return !origins_->sources()[source].symbol.empty(); }))
      throw Refusal("it takes a texture or surface from memory; pass it as a parameter");
    const StringRef opcode = ptxOpcodeOf(instruction);
    for (const unsigned source : handle.sources.set_bits()) {
      ArgumentInfo& use = images_[source];
      use.written |= opcode == "sust";
      use.read |= opcode != "sust" && !opcode.ends_with("q");
      if (use.read && use.written)
        throw Refusal("it reads and writes one surface, which has no mirror");
    }
    // The handle is the same in both replicas, so it counts as a part of the place.
    if (opcode == "sust") {
      const size_t places = ptxTextOf(instruction).split(']').first.count('$');
      facts_.imageWrites.push_back({call, 0, 0, static_cast<unsigned>(places)});
    }
  }

  bool mayWait(const MemoryAccess& access) const {
    if (access.kind == AccessKind::Write) return false;
    // Older code polls by going past the first cache.
    const bool polls = hasPtxModifier(*access.instruction, "cg") &&
                       ptxOpcodeOf(*access.instruction) == "ld" && waits_.repeats(access);
    return waits_.mayWaitAt(access, polls || seesOtherBlocks(*access.instruction));
  }

  void selectLogged() {
    const KernelManifest& manifest = facts_.manifest;
    const auto isWritten = [&](unsigned source) {
      const auto argument = facts_.argumentOf.find(source);
      return argument != facts_.argumentOf.end() && manifest.arguments[argument->second].written;
    };
    for (GlobalAccess& each : facts_.accesses) {
      const Instruction& instruction = *each.access.instruction;
      const bool varies = logging_ == Logging::AllLoads || manifest.writesThroughPointers ||
                          each.origin.unknown || each.origin.shared ||
                          seesOtherBlocks(instruction) || mayWait(each.access) ||
                          any_of(each.origin.sources.set_bits(), isWritten);
      if (varies && each.access.bytes != 0 && ptxOpcodeOf(instruction) == "cp")
        throw Refusal("it copies past the registers from memory that may change while it runs");
      each.isLogged = varies && !instruction.use_empty();
      // A load whose result is unused still needs its address to be right.
      each.isLogged |= varies && each.access.kind == AccessKind::Read && each.access.bytes != 0;
    }
    facts_.groupAccesses = accessesToVaryingVariables(groupAccesses_, hasAtomicsAnywhere_);
  }

  // Every variable is a root, because the transformed module has no other way to name it.
  void chooseRoots() {
    SmallBitVector reached(static_cast<unsigned>(origins_->sources().size()));
    for (const GlobalAccess& each : facts_.accesses) {
      if (!each.origin.unknown) reached |= each.origin.sources;
    }
    std::vector<ArgumentInfo>& arguments = facts_.manifest.arguments;
    for (const auto [index, source] : enumerate(origins_->sources())) {
      const auto number = static_cast<unsigned>(index);
      const bool isImage = images_.contains(number);
      if (!reached[number] && source.symbol.empty() && !isImage) continue;
      if (reached[number] && isImage) throw Refusal("it uses a texture's handle as an address");
      facts_.argumentOf[number] = static_cast<unsigned>(arguments.size());
      ArgumentInfo& root = arguments.emplace_back(isImage ? images_[number] : ArgumentInfo());
      root.name = nameOf(source, *source_);
      root.kind = isImage ? ArgumentKind::Image : ArgumentKind::Buffer;
      root.source = source;
      root.droppable = root.written;
    }
  }

  void describeUses() {
    KernelManifest& manifest = facts_.manifest;
    // All that followed pointers reach counts as one more buffer, for the length of this function.
    const auto followed = static_cast<unsigned>(manifest.arguments.size());
    manifest.arguments.push_back({.name = "memory behind pointers that it loads"});
    BufferUses uses(manifest.arguments);
    for (const auto& [access, origin, isLogged] : facts_.accesses) {
      if (access.bytes == 0) continue;
      SmallVector<unsigned, 2> reached;
      for (const unsigned source : origin.sources.set_bits()) {
        if (facts_.argumentOf.contains(source)) reached.push_back(facts_.argumentOf.at(source));
      }
      if (origin.unknown) reached.push_back(followed);
      for (const unsigned argument : reached) {
        if (access.kind == AccessKind::Read) {
          uses.noteRead(argument, access, seesOtherBlocks(*access.instruction));
        } else {
          uses.noteWrite(argument, access, reached.size() > 1);
        }
      }
    }
    if (!logs()) uses.refuseVaryingReads();
    uses.conclude(*kernel_);
    for (unsigned argument = 0; argument < followed; ++argument)
      manifest.racesOnData |= uses.racesOn(argument);
    const ArgumentInfo behindPointers = manifest.arguments.back();
    manifest.arguments.pop_back();
    manifest.followsPointers = behindPointers.read || behindPointers.written;
    manifest.writesThroughPointers = behindPointers.written;
    manifest.orderDependentThroughPointers = behindPointers.orderDependent;
    if (!manifest.followsPointers) return;
    if (manifest.writesThroughPointers && !images_.empty())
      throw Refusal("it writes through pointers in memory, which may lead behind its textures");
    for (ArgumentInfo& argument : manifest.arguments) {
      argument.droppable = false;
      if (argument.written && !argument.source.symbol.empty() && !logs()) {
        throw Refusal(
            formatted("it writes the variable {}, which a pointer that it loads could also reach; "
                      "keep that data in allocated memory",
                      argument.name));
      }
    }
  }

  Function* kernel_;
  const ptx::Function* source_;
  const AddressOrigins* origins_;
  Logging logging_;
  Waits waits_;
  std::vector<MemoryAccess> groupAccesses_;
  /// A generic atomic that shows the order of threads may update shared memory.
  bool hasAtomicsAnywhere_ = false;
  /// By source, what the kernel does through the handle.
  std::map<unsigned, ArgumentInfo> images_;
  PtxFacts facts_;
};

}  // namespace

KernelManifest describePtxKernel(const ptx::Function& source) {
  KernelManifest manifest{.name = source.name, .observesGroups = true};
  for (const auto [index, parameter] : enumerate(source.parameters)) {
    manifest.arguments.push_back({.name = formatted("parameter {}", index),
                                  .bytes = static_cast<uint32_t>(parameter.bytes())});
  }
  if (const auto required = source.directives.find("reqntid");
      required != source.directives.end()) {
    manifest.requiredGroupSize.fill(1);
    for (const auto [extent, value] : zip(manifest.requiredGroupSize, required->second))
      extent = value;
  }
  return manifest;
}

PtxFacts analysePtxKernel(Function& kernel, const ptx::Function& source,
                          const AddressOrigins& origins, Logging logging) {
  return Analysis(kernel, source, origins, logging).run();
}

}  // namespace twofold::compiler
