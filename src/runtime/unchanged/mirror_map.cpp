#include "runtime/unchanged/mirror_map.h"

#include <algorithm>

#include "runtime/unchanged/conditional_graph.h"
#include "runtime/unchanged/unchanged_kernel.h"
#include "support/text.h"

namespace twofold::cuda {
namespace {

using Sharing = MemoryEntry::Sharing;

constexpr const char* kNoRoom =
    "its memory has no mirror; keep the program under half of the device's memory, with "
    "torch.cuda.set_per_process_memory_fraction(0.45) or XLA_PYTHON_CLIENT_MEM_FRACTION=0.45";

}  // namespace

size_t bytesIn(std::span<const ByteRange> ranges) {
  size_t bytes = 0;
  for (const ByteRange& range : ranges) bytes += range.size;
  return bytes;
}

MirrorMap::MirrorMap(CudaDevice& device, AddressSpace& memory, const Mirrors& mirrors,
                     Comparer& comparer, const Halves& halves, const Recorder& recorder,
                     const std::multiset<uint64_t>& textures)
    : device_(&device),
      memory_(&memory),
      mirrors_(&mirrors),
      comparer_(&comparer),
      halves_(&halves),
      recorder_(&recorder),
      textures_(&textures),
      heap_(memory.heapRange()),
      readsPageableMemory_(device.attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS) != 0) {
  noteChange();
}

// No two maps share a version, so that what was built for an earlier one is never taken as valid.
void MirrorMap::noteChange() {
  static std::atomic<uint64_t> last = 0;
  version_ = ++last;
}

// The driver needs room too, for code, graphs and stacks, and cannot ask for a mirror's.
bool MirrorMap::hasRoomFor(size_t bytes) const {
  constexpr size_t kMostKeptFree = size_t{1} << 30;
  constexpr size_t kSmall = size_t{1} << 20;
  size_t free = 0;
  size_t total = 0;
  return bytes < kSmall || device_->api().cuMemGetInfo(&free, &total) != CUDA_SUCCESS ||
         free >= bytes + std::min(kMostKeptFree, total / 32);
}

void MirrorMap::noteMissing(const std::string& cause) {
  isMissingSome_ = true;
  hasMoreRoom_ = false;
  noteChange();
  if (std::exchange(hasWarned_, true)) return;
  const std::string note =
      formatted("{}, so some launches on {} are not protected", cause, device_->info().name);
  printMessage(formatted("{}: {}", note, kNoRoom));
  recorder_->note(note);
}

bool MirrorMap::add(const MemoryEntry& entry) {
  if (entry.module || entry.device != device_->handle()) return false;
  if (entry.sharing != Sharing::None) {
    noteChange();
    return false;
  }
  try {
    if (!entry.allocation->hasMirror()) {
      if (!hasRoomFor(entry.allocation->size()))
        throw Unprotectable(ReasonCode::NoMemory, "there is no memory for a mirror");
      mirrors_->create(*entry.allocation);
    }
  } catch (const Unprotectable& why) {
    noteMissing(why.what());
    return false;
  }
  mirrored_.add(entry.addresses());
  copied_.add(entry.addresses());
  copiedBytes_ += entry.allocation->size();
  comparer_->noteInUse(entry.addresses());
  return true;
}

void MirrorMap::addMissing() {
  if (!mayAddMissing()) return;
  isMissingSome_ = false;
  for (const auto& [address, entry] : memory_->entries()) {
    if (!mirrored_.partNear(address) && add(entry)) stale_.add(entry.addresses());
  }
}

void MirrorMap::remove(const MemoryEntry& entry) {
  if (copied_.partNear(entry.address())) copiedBytes_ -= entry.allocation->size();
  for (RangeSet* set : {&mirrored_, &copied_, &stale_}) set->remove(entry.addresses());
  hasMoreRoom_ = true;
}

void MirrorMap::noteSharedByReplicas(const MemoryEntry& entry) {
  remove(entry);
  mirrored_.add(entry.addresses());
  comparer_->noteInUse(entry.addresses());
  noteChange();
}

