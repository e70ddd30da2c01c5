#include "report/record_head.h"

#include <fcntl.h>
#include <twofold/error.h>
#include <unistd.h>

#include "report/origin_reader.h"
#include "report/record_kind.h"
#include "support/files.h"

namespace twofold {
namespace {

std::string bytesAt(const FileDescriptor& file, off_t start, size_t most) {
  std::string bytes(most, '\0');
  bytes.resize(
      static_cast<size_t>(std::max<ssize_t>(0, pread(file.get(), bytes.data(), most, start))));
  return bytes;
}

// The record as JSON, without its kernels. Empty if they are not where they should be.
std::string headOf(const std::string& path) {
  constexpr size_t kLongestHead = size_t{64} << 10;
  constexpr std::string_view kKernels = ",\n  \"kernels\": [\n";
  constexpr std::string_view kEnd = "\n    }\n  ]\n}\n";
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return "";
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const off_t size = lseek(file.get(), 0, SEEK_END);
  if (bytesAt(file, size - std::ssize(kEnd), kEnd.size()) != kEnd) return "";
  const std::string head = bytesAt(file, 0, kLongestHead);
  const size_t end = head.find(kKernels);
  return end == std::string::npos ? "" : head.substr(0, end) + "}";
}

RunOutcome outcomeIn(const JsonField& root) {
  RunOutcome outcome{.origin = readOrigin(root)};
  if (root.find("program_status") || !root.has("program_status")) outcome.programStatus = 0;
  if (root.find("watch")) outcome.watch.emplace();
  outcome.record.processes = readProcesses(root);
  for (const JsonField& device : root["by_device"].elements()) {
    outcome.record.kernels.push_back({.device = device["name"].text(),
                                      .launches = device["compared"].count(),
                                      .deviceUuid = device.textOr("uuid")});
  }
  return outcome;
}

}  // namespace

std::optional<RunOutcome> readHeadOfRun(const std::string& file) {
  const std::string head = headOf(file);
  if (head.empty()) return std::nullopt;
  try {
    const JsonField root = JsonField::parse(head, file);
    if (kindOf(root, file) != RecordKind::Run || !root.has("by_device") ||
        root["faults"]["detected"].count() != 0 || !root["faults"]["events"].elements().empty())
      return std::nullopt;
    return outcomeIn(root);
  } catch (const UsageError&) {
    // Whoever reads it whole names the damage.
    return std::nullopt;
  }
}

}  // namespace twofold
