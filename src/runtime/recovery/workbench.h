// What diagnosis and recovery work with on one stream. It has a site of its own, so that the
// evidence in the failed launch's site stays as it is. All of its calls wait.
#pragma once

#include "runtime/check/checker.h"
#include "runtime/memory/block_summer.h"
#include "runtime/units/units.h"

namespace twofold {

class Workbench {
 public:
  Workbench(Checker& ofDevice, Units& deviceUnits, BlockSummer& blockSummer)
      : checker(ofDevice), units(deviceUnits), summer(blockSummer) {}

  /// For one launch at a time. Its slot and halt are zeroed; its records are what the last left.
  const LaunchSite& freshSite(Queue& queue);
  /// Through a copy, since the program's buffer may forbid the host to read it.
  std::vector<std::byte> read(Queue& queue, Memory& memory, ByteRange range);

  Checker& checker;
  Units& units;
  BlockSummer& summer;

 private:
  LaunchSite site_;
  std::shared_ptr<Memory> staging_;
  size_t stagingBytes_ = 0;
};

}  // namespace twofold
