#include <algorithm>
#include <cstdio>

#include <strings.h>
#include <twofold/error.h>
#include <unistd.h>

#include "cli/commands.h"
#include "ptx/parser.h"
#include "report/table.h"
#include "runtime/config/settings.h"
#include "runtime/kernels/compiler_client.h"
#include "runtime/kernels/program_source.h"
#include "runtime/launch/logging.h"
#include "runtime/launch/planner.h"
#include "support/files.h"
#include "support/outputs.h"
#include "support/symbols.h"
#include "support/text.h"

namespace twofold::cli {
namespace {

constexpr size_t kMaxSourceBytes = size_t{16} << 20;
constexpr size_t kMaxPtxBytes = size_t{256} << 20;

constexpr std::array<std::pair<const char*, Architecture>, 5> kTargets{
    {{"nvidia", Architecture::Nvidia},
     {"x86", Architecture::X86},
     {"intel", Architecture::Intel},
     {"amd", Architecture::Amd},
     {"arm", Architecture::Arm}}};

// With no device to ask, what most have.
Target targetNamed(const std::string& name) {
  const auto* found =
      std::ranges::find(kTargets, name, [](const auto& target) { return target.first; });
  if (found == kTargets.end()) {
    throw UsageError(
        formatted("unknown target '{}'; choose from {}", name, join(targetNames(), ", ")));
  }
  constexpr uint32_t kAmpere = 8;
  return {
      found->second, found->second == Architecture::Nvidia ? kAmpere : 0,
      split(
          "cl_khr_fp64 cl_khr_fp16 cl_khr_byte_addressable_store cl_khr_global_int32_base_atomics "
          "cl_khr_global_int32_extended_atomics cl_khr_local_int32_base_atomics "
          "cl_khr_local_int32_extended_atomics cl_khr_int64_base_atomics "
          "cl_khr_int64_extended_atomics __opencl_c_fp64 __opencl_c_images __opencl_c_int64",
          " ")};
}

Variant variantFor(const Method& method, const Options& options, const CompileRequest& request) {
  const Target& target = request.target;
  if (isMultithreading(method.scheme)) return multithreadingVariant(method);
  if (method.scheme == Scheme::None && request.source.language == Language::Ptx) {
    return {.wrapping = Wrapping::None, .instrument = Instrument::None};
  }
  if (method.scheme == Scheme::Twice || method.scheme == Scheme::None) {
    return {.wrapping = Wrapping::Grid, .instrument = Instrument::None};
  }
  const bool full = method.scheme == Scheme::DiverseFull;
  const bool isCpu = target.architecture == Architecture::X86;
  const bool self =
      options.placement == Placement::Automatic ? !isCpu : options.placement == Placement::Self;
  return {.wrapping = self ? Wrapping::SelfPlaced : Wrapping::Grid,
          .instrument = full || isCpu ? Instrument::ShortFingerprint : Instrument::Fingerprint,
          .twinInputs = self && full,
          .stagger = !self && full};
}

bool leavesUnchanged(Scheme scheme) { return scheme == Scheme::Twice || scheme == Scheme::None; }

/// What becomes of one kernel.
struct Choice {
  KernelManifest kernel;
  Method method;
  Variant variant;
  /// Why it did not get the scheme that was asked for.
  std::string fallback;
  bool logs = false;

