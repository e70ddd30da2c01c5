// What the compiler tells the runtime about a kernel.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace twofold {

enum class ArgumentKind : uint8_t { Value, Buffer, Local, Image, Sampler };

/// A PTX kernel's parameters are plain bytes, and all are of kind Value. Each place that it may
/// take an address from follows them as an argument of kind Buffer, which the runtime fills in.
struct AddressSource {
  /// A variable of the original module. If it is empty, eight bytes of a parameter.
  std::string symbol;
  uint32_t parameter = 0;
  uint32_t offset = 0;
};

struct ArgumentInfo {
  std::string name;
  ArgumentKind kind = ArgumentKind::Value;
  /// In PTX, the size of a Value.
  uint32_t bytes = 0;
  /// In PTX, where a Buffer comes from. It may turn out to hold a number, not an address.
  AddressSource source;
  /// Under Instrument::Trace, also of a Value on which the trace depends.
  bool read = false;
  bool written = false;
  bool atomic = false;
  /// Its final contents depend on the order of atomics, so two correct copies may differ.
  bool orderDependent = false;
  /// The shadow replica can skip its stores to this argument: see Parameter::ShadowStores.
  bool droppable = false;
  /// What is read from it may decide whether, or where, the kernel stores.
  bool steersStores = false;
  /// Data decide where the kernel stores to it, so two threads may store to one place.
  bool scattered = false;
};

/// A parameter that the compiler appends to the kernel's own. It appends only those it uses.
/// Numbers are 32 bits wide unless noted.
enum class Parameter : uint8_t {
  Control,      ///< The control block: see control_block.h.
  Records,      ///< The chunk records.
  FirstRecord,  ///< Where this launch's records start, in records.
  /// If not 0, the last group to finish sets the halt word unless the records are complete and
  /// equal, so that the checker need not run before the next launch.
  Watches,
  Slot,          ///< Where this launch's slot starts in the control block, in words.
  Epoch,         ///< Names this launch. Never 0.
  Replica,       ///< Under Wrapping::Grid, the replica that this launch runs.
  GroupCount,    ///< Of the original grid, in dimension `index`.
  GroupTotal,    ///< Of the original grid.
  ChunkSize,     ///< Groups in a chunk.
  ChunkShift,    ///< Under Wrapping::Grid, log2 of the chunk size.
  ChunkCount,    ///< Chunks in a replica.
  ChunkStagger,  ///< The chunk at which the shadow starts, if self-placed.
  GroupStagger,  ///< Under Wrapping::Grid, the first group's id in dimension `index`.
  Twin,          ///< The shadow's pointer for argument `index`.
  ShadowStores,  ///< Whether the shadow commits its stores to droppable argument `index`.
  LocalBytes,    ///< The size of local-memory argument `index`.
  FaultReplica,  ///< Where to plant the fault; each may be kAnywhere.
  FaultUnit,
  FaultGroup,
  FaultBit,
  FaultRepeats,   ///< If not 0, every write that matches is hit.
  WatchArgument,  ///< Under Instrument::Locate, the byte whose writer is sought.
  WatchOffset,    ///< 64 bits wide.
  HeapBase,       ///< 64 bits wide: see KernelManifest::followsPointers.
  HeapBytes,      ///< 64 bits wide.
  Mail,           ///< Of paired groups: see control_block.h.
  FirstMailbox,   ///< In cells.
  Mailboxes,
  Patience,  ///< How long a group waits for its twin, in ticks of the clock.
  /// Under Wrapping::Part, the original id of the first group in dimension `index`. A tracer runs
  /// on one row of groups, and counts from this through the whole grid, x fastest.
  FirstGroup,
  Trace,       ///< See trace_table.h.
  TraceShift,  ///< A group's table has 2^(32 - this) slots.
  TraceBase,   ///< 64 bits wide: in OpenCL, the address that stands for argument `index`.
  /// 64 bits wide: how far argument `index` points into the memory behind it, and that memory's
  /// size.
  OffsetInRegion,
  RegionBytes,
  Log,       ///< Under Variant::logging: see control_block.h.
  LogPages,  ///< How many pages it has.
  /// How many chunks the primary must have begun before a shadow group does. With 0 the shadow
  /// never waits, since the log is complete. With kAnywhere every group runs the primary.
  Lead,
  // These come last, and only with Variant::injection: see injection_block.h.
  InjectionBlock,
  InjectionTable,
  InjectionMode,
  InjectionStrands,  ///< The most that one group may begin.
  /// 64 bits wide: the memory behind the kernel's parameter `index`, counting those that were
  /// appended. Past the last, memory in reach.
  RangeBase,
  RangeBytes,
};

inline constexpr uint32_t kAnywhere = ~uint32_t{0};

struct ExtraParameter {
  Parameter kind = Parameter::Control;
  uint32_t index = 0;

  auto operator<=>(const ExtraParameter&) const = default;
};

/// What an injected fault can hit.
enum class SiteKind : uint8_t {
  Integer,
  Float,
  Predicate,
  Address,
  Load,
  StoredValue,
  StoreAddress,
};

struct KernelManifest {
  std::string name;
  /// Why the kernel cannot be protected. If it is set, the other fields may be incomplete.
  std::string refusal;
  /// That reason also rules out running it twice as it is: two correct runs may differ, or wait.
  bool isUnrepeatable = false;
  /// In PTX with line information, "file:line" of the refused instruction, or else of the first
  /// write to global memory. Empty if unknown.
  std::string location;
  std::vector<ArgumentInfo> arguments;
  std::vector<ExtraParameter> extraParameters;
  /// All zero unless the source fixes it.
  std::array<uint32_t, 3> requiredGroupSize{};
  bool prints = false;
  /// The results may depend on the group size.
  bool observesGroups = false;
  /// The kernel looks at the low bits of an address, so a mirror must be aligned like its buffer.
  bool inspectsAlignment = false;
  /// Some access is not tied to one argument. Where its address lies in the HeapBytes from
  /// HeapBase, the shadow adds HeapBytes to it, so every allocation needs its mirror there. A write
  /// outside sets layout::kEscaped, and the shadow drops it. No argument is droppable.
  bool followsPointers = false;
  /// Such an access writes, and, as in ArgumentInfo, depends on the order of atomics.
  bool writesThroughPointers = false;
  bool orderDependentThroughPointers = false;
  /// It reads a buffer that it writes, at places that data decide, as a search or a relaxation
  /// does. Its result may then depend on timing, and be right all the same.
  bool racesOnData = false;
  /// Under Variant::logging: it may loop until another group, another kernel or the host has acted.
  bool mayWait = false;
  /// It is short and has no loop, so that a group takes little longer than its ticket.
  bool isBrief = false;
  /// Under Pairing::Groups, the cells that one message takes.
  uint32_t messageCells = 0;
  /// Under Variant::injection, by number.
  std::vector<SiteKind> sites;
  /// "file:line" of each of those, or an empty text.
  std::vector<std::string> siteLines;
};

}  // namespace twofold
