// The messages between the runtime and twofold-compile.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <twofold/schemes.h>

#include "manifest/manifest.h"

namespace twofold {

/// Decides how a kernel reads its unit id.
enum class Architecture : uint8_t { Unknown, X86, Nvidia, Intel, Amd, Arm };

struct Target {
  Architecture architecture = Architecture::Unknown;
  /// On NVIDIA, the major compute capability.
  uint32_t generation = 0;
  /// The OpenCL extensions and features of the device.
  std::vector<std::string> extensions;
};

/// Bitcode is an offloaded kernel as the plugin embeds it. Its options are the three extents of a
/// group, and the result is plain PTX, which a second request can protect.
enum class Language : uint8_t { OpenCl, Ptx, Bitcode };

/// Stands in transformed PTX where a .maxntid directive may be put.
inline constexpr std::string_view kPtxGroupSizeMarker = "// twofold-group-size";

/// What the device's own compiler says to each question, or nothing if it does not define the name
/// in it. The answer to "NAME" is that macro's expansion; to "defined NAME", 1; and to a test such
/// as "__has_builtin(NAME)", its value.
using DriverAnswers = std::map<std::string, std::optional<std::string>>;
inline constexpr std::string_view kWhetherDefined = "defined ";

struct ProgramSource {
  Language language = Language::OpenCl;
  /// Appears in diagnostics.
  std::string name = "program.cl";
  std::string text;
  std::vector<std::string> options;
  std::string workingDirectory;
  /// Included files by absolute path, as they were when the program was built.
  std::map<std::string, std::string> includes;
  /// The files that __has_include would have found then.
  std::vector<std::string> testedFiles;
  /// When that was, in nanoseconds of the system clock. It is not encoded.
  int64_t capturedAt = 0;
  DriverAnswers deviceMacros;
  /// Of a program that was linked, the other sources. Each was compiled on its own.
  std::vector<ProgramSource> linked;
};

enum class Wrapping : uint8_t {
  /// One launch. Resident groups pick their replica by the unit that they landed on.
  SelfPlaced,
  /// One launch of the original grid for each replica, on a partition where there is one.
  Grid,
  /// Printed again with no protection. In PTX the kernel takes its original parameters alone, and
  /// the module holds its own copy of the variables.
  None,
  /// Unprotected, on a part of the original grid: see Parameter::FirstGroup. In PTX the kernel's
  /// own arguments are its original parameters alone.
  Part,
};

enum class Instrument : uint8_t {
  None,
  Fingerprint,
  /// Reports which group writes a given byte. In PTX, Parameter::WatchOffset is the byte's address
  /// in the original, and Parameter::WatchArgument is not used.
  Locate,
  /// Under Wrapping::Part, touches no buffer, and records the lines that each group would: see
  /// trace_table.h. Refuses a kernel in which those depend on data.
  Trace,
  /// Fingerprints of 32 bits each, beside a comparison of buffers. They tell a recovery whether a
  /// store went astray.
  ShortFingerprint,
};

enum class Injection : uint8_t { None, Transient, Stuck, Memory };

/// Twins that compare their stores while they run.
enum class Pairing : uint8_t {
  None,
  // Under Wrapping::Grid, in one launch whose groups are twice as wide.
  LanesByLocalMemory,
  LanesByShuffle,
  /// Under Wrapping::SelfPlaced and Instrument::Fingerprint. The order of arrival decides the side.
  Groups,
};

/// The values that the primary writes to a log, and that the shadow takes from there.
enum class Logging : uint8_t {
  None,
  /// Those that vary from run to run: results of atomics, clocks, and loads from what it writes.
  Varying,
  /// Those and every other load from a buffer, for inputs that may change while it runs.
  AllLoads,
};

/// One transformation of a kernel.
struct Variant {
  Wrapping wrapping = Wrapping::SelfPlaced;
  Instrument instrument = Instrument::Fingerprint;
  /// Under Wrapping::SelfPlaced, buffers that are only read get a twin too. Without it they must
  /// not overlap a written one.
  bool twinInputs = false;
  /// Under Wrapping::Grid, the groups start at Parameter::GroupStagger.
  bool stagger = false;
  /// Under Wrapping::Grid, only the addresses change: no group halts or records its unit. Under
  /// Wrapping::SelfPlaced, for Twofold's own kernels: one replica, and nothing else changes.
  bool bare = false;
  bool plantFault = false;
  /// In PTX, notes between which addresses of the heap order-dependent atomics land.
  bool boundAtomics = false;
  /// A write outside its argument's memory sets layout::kEscaped.
  bool flagStrays = false;
  /// Under Wrapping::SelfPlaced, the group that draws a chunk runs it for both replicas.
  bool sameUnit = false;
  Injection injection = Injection::None;
  Pairing pairing = Pairing::None;
  /// Of paired lanes: no group has more, counting both twins. A power of two.
  uint32_t mostLanes = 1024;
  /// Paired groups compare a hash after so many stores; with 0, each store itself.
  uint32_t storesPerHash = 0;
  Hash hash = Hash::Default;
  /// Under Wrapping::Part, for Grid::startsEarly.
  bool startsEarly = false;
  /// Under Wrapping::SelfPlaced and Instrument::Fingerprint. The shadow then needs no mirror.
  Logging logging = Logging::None;

  bool logs() const { return logging != Logging::None; }
  bool takesFingerprints() const {
    return instrument == Instrument::Fingerprint || instrument == Instrument::ShortFingerprint;
  }
  bool pairsLanes() const { return pairing != Pairing::None && pairing != Pairing::Groups; }
  auto operator<=>(const Variant&) const = default;
};

struct CompileRequest {
  ProgramSource source;
  Target target;
  Variant variant;
  /// Empty for all kernels.
  std::string kernel;
  /// If it is not empty, only these kernels are compiled, each as its own variant.
  std::map<std::string, Variant> ownVariants;
  /// The caller can answer CompileResult::questions. Otherwise clang's own answers stand.
  bool asksDriver = false;
};

struct CompileResult {
  /// The front end's diagnostics, if it rejected the source.
  std::string error;
  std::vector<KernelManifest> kernels;
  /// The transformed kernels, under their original names.
  std::string code;
  /// The options that `code` must be built with.
  std::vector<std::string> buildOptions;
  /// False if the source read a file that the request does not hold.
  bool reproducible = true;
  /// Those files.
  std::vector<std::string> otherFiles;
  /// What the source leaves to the driver's compiler, and ProgramSource::deviceMacros does not yet
  /// say. While there are any, nothing is compiled.
  std::vector<std::string> questions;
  /// The source that asks them: 0 for the request's own, and then those of ProgramSource::linked.
  uint32_t askingSource = 0;
};

std::string encode(const ProgramSource& source);
std::string encode(const CompileRequest& request);
std::string encode(const CompileResult& result);

/// Nothing, if the bytes are damaged or of another format version.
template <class Message>
std::optional<Message> decode(std::string_view bytes);

// For bundles, which outlive a release. So a new field needs a default that means what its absence
// did, and a new enumerator goes last.
/// The request without its defaults, and without what it says of the place where the program ran.
std::string lastingIdentity(CompileRequest request);
/// JSON of all but the code.
std::string toManifestText(const CompileResult& result, const Variant& variant);
std::optional<CompileResult> fromManifestText(std::string_view text);

}  // namespace twofold
