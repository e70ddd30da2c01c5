#include "runtime/sampling/opencl/sample.h"

#include <algorithm>
#include <atomic>

#include "support/text.h"

namespace twofold::opencl {
namespace {

// A device may have several contexts, each with a lock of its own.
std::atomic<size_t> claimedBytes = 0;

[[noreturn]] void refuse(const ArgumentInfo& argument, const char* why) {
  throw Unprotectable(ReasonCode::UnsupportedMemory,
                      formatted("its argument {} {}", argument.name, why));
}

void requireCopyable(const ArgumentInfo& info, const LaunchArgument& argument) {
  if (info.kind == ArgumentKind::Image || info.kind == ArgumentKind::Sampler)
    refuse(info, "is an image or a sampler");
  if (info.kind != ArgumentKind::Buffer) return;
  const auto* bytes = std::get_if<std::string>(&argument.value);
  if (bytes && bytes->find_first_not_of('\0') != std::string::npos)
    refuse(info, "is not a buffer that Twofold saw created");
  if (argument.region && argument.region.allocation->hostVisible())
    refuse(info, "is mapped or lies in the host's memory, where the host may write it meanwhile");
}

}  // namespace

ScratchClaim::ScratchClaim(size_t bytes) : bytes_(bytes) { claimedBytes += bytes; }

ScratchClaim::~ScratchClaim() { claimedBytes -= bytes_; }

std::unique_ptr<ScratchClaim> ScratchClaim::tryToMake(size_t bytes, size_t mostBytes) {
  std::unique_ptr<ScratchClaim> claim(new ScratchClaim(bytes));
  return claimedBytes <= mostBytes ? std::move(claim) : nullptr;
}

Sample::Sample(std::shared_ptr<RewrittenKernel> code, const KernelManifest& manifest,
               std::vector<LaunchArgument> arguments, const Grid& launchGrid)
    : kernel(std::move(code)), grid(launchGrid) {
  if (arguments.size() != manifest.arguments.size()) {
    throw Unprotectable(ReasonCode::CompilerFailed,
                        "Twofold's front end and the driver disagree about its parameters");
  }
  replayArguments_.resize(arguments.size());
  for (size_t index = 0; index < arguments.size(); ++index) {
    const ArgumentInfo& info = manifest.arguments[index];
    LaunchArgument& argument = arguments[index];
    requireCopyable(info, argument);
    if (info.kind != ArgumentKind::Buffer || !argument.region) {
      replayArguments_[index] = std::move(argument.value);
      continue;
    }
    const bool isRepeated = std::ranges::any_of(sources_, [&](const Source& other) {
      return other.region.overlaps(argument.region) && other.region.range == argument.region.range;
    });
    sources_.push_back(
        {index, std::get<std::shared_ptr<Memory>>(argument.value), argument.region, isRepeated});
    addPart({argument.region, info.written, info.atomic});
  }
  if (std::ranges::none_of(parts, &Part::isWritten))
    throw Unprotectable(ReasonCode::UnsupportedLaunch, "it writes no buffer");
  for (const Source& source : sources_) {
    const ArgumentInfo& info = manifest.arguments[source.argument];
    if (info.read && partOf(source).hasAtomics)
      refuse(info, "shares its memory with one that is updated by atomics");
  }
}

void Sample::addPart(Part part) {
  // The others do not overlap each other, so growing by one brings no further one into reach.
  std::erase_if(parts, [&](const Part& other) {
    if (!other.region.overlaps(part.region)) return false;
    ByteRange& range = part.region.range;
    const size_t begin = std::min(range.offset, other.region.range.offset);
    range = {begin, std::max(range.end(), other.region.range.end()) - begin};
    part.isWritten |= other.isWritten;
    part.hasAtomics |= other.hasAtomics;
    return true;
  });
  parts.push_back(std::move(part));
}

Sample::Part& Sample::partOf(const Source& source) {
  return *std::ranges::find_if(
      parts, [&](const Part& part) { return part.region.overlaps(source.region); });
}

size_t Sample::scratchBytes() const {
  size_t bytes = 0;
  for (const Part& part : parts) bytes += part.region.range.size * (part.isWritten ? 2 : 1);
  return bytes;
}

void Sample::copyInputs(Device& device, Queue& queue) {
  for (Part& part : parts) {
    part.inputs = device.allocate(part.region.range.size, {});
    if (part.isWritten) part.results = device.allocate(part.region.range.size, {});
  }
  for (const Source& source : sources_) {
    const Part& part = partOf(source);
    const ByteRange range = source.region.range;
    const size_t offset = range.offset - part.region.range.offset;
    const std::shared_ptr<Memory>& copy = part.isWritten ? part.results : part.inputs;
    replayArguments_[source.argument] = offset == 0 ? copy : copy->view(offset, range.size);
    if (!source.isRepeated) queue.copy(*source.memory, 0, *part.inputs, offset, range.size);
  }
}

void Sample::copyResults(Queue& queue) {
  for (const Source& source : std::exchange(sources_, {})) {
    const Part& part = partOf(source);
    const ByteRange range = source.region.range;
    if (!part.isWritten || source.isRepeated) continue;
    queue.copy(*source.memory, 0, *part.results, range.offset - part.region.range.offset,
               range.size);
  }
}

}  // namespace twofold::opencl
