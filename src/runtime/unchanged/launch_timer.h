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
    /// How many launches this timing stands for.
    uint64_t launches = 1;
  };

  explicit LaunchTimer(CudaDevice& device) : device_(&device) {}

  /// How many launches of a kernel, from the one with this number on, are not timed. Numbers count
  /// from 0.
  static uint32_t untimedFrom(uint64_t launch);
  /// For how many launches a timing of this one stands, so that slow first ones count only once.
  static uint64_t weightOf(uint64_t launch);
  /// Nothing, unless the launch with this number is to be timed.
  std::optional<Events> start(uint64_t launch, CUstream stream);
  /// The time is shared out equally among the tallies. `unprotectedShare` is the part of it that
  /// the work would have taken without Twofold.
  void stop(Events events, CUstream stream, std::vector<Journal::Tally> tallies,
            double unprotectedShare = 1);
  /// Takes in the launches that have completed. Does not wait.
  void collect();

 private:
  struct Running {
    Events events;
    std::vector<Journal::Tally> tallies;
    double unprotectedShare = 1;
  };

  std::optional<Events> takeEvents();

  CudaDevice* device_;
  std::deque<Running> running_;
  std::vector<Events> spare_;
};

}  // namespace twofold::cuda
