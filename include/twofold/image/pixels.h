// The loads and stores of a kernel. Not for programs.
#pragma once

#include <numeric>

#include <twofold/image/strip.h>

namespace twofold::image::detail {

/// The widest access of a GPU's thread.
inline constexpr int kChunkBytes = 16;

/// Elements in a GPU's registers, packed as they are in memory.
template <class T, int Count>
struct Packed {
  static constexpr int kAlignment = std::gcd(kChunkBytes, Count* static_cast<int>(sizeof(T)));
  static constexpr int kPerWord = 4 / sizeof(T);
  static constexpr int kWords = Count / kPerWord;
  static constexpr int kBits = 8 * sizeof(T);

  T get(int index) const {
    const uint32_t bits = words[index / kPerWord] >> (index % kPerWord * kBits);
    if constexpr (std::integral<T>) {
      return static_cast<T>(bits);
    } else {
      return std::bit_cast<T>(bits);
    }
  }

  /// A GPU's converter takes one instruction but eight cycles, so it gets half of the bytes at
  /// most.
  float valueAt(int index, bool usesConverter) const {
    if constexpr (sizeof(T) == 1) {
      if (usesConverter && index % 2 == 0)
        return offload::detail::twofoldGpuByteToFloat(words[index / 4] >> index % 4 * 8);
      // Puts the byte at the end of the bits of 2^23.
      constexpr float kOffset = 0x1p23F;
      const uint32_t bits = offload::detail::twofoldGpuPermute(
          std::bit_cast<uint32_t>(kOffset), words[index / 4], 0x3004 + index % 4);
      return std::bit_cast<float>(bits) - kOffset;
    } else {
      return get(index);
    }
  }

  /// Rounds and saturates.
  template <bool IsExact>
  void assign(const float (&values)[Count]) {
    unrolled<kWords>([&](int word) {
      const float* own = values + word * kPerWord;
      if constexpr (kPerWord == 4) {
        words[word] = offload::detail::twofoldGpuPackBytes(own[0], own[1], own[2], own[3]);
      } else if constexpr (kPerWord == 2) {
        words[word] = static_cast<uint16_t>(toStorage<T, IsExact>(own[0])) |
                      static_cast<uint32_t>(toStorage<T, IsExact>(own[1])) << kBits;
      } else {
        words[word] = std::bit_cast<uint32_t>(own[0]);
      }
    });
  }

  /// From `row[first]` on, in aligned parts. Those without any of the row's elements give zeros.
  template <int Alignment = kAlignment>
  void load(const T* row, int first = 0, int length = Count) {
    using Part [[gnu::vector_size(Alignment), gnu::may_alias]] = uint32_t;
    constexpr int kPerPart = Alignment / 4;
    unrolled<kWords / kPerPart>([&](int index) {
      const int offset = index * kPerPart * kPerWord;
      Part part{};
      if (isInside(first + offset, length))
        part = *reinterpret_cast<const Part*>(row + first + offset);
      unrolled<kPerPart>([&](int i) { words[index * kPerPart + i] = part[i]; });
    });
  }

  void store(T* to) const {
    using Part [[gnu::vector_size(kAlignment), gnu::may_alias]] = uint32_t;
    constexpr int kPerPart = kAlignment / 4;
    unrolled<kWords / kPerPart>([&](int index) {
      Part part{};
      unrolled<kPerPart>([&](int i) { part[i] = words[index * kPerPart + i]; });
      reinterpret_cast<Part*>(to)[index] = part;
    });
  }

  /// For edges and unaligned images. Registers cannot be indexed, so the words move through them.
  void scatter(T* to, int count) const {
    Packed rest = *this;
#pragma nounroll
    for (int first = 0; first < count; first += kPerWord) {
      unrolled<kPerWord>([&](int i) {
        if (first + i < count) to[first + i] = rest.get(i);
      });
      unrolled<kWords - 1>([&](int i) { rest.words[i] = rest.words[i + 1]; });
    }
  }

