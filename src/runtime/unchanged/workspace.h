#pragma once

#include "runtime/unchanged/lanes.h"
#include "runtime/unchanged/mirror_map.h"
#include "runtime/unchanged/unchanged_kernel.h"

namespace twofold::cuda {

/// What all parts of one device's unchanged route work with.
struct Workspace {
  const Api& api;
  CudaDevice& device;
  const Options& options;
  const Recorder& recorder;
  Comparer& comparer;
  Halves& halves;
  Lanes& lanes;
  MirrorMap& map;
};

}  // namespace twofold::cuda
