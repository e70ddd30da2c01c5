// The loads and stores of a kernel. Not for programs.
#pragma once

#include <numeric>

#include <twofold/image/strip.h>

namespace twofold::image::detail {

/// The widest access of a GPU's thread.
inline constexpr int kChunkBytes = 16;

/// Elements in a GPU's registers, packed as they are in memory.
template <class T, int Count, int Alignment>
struct Packed {
  static constexpr int kPerWord = 4 / sizeof(T);
  static constexpr int kBits = 8 * sizeof(T);
  static constexpr int kWordsPerAccess = Alignment / 4;
  using Access [[gnu::vector_size(Alignment), gnu::may_alias]] = uint32_t;

  T get(int index) const {
    const uint32_t bits = words[index / kPerWord] >> (index % kPerWord * kBits);
    if constexpr (std::integral<T>) {
      return static_cast<T>(bits);
    } else {
      return std::bit_cast<T>(bits);
    }
  }
  /// Where there are zeros so far.
  void put(int index, T value) {
    if constexpr (std::integral<T>) {
      const uint32_t bits = static_cast<std::make_unsigned_t<T>>(value);
      words[index / kPerWord] |= bits << (index % kPerWord * kBits);
    } else {
      words[index] = std::bit_cast<uint32_t>(value);
    }
  }
  void load(const T* from) {
    unrolled<Count * sizeof(T) / Alignment>([&](int part) {
      const Access access = reinterpret_cast<const Access*>(from)[part];
      unrolled<kWordsPerAccess>([&](int i) { words[part * kWordsPerAccess + i] = access[i]; });
    });
  }
  void store(T* to) const {
    unrolled<Count * sizeof(T) / Alignment>([&](int part) {
      Access access{};
      unrolled<kWordsPerAccess>([&](int i) { access[i] = words[part * kWordsPerAccess + i]; });
      reinterpret_cast<Access*>(to)[part] = access;
    });
  }

  uint32_t words[Count / kPerWord];
};

template <class T, int Count>
inline constexpr int kAlignmentOf = std::gcd(kChunkBytes, Count * static_cast<int>(sizeof(T)));

/// The node for an image, and the place for a result.
template <class OfSpace, class T>
struct Pixels {
  using Space = OfSpace;
  using Storage = T;
  static constexpr Traits kTraits{.isExact = true};
  static constexpr int kChannels = Space::kChannels;

  explicit Pixels(const Surface& surface)
      : data(surface.data),
        stride(surface.stride),
        extent(surface.size),
        misalignment(static_cast<int>((reinterpret_cast<uintptr_t>(data) | stride) % kChunkBytes)) {
  }

  Size size() const { return extent; }
  T* row(int y) const { return reinterpret_cast<T*>(data + y * stride); }

  template <class S>
  struct GpuState {
    static constexpr int kPerLane = S::template kChannels<Space>;
    static constexpr int kAlignment = kAlignmentOf<T, S::kLanes * kPerLane>;
    static constexpr int kPerAccess = kAlignment / sizeof(T);
    static constexpr int kMargin = (S::kHalo * kPerLane + kPerAccess - 1) / kPerAccess * kPerAccess;
    static constexpr int kCount = S::kLanes * kPerLane + 2 * kMargin;

    T get(int index) const { return packed.get(kMargin + index); }

    Packed<T, kCount, kAlignment> packed;
  };

  template <class S>
  struct CpuState {
    static constexpr int kPerLane = S::template kChannels<Space>;

    T get(int index) const { return first[index]; }

    const T* first;
    /// A copy of a row that reaches over an edge.
    T padded[S::kHalo == 0 ? 1 : (S::kLanes + 2 * S::kHalo) * kPerLane];
  };

  template <class S>
  using State = std::conditional_t<S::kOnGpu, GpuState<S>, CpuState<S>>;

  template <class S>
  void start(State<S>& /*state*/, Strip /*strip*/, int /*y*/) const {}

  template <class S>
  void load(State<S>& state, Strip strip, int y) const {
    constexpr int kPerLane = State<S>::kPerLane;
    constexpr int kHalo = S::kHalo * kPerLane;
    const int first = strip.x * kPerLane;
    const int length = extent.width * kChannels;
    const T* line = row(y);
    const auto folded = [&](int index) {
      if constexpr (kHalo == 0) return line[std::min(first + index, length - 1)];
      const unsigned shifted = first + index + kHalo * kChannels;
      const int x = static_cast<int>(shifted / kChannels) - kHalo;
      return line[fold(x, extent.width, strip.border) * kChannels + shifted % kChannels];
    };
    if constexpr (S::kOnGpu) {
      constexpr int kMargin = State<S>::kMargin;
      if ((misalignment & (State<S>::kAlignment - 1)) == 0 && first >= kMargin &&
          first - kMargin + State<S>::kCount <= length) {
        return state.packed.load(line + first - kMargin);
      }
      // All loads come before the first use, so that they wait together.
      constexpr int kNeeded = S::kLanes * kPerLane + 2 * kHalo;
      T elements[kNeeded];
      unrolled<kNeeded>([&](int index) { elements[index] = folded(index - kHalo); });
      state.packed = {};
      unrolled<kNeeded>([&](int i) { state.packed.put(kMargin - kHalo + i, elements[i]); });
    } else {
      const int count = strip.lanes * kPerLane;
      state.first = line + first;
      if constexpr (kHalo != 0) {
        if (first >= kHalo && first + count + kHalo <= length) return;
        __builtin_memcpy(state.padded + kHalo, line + first, count * sizeof(T));
        for (int index = 0; index < kHalo; ++index) {
          state.padded[index] = folded(index - kHalo);
          state.padded[kHalo + count + index] = folded(count + index);
        }
        state.first = state.padded + kHalo;
      }
    }
  }

  template <class S>
  auto at(const State<S>& state, int lane) const {
    constexpr int kPerLane = State<S>::kPerLane;
    return valuesOf<kPerLane>(
        [&](int channel) { return static_cast<float>(state.get(lane * kPerLane + channel)); });
  }

  Values<kChannels> sample(int x, int y) const {
    const T* pixel = row(y) + x * kChannels;
    return valuesOf<kChannels>([&](int channel) { return static_cast<float>(pixel[channel]); });
  }

  /// Writes those elements that lie within the row. `first` is a multiple of Count.
  template <int Count, int Alignment>
  void store(const Packed<T, Count, Alignment>& packed, int first, int y) const {
    const int room = extent.width * kChannels - first;
    if ((misalignment & (Alignment - 1)) == 0 && room >= Count) return packed.store(row(y) + first);
    unrolled<Count>([&](int index) {
      if (index < room) row(y)[first + index] = packed.get(index);
    });
  }

  std::byte* data;
  int64_t stride;
  Size extent;
  int misalignment;
};

}  // namespace twofold::image::detail
