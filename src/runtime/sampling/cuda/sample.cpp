#include "runtime/sampling/cuda/sample.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "runtime/sampling/cuda/replay_layout.h"

namespace twofold::cuda {
namespace {

// Libraries step addresses this far out of their arrays, as cuDNN does for its padding.
constexpr size_t kMargin = size_t{4} << 20;
constexpr size_t kPage = 4096;

// Below, a pair of ordinary 32-bit numbers can pass for an address.
bool isHigh(uint64_t word) { return word >> 46 == 1; }

class Pointers {
 public:
  Pointers(const KernelCommand& launch, const SampleSource& source, std::optional<size_t> window)
      : launch_(launch),
        device_(source.device),
        memory_(source.memory),
        allMemory_(source.allMemory),
        tensors_(source.tensors),
        window_(window) {}

  bool isCertain(size_t index) const {
    const uint64_t word = launch_.parameters.words[index];
    const std::optional<ByteRange> allocation = memory_.near(word, device_.handle(), 0);
    return isWholeParameter(index) || (allocation && allocation->offset == word) ||
           (tensors_ && tensors_->startsAt(word));
  }

  // Nothing if the word is no address.
  std::optional<ByteRange> extentOf(size_t index) {
    const uint64_t word = launch_.parameters.words[index];
    if (word >> 32 == 0 || word > kAddressBits) return std::nullopt;
    if (const std::optional<ByteRange> constant = constantAt(index)) return constant;
    const std::optional<ByteRange> allocation = memory_.near(word, device_.handle(), kMargin);
    const bool isInside = allocation && allocation->overlaps({word, 1});
    if (!isInside) refuseOtherMemory(word, isWholeParameter(index));
    if (!allocation) return std::nullopt;
    const bool isStart = word == allocation->offset || (tensors_ && tensors_->startsAt(word));
    if (!isHigh(word) && !isStart && !isWholeParameter(index)) {
      throw Unprotectable(ReasonCode::UnsupportedMemory,
                          "a word of its parameters may be an address or two numbers");
    }
    const bool isClosed = launch_.kernel->code->whyUnchanged().code == ReasonCode::ClosedLibrary;
    isDoubtful |= !isInside || (isClosed && !isStart);
    if (window_) return windowAt(word, *allocation, isClosed ? kMargin : 0);
    if (!tensors_) return allocation;
    return tensors_->around(std::clamp(word, allocation->offset, allocation->end() - 1),
                            *allocation, isClosed ? kMargin : 0);
  }

  bool holdPackedAddress() const {
    return hasPackedAddress(launch_.parameters, [this](uint64_t address) {
      return isHigh(address) && isProgramsMemory(address);
    });
  }

  bool holdDistanceToOtherMemory() const {
    const auto isPointer = [&](uint64_t word) {
      return memory_.near(word, device_.handle(), 0).has_value();
    };
    return std::ranges::any_of(farTargetsOf(launch_.parameters, launch_.kernel->layout, isPointer),
                               [&](uint64_t target) { return isProgramsMemory(target); });
  }

  bool leaveDoubt() const {
    const auto kindOf = [&](uint64_t word) {
      return memory_.near(word, device_.handle(), kMargin) ? ptx::WordKind::Pointer
                                                           : ptx::WordKind::Number;
    };
    return doubtAbout(launch_.kernel->accesses, launch_.parameters.words, kindOf).has_value();
  }

  // Sizes lead there too, so this rules nothing out.
  bool mayLeadToNeighbour(const Sample& sample, const RangeSet& reach) const {
    const auto* bytes = reinterpret_cast<const char*>(launch_.parameters.words.data());
    for (const ByteRange& parameter : launch_.kernel->layout) {
      int32_t distance = 0;
      if (parameter.size < sizeof distance || parameter.end() > launch_.parameters.bytes) continue;
      std::memcpy(&distance, bytes + parameter.offset, sizeof distance);
      for (const Sample::Pointer& pointer : sample.pointers) {
        for (int64_t element = 1; element <= 16; element *= 2) {
          const uint64_t target = launch_.parameters.words[pointer.word] + distance * element;
          const std::optional<ByteRange> other = memory_.near(target, device_.handle(), 0);
          if (other && other->offset == target && !reach.partNear(target)) return true;
        }
      }
    }
    return false;
  }

  bool isDoubtful = false;

 private:
  bool isWholeParameter(size_t index) const {
    return std::ranges::binary_search(launch_.kernel->layout,
                                      ByteRange{index * sizeof(uint64_t), sizeof(uint64_t)});
  }

