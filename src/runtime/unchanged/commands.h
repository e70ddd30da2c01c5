// What the unchanged route issues twice: launches, copies and fills. Each owns all that it needs,
// so that it can be issued again later, in a graph or in a replay.
#pragma once

#include <span>
#include <variant>
#include <vector>

#include "device/cuda/api.h"
#include "support/range_set.h"

namespace twofold::cuda {

class ConditionalGraph;
class UnchangedKernel;

/// Rows of bytes, in planes.
struct Box {
  static Box of(ByteRange range) { return {range.offset, range.size}; }

  bool isFlat() const { return rows == 1 && planes == 1; }
  /// From its first byte to its last.
  ByteRange span() const;

  CUdeviceptr address = 0;
  size_t width = 0;
  size_t rows = 1;
  size_t pitch = 0;
  size_t planes = 1;
  /// From the start of one plane to the next.
  size_t planeRows = 0;
};

/// The bytes of a launch's parameters, as the kernel finds them.
struct Parameters {
  /// Where each lies. Empty if the driver does not say.
  static std::vector<ByteRange> layoutOf(const Api& api, CUfunction kernel);
  /// From what cuLaunchKernel takes. Nothing if that is not valid.
  static std::optional<Parameters> of(std::span<const ByteRange> layout, void** each, void** extra);

  std::vector<uint64_t> words;
  size_t bytes = 0;
  /// They came as one block, and not one by one.
  bool isPacked = false;
};

/// The bits of a word that an address uses. A tag may take the others.
constexpr uint64_t kAddressBits = (uint64_t{1} << 48) - 1;

/// Below, a pair of ordinary 32-bit numbers can pass for an address.
inline bool isHighAddress(uint64_t word) {
  return word >= uint64_t{1} << 46 && word <= kAddressBits;
}

/// Whether the parameters hold a high address, unaligned or under a tag, that `isAddress` accepts.
bool hasPackedAddress(const Parameters& parameters, const std::function<bool(uint64_t)>& isAddress);

/// Where its pointers lead if a large 64-bit parameter is the distance to another allocation, in
/// elements of any usual size.
std::vector<uint64_t> farTargetsOf(const Parameters& parameters, std::span<const ByteRange> layout,
                                   const std::function<bool(uint64_t)>& isPointer);

/// Calls `launch` with the last two arguments of cuLaunchKernel. `words` stands for those of
/// `like`.
CUresult passParameters(const Parameters& like, std::span<const uint64_t> words,
                        std::span<const ByteRange> layout,
                        const std::function<CUresult(void**, void**)>& launch);

struct KernelCommand {
  size_t blocks() const { return size_t{shape.gridDimX} * shape.gridDimY * shape.gridDimZ; }
  bool isCooperative() const;
  /// Whether its blocks must be resident together.
  bool needsSeveralUnits() const;

  std::shared_ptr<UnchangedKernel> kernel;
  CUfunction function = nullptr;
  /// Only its grid, its block and its shared memory.
  CUlaunchConfig shape{};
  std::vector<CUlaunchAttribute> attributes;
  Parameters parameters;
  /// If it stands for that graph. Its parameters are then the graph's addresses.
  std::shared_ptr<ConditionalGraph> graph;
  // MirrorMap fills these in.
  std::vector<uint64_t> shadowWords;
  /// The variables that its parameters point to. Both replicas get the same.
  std::vector<ByteRange> variables;
};

struct CopyCommand {
  Box to;
  Box from;
};

struct FillCommand {
  Box to;
  uint32_t value = 0;
  uint32_t elementBytes = 1;
};

using Command = std::variant<KernelCommand, CopyCommand, FillCommand>;

/// With a `distance` of 0 as the program gave it, and otherwise for the shadow.
CUresult issue(const Api& api, const KernelCommand& command, size_t distance, CUstream stream);
CUresult issue(const Api& api, const CopyCommand& command, size_t distance, CUstream stream);
CUresult issue(const Api& api, const FillCommand& command, size_t distance, CUstream stream);
CUresult issue(const Api& api, const Command& command, size_t distance, CUstream stream);

}  // namespace twofold::cuda
