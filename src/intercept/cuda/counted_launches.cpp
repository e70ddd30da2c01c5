#include "intercept/cuda/counted_launches.h"

#include <bit>

namespace twofold::cuda {
namespace {

// A model's step has a few hundred kernels. Each key may take one of a few neighbouring places.
constexpr size_t kPlaces = 1024;
constexpr size_t kNeighbours = 4;
using Table = std::array<CountedLaunch, kPlaces + kNeighbours>;

// These need no destructor, so they can be read from a thread's last moments.
thread_local Table* table = nullptr;
thread_local bool threadIsEnding = false;

struct TableOwner {
  TableOwner() { table = &places; }
  TableOwner(const TableOwner&) = delete;
  TableOwner& operator=(const TableOwner&) = delete;
  ~TableOwner() {
    table = nullptr;
    threadIsEnding = true;
  }

  Table places;
};

}  // namespace

CountedLaunch* countedLaunchFor(const CountedLaunch::Key& key) {
  if (!table) {
    if (threadIsEnding) return nullptr;
    static thread_local const auto owner = std::make_unique<TableOwner>();
  }
  constexpr uint64_t kSpreading = 0x9E3779B97F4A7C15;
  const uint64_t hash =
      (std::bit_cast<uint64_t>(key.kernel) ^ std::bit_cast<uint64_t>(key.stream) << 1) * kSpreading;
  const auto near =
      std::span(*table).subspan(hash >> (64 - std::countr_zero(kPlaces)), kNeighbours);
  CountedLaunch* oldest = &near.front();
  for (CountedLaunch& place : near) {
    if (place.key == key) return &place;
    if (place.generation < oldest->generation) oldest = &place;
  }
  return oldest;
}

}  // namespace twofold::cuda
