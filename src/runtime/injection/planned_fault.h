// One fault of a campaign, drawn so that it depends only on the seed and the trial's number.
#pragma once

#include <twofold/campaign.h>

#include "manifest/injection_block.h"
#include "runtime/check/command_observer.h"

namespace twofold {

enum class Moment : uint8_t { Before, During, After };

class Allocation;

/// As MemoryAim. It holds only within one process.
struct Aim {
  const Allocation* allocation = nullptr;
  unsigned bits = 0;
};

struct PlannedFault {
  FaultModel model = FaultModel::Transient;
  /// Counts the processes of a run in the order in which they first use a device.
  uint32_t process = 0;
  std::string kernel;
  uint64_t launch = 0;
  /// For a transient fault.
  Role role = Role::Replicas;
  /// Of the buffer that the command works on, or that a fault in memory hits.
  uint32_t argument = 0;
  bool inMirror = false;
  Moment moment = Moment::During;
  InjectionBlock block;

  // As in Trial.
  std::string buffer;
  std::string site;
  std::string description;

  /// A survey may be given a fault that names no launch, only to narrow those that it draws.
  Aim aim;
};

/// SplitMix64, whose numbers, unlike those of the standard's distributions, are the same
/// everywhere.
class Dice {
 public:
  explicit Dice(std::initializer_list<uint64_t> seeds);

  uint64_t next();
  uint64_t below(uint64_t limit) { return next() % limit; }
  /// From 0 up to 1.
  double fraction() { return static_cast<double>(next() >> 11) * 0x1p-53; }

 private:
  uint64_t state_ = 0;
};

std::string nameOf(SiteKind kind);

// Each sets the block's corruptions, and returns them in words.
/// 1, 2 or 4 bits, a random value, or zero.
std::string drawTransientCorruption(Dice& dice, InjectionBlock& block);
/// So many bits; with 0, it is 1, 2 or 4.
std::string drawFlips(Dice& dice, InjectionBlock& block, unsigned bits = 0);
/// Also the kind of site.
std::string drawStuckBit(Dice& dice, InjectionBlock& block);

}  // namespace twofold
