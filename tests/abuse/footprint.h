// For the client programs: whether a process grows while it repeats some work.
#pragma once

#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <functional>
#include <thread>

#include <malloc.h>
#include <unistd.h>

namespace client {

struct Footprint {
  static Footprint now() {
    malloc_trim(0);
    const struct mallinfo2 heap = mallinfo2();
    size_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    return {heap.uordblks + heap.hblkhd, pages * getpagesize(),
            std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {})};
  }

  size_t heapBytes = 0;
  size_t residentBytes = 0;
  ptrdiff_t openFiles = 0;
};

/// Does the rounds in two halves, and compares the process after each. Prints both footprints.
/// `driversLeak` is in bytes for each round.
inline bool staysFlat(size_t rounds, const std::function<void(size_t)>& doRounds,
                      size_t driversLeak = 0) {
  doRounds(rounds / 2);
  const Footprint before = Footprint::now();
  doRounds(rounds - rounds / 2);
  // Less than the smallest block that malloc gives, for each round.
  const size_t heapSlack = std::min<size_t>(rounds / 2 * 31, 128 << 10) + rounds / 2 * driversLeak;
  constexpr size_t kResidentSlack = 4 << 20;
  Footprint after;
  bool flat = false;
  // Drivers free some objects later, on their own threads.
  for (int attempt = 0; attempt < 500 && !flat; ++attempt) {
    if (attempt != 0) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    after = Footprint::now();
    flat = after.heapBytes <= before.heapBytes + heapSlack &&
           after.residentBytes <= before.residentBytes + kResidentSlack &&
           after.openFiles <= before.openFiles;
  }
  for (const Footprint& each : {before, after}) {
    std::printf("%zu bytes of heap, %zu resident, %td files\n", each.heapBytes, each.residentBytes,
                each.openFiles);
  }
  std::fflush(stdout);
  return flat;
}

}  // namespace client