size_t MirrorMap::sharedBytesOf(const Parameters& parameters) const {
  size_t most = 0;
  for (const uint64_t word : parameters.words) {
    if (!mirrored_.contains({word, 1}) || copied_.contains({word, 1})) continue;
    if (const MemoryEntry* entry = memory_->holding(word))
      most = std::max(most, entry->addresses().size);
  }
  return most;
}

void MirrorMap::giveUp(size_t bytes) {
  size_t given = 0;
  for (auto row = memory_->entries().rbegin(); row != memory_->entries().rend() && given < bytes;
       ++row) {
    const MemoryEntry& entry = row->second;
    if (!copied_.partNear(entry.address())) continue;
    remove(entry);
    Mirrors::drop(*entry.allocation);
    given += entry.allocation->size();
  }
  if (given != 0) noteMissing("the program needs the memory of some mirrors");
}

Ranges MirrorMap::comparableIn(std::span<const ByteRange> ranges) const {
  RangeSet parts;
  for (const ByteRange& range : ranges) {
    for (const ByteRange& part : copied_.within(range)) parts.add(part);
    for (const ByteRange& part : stale_.within(range)) parts.remove(part);
  }
  return parts.parts();
}

void MirrorMap::markStale(std::span<const ByteRange> ranges) {
  for (const ByteRange& range : ranges) {
    for (const ByteRange& part : copied_.within(range)) stale_.add(part);
  }
}

// Libraries step addresses out of their arrays, so one that is merely near a mirror is moved too.
bool MirrorMap::isMovable(uint64_t word) const {
  if (copied_.partNear(word)) return true;
  // The replicas share its cache lines best under one address.
  if (mirrored_.partNear(word)) return false;
  const MemoryEntry* entry = memory_->holding(word);
  if (!entry) entry = memory_->pointedToBy(word);
  if (!entry || mirrored_.partNear(entry->address()))
    return mirrored_.partNear(word, Heap::kWideMargin).has_value();
  if (entry->device != device_->handle())
    throw Unprotectable(ReasonCode::UnsupportedMemory, "it uses another device's memory");
  if (entry->sharing == Sharing::WithOthers) throw Unprotectable(sharedMemoryReason());
  throw Unprotectable(ReasonCode::NoMemory, kNoRoom);
}

// An unaligned one, or one with a tag in its upper bits.
bool MirrorMap::holdsPackedAddress(const Parameters& parameters) const {
  return hasPackedAddress(parameters, [this](uint64_t address) {
    return heap_.overlaps({address, 1})
               ? memory_->pointedToBy(address) != nullptr
               : memory_->mayBeOutside(address) && memory_->whyNoMirrorAt(address);
  });
}

std::optional<Reason> MirrorMap::hiddenAddressesIn(const UnchangedKernel& kernel,
                                                   const Parameters& parameters) const {
  const std::vector<uint64_t>& words = parameters.words;
  if (kernel.mayUseTexture(words, *textures_)) {
    return Reason{ReasonCode::UnsupportedMemory,
                  "it may use a texture or a surface, whose memory has no mirror"};
  }
  for (const ByteRange& parameter : kernel.layout) {
    if (!readsPageableMemory_) break;
    if (parameter.size != sizeof(uint64_t) || parameter.end() > parameters.bytes) continue;
    const uint64_t word = words[parameter.offset / sizeof word];
    if (isHighAddress(word) && !memory_->isInHeap(word) && !memory_->holding(word))
      return Reason{ReasonCode::UnsupportedMemory, "it gets an address of the host's memory"};
  }
  const auto isInHeap = [&](uint64_t word) { return copied_.partNear(word).has_value(); };
  const auto hasNoMirror = [&](uint64_t word) { return memory_->mayBeOutside(word); };
  if (!kernel.isFamiliar &&
      (holdsPackedAddress(parameters) ||
       std::ranges::any_of(farTargetsOf(parameters, kernel.layout, isInHeap), hasNoMirror))) {
    return reasonFor(ptx::Doubt::StrayAddress);
  }
  const auto kindOf = [&](uint64_t word) {
    if (memory_->isInHeap(word)) return ptx::WordKind::Pointer;
    return memory_->holding(word) ? ptx::WordKind::Variable : ptx::WordKind::Number;
  };
  if (const std::optional<ptx::Doubt> doubt =
          doubtAbout(kernel.accesses, words, std::ref(kindOf))) {
    // Memory without a mirror has reasons of its own.
    for (const uint64_t word : words) {
      if (kindOf(word) != ptx::WordKind::Number || !hasNoMirror(word)) continue;
      if (std::optional<Reason> why = memory_->whyNoMirrorAt(word)) return why;
    }
    return reasonFor(*doubt);
  }
  if (!memory_->hasLeadsOutOfMirror()) return std::nullopt;
  for (const auto& [address, entry] : memory_->entries()) {
    const auto isIn = [&](uint64_t word) { return entry.addresses().overlaps({word, 1}); };
    if ((entry.leadsOutOfMirror || entry.leadsIntoHeap) &&
        ((entry.module && entry.module == kernel.module && kernel.habit != Habit::ReadsTables) ||
         std::ranges::any_of(words, isIn))) {
      return Reason{
          ReasonCode::UnsupportedMemory,
          "it may follow addresses in a variable, or ones that lead to the host's memory"};
    }
  }
  return std::nullopt;
}