  uint32_t words[kWords];
};

/// The node for an image, and the place for a result.
template <class OfSpace, class T>
struct Pixels {
  using Space = OfSpace;
  using Storage = T;
  static constexpr Traits kTraits{.isExact = true};
  static constexpr int kChannels = Space::kChannels;
  /// A filter takes so many registers that few threads are left to wait for the GPU's memory.
  static constexpr int kRowsAhead = 4;

  explicit Pixels(const Surface& surface)
      : data(surface.data),
        stride(static_cast<int>(surface.stride)),
        extent(surface.size),
        misalignment(static_cast<int>((reinterpret_cast<uintptr_t>(data) | stride) % kChunkBytes)) {
  }

  Size size() const { return extent; }
  T* row(int y) const { return reinterpret_cast<T*>(data + int64_t{y} * stride); }

  /// A strip's part of a row, in elements.
  template <class S>
  struct Span {
    static constexpr int kPerLane = S::template kChannels<Space>;
    static constexpr int kOwn = S::kLanes * kPerLane;
    static constexpr int kHalo = S::kHalo * kPerLane;
  };

  template <class S>
  struct GpuState : Span<S> {
    static constexpr int kAlignment = Packed<T, Span<S>::kOwn>::kAlignment;
    static constexpr int kPerAccess = kAlignment / sizeof(T);
    static constexpr int kMargin = (Span<S>::kHalo + kPerAccess - 1) / kPerAccess * kPerAccess;
    static constexpr int kCount = Span<S>::kOwn + 2 * kMargin;

    /// Only point operators take whole chunks, and have the threads to hide the converter's delay.
    float get(int index) const { return packed.valueAt(kMargin + index, S::kLanes == kChunkBytes); }

    Packed<T, kCount> packed;
  };

  template <class S>
  struct CpuState : Span<S> {
    static constexpr int kCount = S::kHalo == 0 ? 1 : Span<S>::kOwn + 2 * Span<S>::kHalo;

    float get(int index) const {
      if constexpr (S::kHalo == 0) return first[index];
      return (first ? first : padded + Span<S>::kHalo)[index];
    }

    /// Null stands for `padded`. A pointer to it would let any write seem to change the state.
    const T* first;
    /// A copy of a row that reaches over an edge.
    T padded[kCount];
  };

  template <class S>
  using State = std::conditional_t<S::kOnGpu, GpuState<S>, CpuState<S>>;

  template <class S>
  void start(State<S>& /*state*/, Strip strip, int y) const {
    if constexpr (S::kOnGpu && S::kHalo != 0)
      unrolled<kRowsAhead - 1>([&](int index) { prefetch<S>(strip, std::max(y + 1 + index, 0)); });
  }

  template <class S>
  void load(GpuState<S>& state, Strip strip, int y) const {
    using Own = GpuState<S>;
    constexpr int kRadius = Own::kHalo / kChannels;
    const int first = strip.x * Own::kPerLane;
    const int length = extent.width * kChannels;
    const int end = first + Own::kOwn;
    const bool isAligned = (misalignment & (Own::kAlignment - 1)) == 0;
    if constexpr (kRadius != 0) prefetch<S>(strip, y + kRowsAhead);
    if (isAligned && first >= Own::kMargin && end + Own::kMargin <= length)
      return state.packed.template load<Own::kAlignment>(row(y) + first - Own::kMargin);
    // An aligned part cannot leave an allocation, and lanes past the row's end are dropped.
    state.packed.template load<Own::kAlignment>(row(y), first - Own::kMargin,
                                                isAligned ? length : 0);
    const bool isBefore = kRadius != 0 && first < Own::kHalo;
    const bool isAfter = kRadius != 0 && end + Own::kHalo > length;
    if (isAligned && !isBefore && !isAfter) return;

    alignas(kChunkBytes) T elements[Own::kCount];
    state.packed.store(elements);
    const auto fetch = [&](int left, int right) {
      copyPixels(row(y), left, right, strip.border, elements, first - Own::kMargin);
    };
    if (isBefore) fetch(-kRadius, 0);
    const int right = std::min((end - 1) / kChannels + 1, extent.width) + kRadius;
    fetch(isAligned ? extent.width : first / kChannels - kRadius, right);
    state.packed.load(elements);
  }