  // XLA keeps its constants in variables, and passes their addresses.
  std::optional<ByteRange> constantAt(size_t index) const {
    const MemoryEntry* variable = allMemory_.holding(launch_.parameters.words[index]);
    const bool canCopy =
        variable && launch_.kernel->isFamiliar && variable->device == device_.handle() &&
        variable->address() % sampling::kVectorBytes == 0 && isHigh(variable->address());
    return canCopy ? std::optional(variable->addresses()) : std::nullopt;
  }

  ByteRange windowAt(uint64_t word, ByteRange allocation, size_t lookBack) const {
    const uint64_t at = std::clamp(word, allocation.offset, allocation.end() - 1);
    const uint64_t begin = std::max(allocation.offset, (at - lookBack) / kPage * kPage);
    return {begin, std::min(allocation.end(), (at + *window_) / kPage * kPage) - begin};
  }

  // The driver knows scratch too, which is so wide that numbers beside stale padding fall into it.
  bool isProgramsMemory(uint64_t address) const {
    return allMemory_.mayBeOutside(address) && allMemory_.whyNoMirrorAt(address);
  }

  void refuseOtherMemory(uint64_t word, bool isWhole) const {
    const auto refuse = [](const char* kind) {
      throw Unprotectable(ReasonCode::UnsupportedMemory, std::string("it gets ") + kind);
    };
    if (allMemory_.holding(word)) refuse("the address of a variable");
    if (isProgramsMemory(word)) {
      unsigned type = 0;
      device_.api().cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, word);
      refuse(type == CU_MEMORYTYPE_HOST
                 ? "the host's pinned memory"
                 : "memory that is managed, shared, a graph's or another GPU's");
    }
    if (isHigh(word) && (isWhole || !launch_.kernel->isFamiliar) &&
        device_.attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS) != 0) {
      refuse("an address of the host's memory");
    }
  }

  const KernelCommand& launch_;
  const CudaDevice& device_;
  const SampledMemory& memory_;
  const AddressSpace& allMemory_;
  TensorExtents* tensors_;
  std::optional<size_t> window_;
};

}  // namespace

size_t Sample::bytes() const {
  size_t all = 0;
  for (const ByteRange& extent : extents) all += extent.size;
  return all;
}

Sample sampleOf(KernelCommand launch, const SampleSource& source, std::optional<size_t> window) {
  Sample sample{.launch = std::move(launch), .hasWindows = window.has_value()};
  Pointers pointers(sample.launch, source, window);
  RangeSet reach;
  std::vector<std::pair<size_t, uint64_t>> starts;
  for (size_t index = 0; index < sample.launch.parameters.words.size(); ++index) {
    const std::optional<ByteRange> extent = pointers.extentOf(index);
    if (!extent) continue;
    reach.add(*extent);
    starts.emplace_back(index, extent->offset);
  }
  if (!sample.launch.kernel->isFamiliar &&
      (pointers.holdPackedAddress() || pointers.holdDistanceToOtherMemory() ||
       pointers.leaveDoubt()))
    throw Unprotectable(hiddenAddressReason());
  if (starts.empty())
    throw Unprotectable(ReasonCode::UnsupportedMemory, "it gets no memory that could be compared");
  sample.extents = reach.parts();
  for (const auto& [word, start] : starts) {
    const auto behind = std::ranges::upper_bound(sample.extents, start, {}, &ByteRange::offset);
    sample.pointers.push_back({word, static_cast<size_t>(behind - sample.extents.begin()) - 1,
                               !pointers.isCertain(word)});
  }
  sample.hasDoubtfulExtents =
      window || pointers.isDoubtful ||
      (!sample.launch.kernel->isFamiliar && pointers.mayLeadToNeighbour(sample, reach));
  return sample;
}

size_t windowFor(const Sample& whole, std::optional<double> seconds, size_t room) {
  // More than any GPU's memory delivers.
  constexpr double kBytesPerSecond = 1e13;
  constexpr size_t kLeast = size_t{1} << 20;
  std::set<uint64_t> places;
  for (const Sample::Pointer& pointer : whole.pointers)
    places.insert(whole.launch.parameters.words[pointer.word]);
  // Some room is left for what lies before each, and for placing them.
  const size_t most = room / 8 * 7 / places.size();
  const size_t read = seconds ? static_cast<size_t>(*seconds * kBytesPerSecond) : most;
  return std::max(kLeast, std::min(read, most - std::min(most, kMargin)));
}

Reason hiddenAddressReason() {
  return {ReasonCode::UnsupportedMemory,
          "its data or its indices may hold addresses, which would lead a replay to the program's "
          "memory"};
}

}  // namespace twofold::cuda
