// Arrays of rays, hits and the like, which a kernel reads at any width in either layout.
#pragma once

#include <cstring>

#include <twofold/rays/simd.h>

namespace twofold::rays {

enum class Layout : uint8_t {
  /// An array of Record<1>.
  Structures,
  /// An array of Record<8>, of which the last may be partly used.
  Packed,
};

namespace detail {

template <class Record>
auto* wordsOf(Record& record) {
  return reinterpret_cast<std::conditional_t<std::is_const_v<Record>, const float, float>*>(
      &record);
}

template <int Fields, int Lanes>
void copyFields(float* to, size_t toStride, const float* from, size_t fromStride) {
#pragma unroll
  for (int field = 0; field < Fields; ++field)
    std::memcpy(to + field * toStride, from + field * fromStride, Lanes * sizeof(float));
}

}  // namespace detail

// A record is a template over the width whose fields all have four bytes in each lane.
template <template <int> class Record, int Width>
Record<1> laneOf(const Record<Width>& packed, int lane) {
  Record<1> single;
  detail::copyFields<sizeof single / 4, 1>(detail::wordsOf(single), 1,
                                           detail::wordsOf(packed) + lane, Width);
  return single;
}

template <template <int> class Record, int Width>
void setLane(Record<Width>& packed, int lane, const Record<1>& single) {
  detail::copyFields<sizeof single / 4, 1>(detail::wordsOf(packed) + lane, Width,
                                           detail::wordsOf(single), 1);
}

/// It owns nothing, so a kernel can capture it.
template <template <int> class Record>
class Records {
 public:
  Records(void* start, uint32_t count, Layout layout = Layout::Structures)
      : start_(start), count_(count), layout_(layout) {}

  static size_t bytesFor(size_t count) {
    return (count + kPack - 1) / kPack * sizeof(Record<kPack>);
  }
  uint32_t size() const { return count_; }

  /// `first` is a multiple of the width. Lanes past the end repeat the last record.
  template <int Width = 1>
  [[gnu::always_inline]] Record<Width> load(uint32_t first) const {
    Record<Width> record;
    if (isPacked<Width>(first)) {
      detail::copyFields<kFields, Width>(detail::wordsOf(record), Width, packedAt(first), kPack);
    } else if constexpr (Width == 1) {
      record = static_cast<const Record<1>*>(start_)[first];
    } else {
      Record<Width> gathered;
#pragma nounroll
      for (int lane = 0; lane < Width; ++lane)
        setLane(gathered, lane, load(first + lane < count_ ? first + lane : count_ - 1));
      record = gathered;
    }
    return record;
  }

  /// Lanes past the end are dropped.
  template <int Width>
  [[gnu::always_inline]] void store(uint32_t first, const Record<Width>& record) const {
    if (isPacked<Width>(first)) {
      detail::copyFields<kFields, Width>(packedAt(first), kPack, detail::wordsOf(record), Width);
    } else if constexpr (Width == 1) {
      static_cast<Record<1>*>(start_)[first] = record;
    } else {
      // Only the copy needs an address, so the original can stay in registers.
      const Record<Width> scattered = record;
#pragma nounroll
      for (int lane = 0; lane < Width && first + lane < count_; ++lane)
        store(first + lane, laneOf(scattered, lane));
    }
  }

 private:
  static constexpr int kPack = 8;
  static constexpr int kFields = sizeof(Record<1>) / sizeof(float);
  static_assert(sizeof(Record<kPack>) == kPack * sizeof(Record<1>), "a record has no padding");

  template <int Width>
  bool isPacked(uint32_t first) const {
    return layout_ == Layout::Packed && (Width == 1 || first + Width <= count_);
  }
  float* packedAt(size_t index) const {
    return static_cast<float*>(start_) + index / kPack * kPack * kFields + index % kPack;
  }

  void* start_;
  uint32_t count_;
  Layout layout_;
};

}  // namespace twofold::rays