  /// Whether a run would try it with a log of its varying values next.
  bool needsLog() const {
    return !logs && kernel.isUnrepeatable &&
           (method.scheme == Scheme::Diverse || method.scheme == Scheme::DiverseFull);
  }
};

TableRow explain(const ArgumentInfo& argument, const Choice& choice) {
  const char* use = argument.read ? "read" : "unused";
  if (argument.written) use = argument.read ? "read and written" : "written";
  if (argument.atomic) use = "updated by atomics";
  const bool fingerprints =
      choice.variant.instrument == Instrument::Fingerprint || argument.orderDependent;
  const bool duplicated =
      choice.method.scheme == Scheme::DiverseFull && argument.kind == ArgumentKind::Buffer;
  const char* shadow = duplicated ? "the shadow reads a mirror" : "shared by both replicas";
  if (choice.logs) {
    shadow = argument.written ? "the shadow takes what it reads from a log, and hashes its stores"
                              : "shared by both replicas";
  } else if (argument.written && choice.variant.pairsLanes()) {
    shadow = "the twins compare each store, and one commits it";
  } else if (argument.written && !fingerprints) {
    shadow = "the shadow works on a mirror, which is compared";
  } else if (argument.written && choice.method.scheme == Scheme::Inter) {
    shadow = argument.droppable
                 ? "the shadow sends its stores to the primary"
                 : "the shadow works on a mirror and sends its stores to the primary";
  } else if (argument.written) {
    shadow = argument.droppable && !duplicated
                 ? "the shadow hashes its stores and drops them"
                 : "the shadow works on a mirror and hashes its stores";
  }
  return {argument.name, use, shadow};
}

std::string placeOf(const KernelManifest& kernel) {
  return kernel.location.empty() ? "" : ", at " + kernel.location;
}

void explain(const Choice& choice) {
  const auto& [kernel, method, variant, fallback, logs] = choice;
  const std::string name = readableName(kernel.name);
  std::string refusal = kernel.refusal;
  if (variant.wrapping == Wrapping::None && !method.byRule) {
    printMessage(refusal.empty()
                     ? formatted("kernel {} is printed again, without protection", name)
                     : formatted("kernel {} is left out: {}{}", name, refusal, placeOf(kernel)));
    return;
  }
  if (method.scheme == Scheme::None) refusal = whyNoScheme(method);
  if (method.scheme == Scheme::Twice && refusal.empty()) refusal = whyNotTwice(kernel);
  if (!refusal.empty()) {
    printMessage(formatted("kernel {} cannot be protected: {}{}", name, refusal, placeOf(kernel)));
    return;
  }
  if (!fallback.empty()) printMessage(formatted("kernel {} {}", name, fallback));
  printMessage(formatted("kernel {} can be protected by {}", name, nameOf(method.scheme)));
  std::vector<TableRow> rows;
  for (const ArgumentInfo& argument : kernel.arguments) {
    if (argument.kind == ArgumentKind::Buffer || argument.kind == ArgumentKind::Image) {
      rows.push_back(explain(argument, choice));
    }
  }
  if (kernel.followsPointers) {
    rows.push_back({"other pointers", kernel.writesThroughPointers ? "written" : "read",
                    variant.pairsLanes() || logs
                        ? "shared by both replicas"
                        : "the shadow works on mirrors of all allocations"});
  }
  std::fputs(formatTable(rows, "lll").c_str(), stderr);
}

// Again with each kernel's own scheme, and once more if one falls back or needs a log. Returns the
// code, which lacks the kernels that run unchanged.
std::string compileEach(CompileRequest request, const Options& options,
                        std::vector<Choice>& choices) {
  while (true) {
    request.ownVariants.clear();
    for (Choice& choice : choices) {
      choice.variant = choice.logs ? kLoggingVariant : variantFor(choice.method, options, request);
      if (!leavesUnchanged(choice.method.scheme))
        request.ownVariants[choice.kernel.name] = choice.variant;
    }
    if (request.ownVariants.empty()) return request.source.text;
    const CompileResult result = runCompiler(request);
    bool fellBack = false;
    for (const KernelManifest& kernel : result.kernels) {
      Choice& choice = *std::ranges::find(choices, kernel.name,
                                          [](const Choice& each) { return each.kernel.name; });
      choice.kernel = kernel;
      if (choice.needsLog()) choice.logs = fellBack = true;
      if (kernel.refusal.empty() || !isMultithreading(choice.method.scheme)) continue;
      choice.fallback = formatted("falls back from {} to diverse: {}{}",
                                  nameOf(choice.method.scheme), kernel.refusal, placeOf(kernel));
      choice.method.scheme = Scheme::Diverse;
      fellBack = true;
    }
    if (!fellBack) return result.code;
  }
}

ProgramSource ptxSource(const CompileArguments& arguments, std::string text) {
  if (!arguments.buildOptions.empty() || !arguments.defines.empty() ||
      !arguments.includeDirectories.empty()) {
    throw UsageError("PTX is already compiled, so it takes no definitions or build options");
  }
  if (targetNamed(arguments.target).architecture != Architecture::Nvidia) {
    throw UsageError(formatted("PTX runs on the target nvidia, not on {}", arguments.target));
  }
  return {.language = Language::Ptx, .name = arguments.file, .text = std::move(text)};
}

ProgramSource readSource(const CompileArguments& arguments) {
  const std::filesystem::path extension = std::filesystem::path(arguments.file).extension();
  const bool namedPtx = strcasecmp(extension.c_str(), ".ptx") == 0;
  std::string text = decodeText(readFile(arguments.file, namedPtx ? kMaxPtxBytes : kMaxSourceBytes),
                                arguments.file);
  if (namedPtx || ptx::looksLikePtx(text)) return ptxSource(arguments, std::move(text));
  std::string options = arguments.buildOptions;
  for (const std::string& define : arguments.defines) options += formatted(" \"-D{}\"", define);
  for (const std::string& path : arguments.includeDirectories)
    options += formatted(" \"-I{}\"", path);
  const std::string name = arguments.file.starts_with('-') ? "./" + arguments.file : arguments.file;
  ProgramSource source = captureSource(std::move(text), options, name);
  source.workingDirectory = std::filesystem::current_path();
  source.deviceMacros["__OPENCL_VERSION__"] = "300";
  return source;
}

}  // namespace

std::vector<std::string> targetNames() {
  std::vector<std::string> names;
  names.reserve(kTargets.size());
  for (const auto& [name, architecture] : kTargets) names.emplace_back(name);
  return names;
}

int compileCommand(const CompileArguments& arguments) {
  const Options& options = arguments.options;
  CompileRequest request{readSource(arguments), targetNamed(arguments.target)};
  std::vector sources{arguments.file};
  for (const auto& [path, text] : request.source.includes) sources.push_back(path);
  checkOutputs({{"--output", arguments.output, FileKind::GeneratedCode}}, sources, "source");
  const bool uniform = options.rules.empty() && !isMultithreading(options.scheme);
  // Otherwise this run only finds the kernels.
  request.variant = variantFor({uniform ? options.scheme : Scheme::Twice}, options, request);
  const CompileResult result = runCompiler(request);
  if (!result.error.empty()) {
    for (const std::string& line : split(result.error, "\n"))
      std::fputs((printable(line) + "\n").c_str(), stderr);
    throw UsageError(formatted("{} does not compile", arguments.file));
  }
  if (result.kernels.empty()) throw UsageError(formatted("{} holds no kernel", arguments.file));

  std::vector<Choice> choices;
  choices.reserve(result.kernels.size());
  for (const KernelManifest& kernel : result.kernels)
    choices.push_back({kernel, methodFor(options, kernel.name), request.variant});
  const bool transforms =
      !leavesUnchanged(options.scheme) || request.variant.wrapping == Wrapping::None;
  std::string code = transforms ? result.code : request.source.text;
  if (!uniform || std::ranges::any_of(choices, &Choice::needsLog))
    code = compileEach(std::move(request), options, choices);
  if (arguments.output.empty()) {
    writeAll(STDOUT_FILENO, code, "the standard output");
  } else {
    // Also code that stays as it was needs the mark, so that the next run may replace it.
    if (!beginsAs(FileKind::GeneratedCode, code))
      code = formatted("{}\n{}", kGeneratedCodeMark, code);
    writeOutput(arguments.output, code);
  }
  for (const Choice& choice : choices) explain(choice);
  return 0;
}

}  // namespace twofold::cli
