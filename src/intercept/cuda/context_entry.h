// What Twofold keeps for one of the program's CUDA contexts. The interceptor's lock guards it, and
// its calls may wait.
#pragma once

#include "runtime/memory/address_space.h"
#include "runtime/protector.h"
#include "runtime/unchanged/route.h"

namespace twofold::cuda {

class ContextEntry {
 public:
  ContextEntry(std::shared_ptr<CudaDevice> opened, std::shared_ptr<Run> run,
               std::shared_ptr<OpaqueWork> opaqueWork, bool primary);

  /// `mayWait` is false while a graph is being captured.
  std::shared_ptr<Stream> streamFor(CUstream handle, bool mayWait);
  /// Before the program destroys it. Its work goes on without it, so this does not wait for that.
  void detachStream(CUstream handle, bool mayWait,
                    std::span<const std::shared_ptr<UnchangedRoute>> routes);

  std::vector<std::shared_ptr<Stream>> streams() const;
  /// Waits for the work that may be waiting for the program. Throws Unprotectable if it lasts.
  void awaitHolds() const;
  /// Collects the verdicts of all its streams. With none pending it makes no call of the driver.
  void settle();
  /// Calls `synchronize`, which waits for all of the context's work, without the lock. Then it
  /// settles, and gives back what was retired before.
  CUresult awaitIdle(const std::function<CUresult()>& synchronize);
  CUresult awaitIdle();

  /// For memory that the program has freed, and that work may still use. It stays until `hasEnded`
  /// says so, or without that until the context is idle.
  void retire(MemoryEntry memory, std::function<bool()> hasEnded);
  /// Gives back what no work uses any more, and says how many bytes remain. Does not wait.
  size_t reclaim();

  const std::shared_ptr<CudaDevice> device;
  const std::shared_ptr<Protector> protector;
  const bool isPrimary;
  LaunchTimer timer;
  /// Only a primary context has one, once a launch has needed it.
  std::weak_ptr<UnchangedRoute> route;
  /// For each stream, the generation of OpaqueWork in which it last prepared for such work.
  std::map<const Stream*, uint64_t> preparedStreams;
  /// The program's calls that may be destroying it, after which its handle may name another.
  Activity endings;

 private:
  struct Retired {
    MemoryEntry memory;
    std::function<bool()> hasEnded;
  };
  struct Detached {
    std::shared_ptr<Stream> stream;
    std::function<bool()> hasEnded;
  };

  void limitPerThreadStreams();
  void dropEndedStreams();

  /// By handle and, for CU_STREAM_PER_THREAD, by thread.
  std::map<std::pair<CUstream, uint64_t>, std::shared_ptr<Stream>> streams_;
  std::vector<Detached> detached_;
  std::vector<Retired> retired_;
};

}  // namespace twofold::cuda
