#include <algorithm>
#include <cstdio>

#include <strings.h>
#include <twofold/error.h>
#include <unistd.h>

#include "cli/commands.h"
#include "ptx/parser.h"
#include "report/table.h"
#include "runtime/compiler_client.h"
#include "runtime/launch_plan.h"
#include "runtime/program_source.h"
#include "runtime/settings.h"
#include "support/files.h"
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

Variant variantFor(const Options& options, const CompileRequest& request) {
  const Target& target = request.target;
  if (options.scheme == Scheme::None && request.source.language == Language::Ptx) {
    return {.wrapping = Wrapping::None, .instrument = Instrument::None};
  }
  if (options.scheme == Scheme::Twice || options.scheme == Scheme::None) {
    return {.wrapping = Wrapping::Grid, .instrument = Instrument::None};
  }
  const bool full = options.scheme == Scheme::DiverseFull;
  const bool isCpu = target.architecture == Architecture::X86;
  const bool self =
      options.placement == Placement::Automatic ? !isCpu : options.placement == Placement::Self;
  return {.wrapping = self ? Wrapping::SelfPlaced : Wrapping::Grid,
          .instrument = full || isCpu ? Instrument::None : Instrument::Fingerprint,
          .twinInputs = self && full,
          .stagger = !self && full};
}

TableRow explain(const ArgumentInfo& argument, const Options& options, const Variant& variant) {
  const char* use = argument.read ? "read" : "unused";
  if (argument.written) use = argument.read ? "read and written" : "written";
  if (argument.atomic) use = "updated by atomics";
  const bool fingerprints =
      variant.instrument == Instrument::Fingerprint || argument.orderDependent;
  const bool duplicated =
      options.scheme == Scheme::DiverseFull && argument.kind == ArgumentKind::Buffer;
  const char* shadow = duplicated ? "the shadow reads a mirror" : "shared by both replicas";
  if (argument.written && !fingerprints) {
    shadow = "the shadow works on a mirror, which is compared";
  } else if (argument.written) {
    shadow = argument.droppable && !duplicated
                 ? "the shadow hashes its stores and drops them"
                 : "the shadow works on a mirror and hashes its stores";
  }
  return {argument.name, use, options.scheme == Scheme::None ? "" : shadow};
}

void explain(const KernelManifest& kernel, const Options& options, const Variant& variant) {
  const std::string name = readableName(kernel.name);
  const std::string place = kernel.location.empty() ? "" : ", at " + kernel.location;
  std::string refusal = kernel.refusal;
  if (variant.wrapping == Wrapping::None) {
    printMessage(refusal.empty() ? formatted("kernel {} is printed again, without protection", name)
                                 : formatted("kernel {} is left out: {}{}", name, refusal, place));
    return;
  }
  if (options.scheme == Scheme::None) refusal = kNoScheme;
  if (options.scheme == Scheme::Twice && refusal.empty()) refusal = whyNotTwice(kernel);
  if (!refusal.empty()) {
    printMessage(formatted("kernel {} cannot be protected: {}{}", name, refusal, place));
    return;
  }
  printMessage(formatted("kernel {} can be protected by {}", name, nameOf(options.scheme)));
  std::vector<TableRow> rows;
  for (const ArgumentInfo& argument : kernel.arguments) {
    if (argument.kind == ArgumentKind::Buffer || argument.kind == ArgumentKind::Image) {
      rows.push_back(explain(argument, options, variant));
    }
  }
  if (kernel.followsPointers) {
    rows.push_back({"other pointers", kernel.writesThroughPointers ? "written" : "read",
                    "the shadow works on mirrors of all allocations"});
  }
  std::fputs(formatTable(rows, "lll").c_str(), stderr);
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
  std::error_code ignored;
  if (std::filesystem::equivalent(arguments.file, arguments.output, ignored)) {
    throw UsageError(formatted("the output would overwrite the source {}", arguments.file));
  }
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
  CompileRequest request{readSource(arguments), targetNamed(arguments.target)};
  request.variant = variantFor(arguments.options, request);
  const CompileResult result = runCompiler(request);
  if (!result.error.empty()) {
    for (const std::string& line : split(result.error, "\n"))
      std::fputs((printable(line) + "\n").c_str(), stderr);
    throw UsageError(formatted("{} does not compile", arguments.file));
  }
  if (result.kernels.empty()) throw UsageError(formatted("{} holds no kernel", arguments.file));

  const bool transforms = arguments.options.scheme == Scheme::Diverse ||
                          arguments.options.scheme == Scheme::DiverseFull ||
                          request.variant.wrapping == Wrapping::None;
  const std::string& code = transforms ? result.code : request.source.text;
  if (arguments.output.empty()) {
    writeAll(STDOUT_FILENO, code, "the standard output");
  } else {
    replaceFile(arguments.output, code);
  }
  for (const KernelManifest& kernel : result.kernels)
    explain(kernel, arguments.options, request.variant);
  return 0;
}

}  // namespace twofold::cli
