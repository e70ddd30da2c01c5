// Gives each of the program's streams a stream on each partition, and keeps the three in order. The
// two run ahead on their own, and meet the program's stream only when something else is put on
// that. Its calls need the StateLock. Failures throw DriverError.
#pragma once

#include "runtime/launch/stream.h"
#include "runtime/unchanged/halves.h"

namespace twofold::cuda {

struct Lane {
  std::weak_ptr<Stream> stream;
  CUstream handle = nullptr;
  /// It belongs to the context that has the partitions.
  bool isOwn = false;
  /// It and the legacy stream wait for each other.
  bool isBlocking = false;
  /// Whoever issues a command on both sides holds it, so that both see the same order.
  Turn turn;

  std::array<Owned<CUstream>, 2> sides;
  uint32_t halvesVersion = 0;
  // How many commands the sides were given; and how many of those the stream waits for, the legacy
  // stream waits for, and have ended.
  uint64_t issued = 0;
  uint64_t joined = 0;
  uint64_t joinedByLegacy = 0;
  uint64_t ended = 0;
  /// How many of the legacy lane's commands the stream waits for.
  uint64_t joinedOfLegacy = 0;
  /// The calls on streams that it waits for by itself, as counted at its own last call.
  uint64_t otherCallsSeen = 0;
  /// The stream has work that the sides do not wait for yet.
  bool sidesMustWait = true;
  /// The stream has work that touches memory, and nothing watches its end yet.
  bool hasUnwatchedWork = false;
};

class Lanes {
 public:
  Lanes(std::shared_ptr<CudaDevice> device, const Halves& halves);

  /// For a stream of any context. Call it from a thread that can name the stream.
  std::shared_ptr<Lane> of(const std::shared_ptr<Stream>& stream);
  /// For work that a stream held before there were lanes.
  void watch(const std::shared_ptr<Stream>& stream);
  /// Before the program destroys the stream.
  void remove(const std::shared_ptr<Stream>& stream);

  /// The stream's next command will follow all earlier ones. Enough for one that only observes.
  void join(Lane& lane);
  /// The same, and the sides' next commands will follow it.
  void giveWay(Lane& lane);
  void giveWayEverywhere();
  /// For commands that follow all earlier ones. Count them in `issued` afterwards.
  Sides fork(Lane& lane);
  /// Call before a capture begins, and after each command during one: a stream that takes part in
  /// it cannot be watched any more.
  void watchAll();

  /// Whether all work on the sides has ended, and all other work that touches memory.
  bool areIdle();
  /// Waits until the condition holds, and says whether it does. Work may be waiting for the
  /// program, so it gives up in the end: after a second if a stream is known to be held.
  bool await(const std::function<bool()>& condition,
             std::chrono::seconds patience = std::chrono::seconds(30));
  /// Waits a second at most for the sides of all other lanes, and says whether they have ended.
  bool awaitOtherSides(const Lane& own);
  /// For the program's own wait for the device. May wait, for as long as it takes.
  CUresult synchronize();
  /// Whether a stream is known to be behind work that may wait for the program.
  bool anyIsHeld();
  /// Whether the stream's work has ended.
  bool hasEnded(CUstream stream) const;

 private:
  bool haveEnded(Lane& lane) const;
  void makeWait(CUstream waiting, CUstream awaited);
  void waitForSides(CUstream waiting, const Lane& lane);
  void keepImplicitOrder(Lane& lane);

  std::shared_ptr<CudaDevice> device_;
  const Api* api_;
  const Halves* halves_;
  Owned<CUevent> marker_;
  std::map<const Stream*, std::shared_ptr<Lane>> lanes_;
  std::shared_ptr<Lane> legacy_;
  /// Those whose streams are gone, while their sides still work.
  std::vector<std::shared_ptr<Lane>> orphans_;
  std::vector<std::weak_ptr<Stream>> earlier_;
  std::vector<std::function<bool()>> watched_;
  uint64_t legacyCalls_ = 0;
  uint64_t blockingCalls_ = 0;
  /// Set from a wait that was given up until one that succeeds, with whether a stream was held.
  std::optional<bool> gaveUpWhileHeld_;
};

}  // namespace twofold::cuda