  template <class S>
  void load(CpuState<S>& state, Strip strip, int y) const {
    constexpr int kHalo = CpuState<S>::kHalo;
    constexpr int kRadius = (kHalo + kChannels - 1) / kChannels;
    const int first = strip.x * CpuState<S>::kPerLane;
    state.first = row(y) + first;
    if (strip.goesDown) prefetch<S>(strip, y + 1);
    if constexpr (kHalo != 0) {
      const int end = first + strip.lanes * CpuState<S>::kPerLane;
      const int length = extent.width * kChannels;
      if (first >= kHalo && end + kHalo <= length) return;
      const int left = std::max(first - kHalo, 0);
      __builtin_memcpy(state.padded + (left - first + kHalo), row(y) + left,
                       (std::min(end + kHalo, length) - left) * sizeof(T));
      copyPixels(row(y), -kRadius, 0, strip.border, state.padded, first - kHalo);
      copyPixels(row(y), extent.width, extent.width + kRadius, strip.border, state.padded,
                 first - kHalo);
      state.first = nullptr;
    }
  }

  /// Neither agent foresees the way down a strip.
  template <class S>
  void prefetch(Strip strip, int y) const {
    constexpr int kPerLine = 64 / sizeof(T);
    constexpr int kPerLane = Span<S>::kPerLane;
    const T* first = row(std::min(y, extent.height - 1)) + strip.x * kPerLane;
    if constexpr (S::kOnGpu) return __builtin_prefetch(first);
    for (int index = 0; index < strip.lanes * kPerLane; index += kPerLine)
      __builtin_prefetch(first + index);
  }

  /// Those of the pixels [left, right) that fall into `window`, which starts at the element
  /// `first`.
  template <int Count>
  void copyPixels(const T* line, int left, int right, Border::Mode border, T (&window)[Count],
                  int first) const {
#pragma nounroll
    for (int x = left; x < right; ++x) {
      const T* pixel = line + fold(x, extent.width, border) * kChannels;
      T channels[kChannels];
      unrolled<kChannels>([&](int channel) { channels[channel] = pixel[channel]; });
      unrolled<kChannels>([&](int channel) {
        const int index = x * kChannels + channel - first;
        if (isInside(index, Count)) window[index] = channels[channel];
      });
    }
  }

  template <class S>
  auto at(const State<S>& state, int lane) const {
    constexpr int kPerLane = State<S>::kPerLane;
    return valuesOf<kPerLane>([&](int channel) { return state.get(lane * kPerLane + channel); });
  }

  Values<kChannels> sample(int x, int y) const {
    const T* pixel = row(y) + x * kChannels;
    return valuesOf<kChannels>([&](int channel) { return static_cast<float>(pixel[channel]); });
  }

  /// Whether `count` elements from `first` on can be written in whole chunks.
  bool holdsChunks(int first, int count) const {
    return misalignment == 0 && first + count <= extent.width * kChannels;
  }

  /// Writes those elements that lie within the row. `first` is a multiple of Count.
  template <int Count>
  void store(const Packed<T, Count>& packed, int first, int y) const {
    const int room = extent.width * kChannels - first;
    if ((misalignment & (Packed<T, Count>::kAlignment - 1)) == 0 && room >= Count)
      return packed.store(row(y) + first);
    packed.scatter(row(y) + first, std::min(room, Count));
  }

  std::byte* data;
  int stride;
  Size extent;
  int misalignment;
};

}  // namespace twofold::image::detail
