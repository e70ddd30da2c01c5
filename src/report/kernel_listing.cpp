#include "report/kernel_listing.h"

#include <algorithm>

#include "report/kernel_groups.h"
#include "report/phrases.h"
#include "report/table.h"
#include "support/text.h"

namespace twofold {
namespace {

using Kernels = std::vector<const KernelRecord*>;

/// As formatTable puts before each column.
constexpr size_t kGap = 2;
constexpr size_t kLongestLabel = 28;

Lines linesOf(const std::vector<TableRow>& rows, std::string_view alignment) {
  return split(formatTable(rows, alignment), "\n");
}

size_t widthOf(const Lines& lines) {
  size_t width = 0;
  for (const std::string& line : lines) width = std::max(width, columnsOf(line));
  return width;
}

size_t columnsLeftBy(size_t used) { return kScreenColumns - std::min(used, kScreenColumns); }

std::string shareOfTime(const std::optional<double>& seconds, const DeviceTime& time) {
  if (!seconds) return "-";
  const double percent = 100 * (*seconds / (time.protectedSeconds + time.unprotectedSeconds));
  return percent < 0.1 ? "<0.1%" : formatted("{:.1f}%", percent);
}

// A UUID's first group tells the devices of one host apart.
std::string shortLabelOf(const KernelRecord& kernel) {
  constexpr size_t kFirstGroupEnd = 12;
  return kernel.deviceUuid.empty() ? fitted(kernel.device, kLongestLabel)
                                   : kernel.deviceUuid.substr(0, kFirstGroupEnd);
}

// What follows a protected kernel's name if it was not rewritten under the run's scheme.
std::string suffixOf(const KernelRecord& kernel, const std::string& schemeOfRun) {
  if (kernel.unprotectedReason) return "";
  if (kernel.route == "unchanged") return " (unchanged)";
  return kernel.scheme == schemeOfRun ? "" : " (" + fitted(kernel.scheme, kLongestLabel) + ")";
}

// The columns that both tables by kernel begin with, then `rest`, which is aligned to the left.
Lines kernelColumns(const RunOutcome& outcome, const char* title, const Kernels& kernels,
                    size_t nameColumns, const std::vector<TableRow>& rest) {
  const bool namesDevices = outcome.record.devices.size() > 1;
  const auto time = deviceTimeOf(outcome.record);
  std::vector<TableRow> rows{{title}};
  if (namesDevices) rows.back().emplace_back("device");
  rows.back().emplace_back("launches");
  if (time) rows.back().emplace_back("time");
  for (const KernelRecord* kernel : kernels) {
    TableRow& row = rows.emplace_back(
        TableRow{fitted(kernel->name, nameColumns) + suffixOf(*kernel, outcome.scheme)});
    if (namesDevices) row.push_back(shortLabelOf(*kernel));
    row.push_back(std::to_string(kernel->launches));
    if (time) row.push_back(shareOfTime(kernel->seconds, *time));
  }
  for (size_t index = 0; index < rest.size(); ++index)
    std::ranges::copy(rest[index], std::back_inserter(rows.at(index)));
  return linesOf(rows, formatted("l{}r{}ll", namesDevices ? "l" : "", time ? "r" : ""));
}

constexpr size_t kLongestName = 72;
constexpr size_t kShortestName = 20;

std::optional<Lines> protectedTable(const RunOutcome& outcome, const Kernels& kernels) {
  if (kernels.empty()) return Lines();
  std::vector<TableRow> units{{"replica 0 units", "replica 1 units"}};
  for (const KernelRecord* kernel : kernels)
    units.push_back({describeUnits(kernel->units[0]), describeUnits(kernel->units[1])});
  for (size_t nameColumns = kLongestName; nameColumns >= kShortestName; --nameColumns) {
    Lines lines = kernelColumns(outcome, "protected kernel", kernels, nameColumns, units);
    if (widthOf(lines) <= kScreenColumns) return lines;
  }
  return std::nullopt;
}

std::optional<Lines> unprotectedTable(const RunOutcome& outcome, const Kernels& kernels) {
  constexpr size_t kRoomForReasons = 48;
  if (kernels.empty()) return Lines();
  for (size_t nameColumns = kLongestName; nameColumns >= kShortestName; --nameColumns) {
    const Lines fronts = kernelColumns(outcome, "unprotected kernel", kernels, nameColumns, {});
    const std::string indent(widthOf(fronts) + kGap, ' ');
    if (columnsLeftBy(indent.size()) < kRoomForReasons) continue;
    const std::string gap(kGap, ' ');
    Lines lines{fronts.front() + gap + "reason"};
    for (size_t index = 0; index < kernels.size(); ++index) {
      const std::string reason = kernels[index]->unprotectedReason.value_or("");
      std::ranges::move(wrapped(reason, fronts[index + 1] + gap, indent, kScreenLines).lines,
                        std::back_inserter(lines));
    }
    return lines;
  }
  return std::nullopt;
}

std::optional<Lines> listByKernel(const RunOutcome& outcome, size_t mostLines) {
  if (outcome.record.kernels.size() > mostLines) return std::nullopt;
  Kernels checked;
  Kernels unchecked;
  for (const KernelRecord& kernel : outcome.record.kernels)
    (kernel.unprotectedReason ? unchecked : checked).push_back(&kernel);
  for (Kernels* kernels : {&checked, &unchecked}) {
    std::ranges::sort(*kernels, [](const KernelRecord* one, const KernelRecord* other) {
      return std::tie(other->seconds, one) < std::tie(one->seconds, other);
    });
  }
  Lines lines{"twofold: kernels"};
  for (const auto& table :
       {protectedTable(outcome, checked), unprotectedTable(outcome, unchecked)}) {
    if (!table) return std::nullopt;
    lines.insert(lines.end(), table->begin(), table->end());
  }
  return lines.size() <= mostLines ? std::optional(lines) : std::nullopt;
}

Paragraph reasonOf(const KernelGroup& group, size_t mostLines) {
  const std::optional<std::string>& reason = group.heaviest->unprotectedReason;
  return reason ? wrapped(*reason, "    ", "    ", mostLines) : Paragraph();
}

std::vector<KernelGroup> groupsThatFit(const std::vector<KernelGroup>& groups, size_t room,
                                       size_t linesOfReason) {
  std::vector<bool> isChosen(groups.size());
  const auto choose = [&](bool ofProtected, size_t most) {
    for (size_t index = 0; index < groups.size() && most > 0; ++index) {
      if (isChosen[index] || groups[index].heaviest->unprotectedReason.has_value() == ofProtected)
        continue;
      const size_t height = 1 + reasonOf(groups[index], linesOfReason).lines.size();
      if (height > room) return;
      isChosen[index] = true;
      room -= height;
      --most;
    }
  };
  choose(false, 1);
  // A table of nothing but exceptions would misrepresent the run.
  choose(true, 2);
  choose(false, groups.size());
  choose(true, groups.size());
  std::vector<KernelGroup> chosen;
  for (size_t index = 0; index < groups.size(); ++index) {
    if (isChosen[index]) chosen.push_back(groups[index]);
  }
  return chosen;
}

Lines groupRows(const RunOutcome& outcome, const std::vector<KernelGroup>& groups) {
  constexpr size_t kLongestLibrary = 40;
  const auto time = deviceTimeOf(outcome.record);
  std::vector<TableRow> rows{{"library", "kernels", "launches", "time", "protection"}};
  for (const KernelGroup& group : groups) {
    const KernelRecord& kernel = *group.heaviest;
    rows.push_back({kernel.library.empty() ? "-" : fitted(kernel.library, kLongestLibrary),
                    std::to_string(group.kernels), std::to_string(group.launches),
                    time ? shareOfTime(group.seconds, *time) : "-",
                    kernel.unprotectedReason
                        ? "NONE: " + baseNameOf(kernel.name) + (group.kernels > 1 ? ", ..." : "")
                        : describeRoute(kernel, outcome.scheme)});
  }
  Lines lines = linesOf(rows, "lrrrl");
  for (std::string& line : lines) line = fitted(line, kScreenColumns);
  return lines;
}

KernelListing listByLibrary(const RunOutcome& outcome, size_t mostLines) {
  constexpr size_t kHeadingLines = 2;
  constexpr size_t kLinesOfCutReason = 3;
  KernelListing listing{.kernelsLeftOut = outcome.record.kernels.size()};
  if (mostLines <= kHeadingLines) return listing;
  const std::vector<KernelGroup> groups = groupKernels(outcome.record);
  size_t linesOfReason = kScreenLines;
  std::vector<KernelGroup> shown = groupsThatFit(groups, mostLines - kHeadingLines, linesOfReason);
  if (shown.size() < groups.size()) {
    linesOfReason = kLinesOfCutReason;
    shown = groupsThatFit(groups, mostLines - kHeadingLines, linesOfReason);
  }
  if (shown.empty()) return listing;

  const Lines rows = groupRows(outcome, shown);
  listing.lines = {"twofold: kernels by library; the record (--report FILE) lists each one",
                   rows.front()};
  for (size_t index = 0; index < shown.size(); ++index) {
    const Paragraph reason = reasonOf(shown[index], linesOfReason);
    listing.lines.push_back(rows[index + 1]);
    std::ranges::copy(reason.lines, std::back_inserter(listing.lines));
    listing.kernelsLeftOut -= shown[index].entries;
    if (reason.isCut) ++listing.reasonsCut;
  }
  return listing;
}

}  // namespace

KernelListing listKernels(const RunOutcome& outcome, size_t mostLines) {
  if (outcome.record.kernels.empty()) return {};
  if (auto lines = listByKernel(outcome, mostLines)) return {.lines = std::move(*lines)};
  return listByLibrary(outcome, mostLines);
}

}  // namespace twofold
