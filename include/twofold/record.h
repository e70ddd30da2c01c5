#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace twofold {

/// The sorted ids of the physical units that each replica used.
using ReplicaUnits = std::array<std::vector<uint32_t>, 2>;

/// How many sampled chunks started this long before or after their twin: under 1 µs, under 10 µs,
/// and so on. The last counts 10 ms and more.
using TwinGaps = std::array<uint64_t, 6>;

struct Latency {
  double meanSeconds = 0;
  double longestSeconds = 0;
};

/// What `twofold watch` did with the launches that it drew.
struct Sampling {
  /// Those that were run again and compared.
  uint64_t samples = 0;
  /// Those that could not be. The launches themselves are listed under their reasons.
  uint64_t skips = 0;
  /// The samples that differed, for a cause that could not be shown to be a fault.
  uint64_t unexplained = 0;
  /// The device time of the program's own launches that were compared.
  double comparedSeconds = 0;
  /// The time that sampling added.
  double overheadSeconds = 0;

  Sampling& operator+=(const Sampling& more) {
    samples += more.samples;
    skips += more.skips;
    unexplained += more.unexplained;
    comparedSeconds += more.comparedSeconds;
    overheadSeconds += more.overheadSeconds;
    return *this;
  }
  bool operator==(const Sampling&) const = default;
};

/// The launches of one kernel that were protected, or that were not for one reason.
struct KernelRecord {
  std::string name;
  std::string scheme;
  std::string device;
  uint64_t launches = 0;
  std::optional<std::string> unprotectedReason;
  ReplicaUnits units;
  /// The device time that these launches would take unprotected, estimated from a sample of them.
  /// Only on CUDA.
  std::optional<double> seconds;
  /// From a launch until the host knew its verdict, which it asks for only when it needs it.
  std::optional<Latency> verdictLatency;
  /// All zero where the device has no clock that Twofold can read, or the scheme keeps no records.
  TwinGaps twinGaps{};
  /// Tells identical devices apart. Empty if unknown.
  std::string deviceUuid;
  /// The kind of `unprotectedReason`, such as "no_source". Unlike that text, it never changes.
  std::string reasonCode;
  /// How its launches were protected: "rewritten" or "unchanged". Empty if they were not, or if a
  /// record does not say.
  std::string route;
  /// The file that brought the kernel into its process, such as "libcudnn.so.9". Only on CUDA.
  std::string library;
  /// All zero outside `twofold watch`.
  Sampling sampling;
  /// Why the user accepts that these launches were not protected. Empty if they did not.
  std::string acceptedBecause;
};

struct FaultRecord {
  /// "mismatch" if the replicas disagreed; "checker" if their agreement could not be shown;
  /// "deadline" if the launch did not end in time; "guard" if a buffer is corrupt.
  std::string kind;
  std::string kernel;
  /// Counts the launches of this kernel in its process, from 1.
  uint64_t launch = 0;
  /// The first and last of the groups that hold the first difference, counting x fastest.
  std::optional<std::array<uint32_t, 2>> groups;
  ReplicaUnits units;
  std::string description;
  std::string device;
  /// Two replicas agreed on the result, from intact inputs.
  bool recovered = false;
  /// "transient", "permanent" or "unexplained". Empty if none was made.
  std::string diagnosis;
  /// The units that were found bad. Except under `twofold watch`, they were left out from then on.
  std::vector<uint32_t> quarantined;
  /// What Twofold found out and did, as a sentence.
  std::string resolution;
  double secondsToVerdict = 0;
  /// From the verdict, if it was recovered.
  std::optional<double> secondsToRecovery;
  /// What showed that the inputs of a recovered launch were intact: any of "duplicate",
  /// "checkpoint", "baseline", "ecc" and "loads". Empty if the launch reads no memory.
  std::vector<std::string> evidence;
  std::string deviceUuid;
  /// The id of the process in which it happened. 0 if unknown.
  uint32_t process = 0;
  /// The units that it was traced to.
  std::vector<uint32_t> badUnits;
  /// What the program had named its current step when the fault was found. Empty if it had not.
  std::string step;
  /// The program was told of it and went on, as it had asked, instead of being stopped.
  bool raised = false;
  /// It was traced to a unit that the fault which the options plant does not explain.
  bool besidePlanted = false;
};

/// A text is empty where the driver does not say.
struct DeviceRecord {
  std::string name;
  std::string uuid;
  std::string pciAddress;
  std::string driver;

  bool operator==(const DeviceRecord&) const = default;
};

/// A process that used a device.
struct ProcessRecord {
  uint32_t id = 0;
  /// As torchrun, MPI or Slurm numbered it.
  std::optional<uint64_t> rank;
  /// The path of its executable.
  std::string program;
  /// "xxh128:" and the hash of that file. Empty if it cannot be read.
  std::string programHash;
  /// Of the devices that it used.
  std::vector<std::string> deviceUuids;

  bool operator==(const ProcessRecord&) const = default;
};

struct RunRecord {
  std::vector<KernelRecord> kernels;
  std::vector<FaultRecord> faults;
  uint64_t protectedLaunches = 0;
  uint64_t unprotectedLaunches = 0;
  uint64_t plantedFaults = 0;
  /// Problems that cost time but no protection, such as an unwritable cache.
  std::vector<std::string> notes;
  /// The errors, other than faults, for which `twofold run` ended a process. The library throws.
  std::vector<std::string> stops;
  /// Why there may have been launches that are not counted here, such as a process out of reach.
  std::vector<std::string> gaps;
  std::vector<DeviceRecord> devices;
  /// Only under `twofold run`.
  std::vector<ProcessRecord> processes;
};

}  // namespace twofold
