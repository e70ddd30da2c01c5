// The unchanged route on one device. Every launch, copy and fill is issued twice: as the program
// gave it on one half of the device, and with its addresses moved to the mirror on the other. The
// halves do not wait for each other until data leaves, or is used by something that runs once.
//
// It misses a fault that gives both halves the same wrong data. Its calls need the StateLock and
// may wait. They throw FaultDetected, but no DriverError: what the driver fails is listed as
// unprotected.
#pragma once

#include "runtime/unchanged/auditor.h"
#include "runtime/unchanged/graph_replicas.h"
#include "runtime/unchanged/launch_timer.h"

namespace twofold::cuda {

/// What a copy or a fill touches. Either may be empty, or lie outside the heap.
struct Transfer {
  Box read;
  Box written;
  /// The same as a command, if it can be one.
  std::optional<Command> command;
  /// The program takes it as done when the call returns.
  bool isBlocking = false;
};

class UnchangedRoute {
 public:
  struct Parts {
    std::shared_ptr<CudaDevice> device;
    const Options& options;
    const Recorder& recorder;
    AddressSpace& memory;
    const Mirrors& mirrors;
    Units& units;
    const Quarantine& quarantine;
    FaultToPlant& faultToPlant;
    /// Null outside one.
    std::shared_ptr<FlipCampaign> campaign;
    LaunchTimer& timer;
    const size_t& openCaptures;
    const std::multiset<uint64_t>& textures;
    /// Has the rest of the runtime take its verdicts, and trust none of its mirrors and baselines.
    std::function<void(const std::shared_ptr<Stream>&)> takeOver;
    /// Calls a function, and ends the process if that throws.
    std::function<void(const std::function<void()>&)> stopProgram;
  };

  /// Memory that has been compared, and whose mirror is stale. Keep it until the work that uses
  /// that memory once is enqueued.
  class Exposure {
   public:
    Exposure(UnchangedRoute& route, std::shared_ptr<Lane> lane);
    Exposure(const Exposure&) = delete;
    Exposure& operator=(const Exposure&) = delete;
    ~Exposure();

   private:
    UnchangedRoute* route_;
    std::shared_ptr<Lane> lane_;
    Activity::Scope call_;
  };

  /// Throws Unprotectable.
  static std::shared_ptr<UnchangedRoute> create(const Parts& parts);
  explicit UnchangedRoute(const Parts& parts);
  /// Call for each stream that the device had before.
  void watch(const std::shared_ptr<Stream>& stream);

  const CudaDevice& device() const { return *parts_.device; }
  const Halves& halves() const { return halves_; }
  /// One of its streams on a partition, to ask the driver with.
  CUstream partitionStream() const { return halves_.sides()[0]; }
  /// Call when a texture has come or gone.
  void noteChange() { map_.noteChange(); }

  /// Throws Unprotectable, and then it has not run.
  Journal::Tally launch(const std::shared_ptr<Stream>& stream, KernelCommand command);
  /// Call for each launch of a kernel that can be rewritten. Changing routes costs a comparison and
  /// a wait, so a program that keeps alternating stays on this one.
  bool shouldKeep(const std::shared_ptr<Stream>& stream, const UnchangedKernel& kernel);
  /// Calls `enqueue`, which enqueues it as the program asked, unless it is issued twice instead.
  CUresult transfer(const std::shared_ptr<Stream>& stream, const Transfer& transfer,
                    const std::function<CUresult()>& enqueue);

  // For graphs.
  /// Whether it can be part of one. Then it is ready for that.
  bool accepts(Command& command) const;
  /// Null if the driver fails.
  std::shared_ptr<const GraphReplicas> replicate(std::vector<Command> commands,
                                                 const GraphReplicas::Order& order);
  /// Replicas are valid for as long as this stays the same.
  uint64_t version() const { return map_.version(); }
  /// False if it has not run.
  bool launch(const std::shared_ptr<Stream>& stream, const GraphReplicas& graph);

  // For work that runs once.
  std::unique_ptr<Exposure> exposeAll(const std::shared_ptr<Stream>& stream);
  std::unique_ptr<Exposure> expose(const std::shared_ptr<Stream>& stream, const Ranges& ranges);
  std::unique_ptr<Exposure> exposeReachOf(const std::shared_ptr<Stream>& stream,
                                          const UnchangedKernel& kernel,
                                          const Parameters& parameters);
  /// For a table of addresses that was written where the mirror is stale.
  void noteStaleAddresses() { staleHoldsAddresses_ = true; }
  /// Whether work of this route may still use the mirror, which nothing else may do then.
  bool mayUseMirror() const { return auditor_.mirrorIsBusy(); }

  // For the program's other calls on a stream.
  /// Before one that only observes its work.
  void join(const std::shared_ptr<Stream>& stream);
  /// For one that later work must follow.
  void giveWay(const std::shared_ptr<Stream>& stream);
  void giveWayEverywhere() { lanes_.giveWayEverywhere(); }
  /// Before one that may make a stream wait for the program.
  void beforeHold();
  void beforeCapture();
  void beforeDestroying(const std::shared_ptr<Stream>& stream);
  /// The part of the program's wait for the device that the driver does not know of.
  CUresult synchronize();
  /// After the program has waited for any work.
  void afterWait();
  /// Compares all memory, if a launch awaits its comparison.
  void takeVerdicts();

  // For changes of the program's memory.
  void add(const MemoryEntry& entry);
  /// Work may still use it, unless it is a mapping.
  void remove(const MemoryEntry& entry);
  /// Compares it, and has it without a mirror from then on.
  void withdraw(const MemoryEntry& entry);
  /// For memory that was withdrawn, and then given itself as its mirror.
  void noteSharedByReplicas(const MemoryEntry& entry) { map_.noteSharedByReplicas(entry); }
  /// Gives back about that much device memory.
  void makeRoom(size_t bytes);
  /// Before code is unloaded, or the context or the process ends.
  void settle();

 private:
  class Entered;

  template <class Action>
  bool attempt(const Action& action);
  std::shared_ptr<Lane> prepare(const std::shared_ptr<Stream>& stream);
  CUresult issueTwice(Lane& lane, const std::function<CUresult(size_t, CUstream)>& issueOn);
  CUresult issueTimed(Lane& lane, const KernelCommand& command,
                      const std::function<CUresult()>& issueIt);
  void awaitHolds();
  bool ranInTrial(Lane& lane, const KernelCommand& command, bool getsFlip);
  bool followed(const std::shared_ptr<Stream>& stream, const Transfer& transfer,
                const std::function<CUresult()>& enqueue, std::optional<CUresult>& status);
  std::unique_ptr<Exposure> expose(const std::shared_ptr<Stream>& stream, const Ranges& read,
                                   const Ranges& written, bool followsAddresses);
  void noteLaunched(const KernelCommand& command, bool wasTried);

  Parts parts_;
  Comparer comparer_;
  Halves halves_;
  Lanes lanes_;
  MirrorMap map_;
  Workspace work_;
  PlantedFlip planted_;
  Ledger ledger_;
  Investigator investigator_;
  Auditor auditor_;
  /// Stale memory holds addresses, which the next launch that runs once may follow anywhere.
  bool staleHoldsAddresses_ = false;
  uint32_t handOvers_ = 0;
  uint32_t rewritableInARow_ = 0;
};

}  // namespace twofold::cuda