void MirrorMap::moveAddressesInGraph(KernelCommand& command) const {
  command.parameters.words = command.graph->moveAddresses(version_, [this](Command& inner) {
    if (auto* launch = std::get_if<KernelCommand>(&inner)) return moveAddresses(*launch);
    if (!canFollow(inner)) {
      throw Unprotectable(ReasonCode::Graph,
                          "among its conditional nodes it copies memory that has no mirror");
    }
  });
}

bool MirrorMap::canFollow(const Command& transfer) const {
  if (const auto* copy = std::get_if<CopyCommand>(&transfer))
    return canRead(copy->from) && canWrite(copy->to);
  return canWrite(std::get<FillCommand>(transfer).to);
}

void MirrorMap::moveAddresses(KernelCommand& command) const {
  if (command.graph) moveAddressesInGraph(command);
  halves_->requireRoomFor(command);
  if (const auto why = hiddenAddressesIn(*command.kernel, command.parameters))
    throw Unprotectable(*why);
  command.shadowWords = command.parameters.words;
  command.variables.clear();
  for (uint64_t& word : command.shadowWords) {
    if (word - heap_.offset < heap_.size) {
      if (isMovable(word)) word += heap_.size;
    } else if (memory_->mayBeOutside(word) &&
               !command.kernel->ignoresWord(&word - command.shadowWords.data())) {
      if (const MemoryEntry* variable = memory_->holding(word)) {
        command.variables.push_back(variable->addresses());
      } else if (const std::optional<Reason> why = memory_->whyNoMirrorAt(word)) {
        throw Unprotectable(*why);
      }
    }
  }
}

bool MirrorMap::mayReachAnything(const UnchangedKernel& kernel,
                                 const Parameters& parameters) const {
  const auto hasNoMirror = [&](uint64_t word) {
    if (memory_->isInHeap(word)) return memory_->holding(word) && !mirrored_.partNear(word);
    return memory_->mayBeOutside(word) && memory_->whyNoMirrorAt(word);
  };
  const bool keepsState = kernel.whyOnce && kernel.whyOnce->code != ReasonCode::Nondeterministic;
  return keepsState || hiddenAddressesIn(kernel, parameters) ||
         std::ranges::any_of(parameters.words, hasNoMirror);
}

Ranges MirrorMap::reachOf(const Parameters& parameters, const RangeSet& memory) {
  RangeSet reach;
  for (const uint64_t word : parameters.words) {
    const std::optional<ByteRange> near = memory.partNear(word, Heap::kWideMargin);
    if (!near) continue;
    reach.add(*near);
    if (near->overlaps({word, 1})) continue;
    for (const ByteRange& part : memory.within({word - Heap::kWideMargin, 2 * Heap::kWideMargin}))
      reach.add(memory.partNear(part.offset).value_or(part));
  }
  return reach.parts();
}

}  // namespace twofold::cuda
