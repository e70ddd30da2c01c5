// Times a sample of a context's launches with events, for the protected share of GPU time.
#pragma once

#include <deque>

#include "device/cuda/device.h"
#include "record/journal.h"

namespace twofold::cuda {

class LaunchTimer {
 public:
  struct Events {
    Owned<CUevent> start;
    Owned<CUevent> stop;
  };

  explicit LaunchTimer(CudaDevice& device) : device_(&device) {}

  /// Nothing, unless a kernel's launch with this number, from 0, is to be timed. The caller records
  /// the start.
  std::optional<Events> eventsFor(uint64_t launch);
  /// The time is shared out equally among the tallies.
  void stop(Events events, CUstream stream, std::vector<Journal::Tally> tallies);
  /// Takes in the launches that have completed. Does not wait.
  void collect();

 private:
  struct Running {
    Events events;
    std::vector<Journal::Tally> tallies;
  };

  CudaDevice* device_;
  std::deque<Running> running_;
  std::vector<Events> spare_;
};

}  // namespace twofold::cuda
