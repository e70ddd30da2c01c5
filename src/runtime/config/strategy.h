// What a scheme comes to for one launch: three choices, of which none implies that the kernel was
// rewritten.
#pragma once

#include <cstdint>

namespace twofold {

/// What keeps the replicas apart.
enum class Placing : uint8_t {
  /// Nothing: they run one after the other, wherever the hardware puts them.
  Unplaced,
  /// In one launch, each group picks its replica.
  SelfPlaced,
  /// Each replica is launched on its own half of the device.
  Partitions,
  /// One launch, whose groups are twice as wide.
  PairedLanes,
};

/// Which of the launch's buffers the shadow has its own copy of.
enum class Replication : uint8_t {
  /// Only those that it must: inputs are shared.
  Outputs,
  EveryBuffer,
};

enum class Comparison : uint8_t {
  /// There is one replica. It shows what a fault does unprotected, or has its buffers guarded.
  None,
  /// The buffers that were written, afterwards.
  Buffers,
  /// Hashes of what each replica stored.
  Fingerprints,
  /// Each store, before it is committed.
  Stores,
};

struct Strategy {
  Placing placing = Placing::SelfPlaced;
  Replication replication = Replication::Outputs;
  Comparison comparison = Comparison::Buffers;
};

}  // namespace twofold
