#include "report/summary.h"

#include <algorithm>
#include <span>

#include "report/kernel_listing.h"
#include "report/phrases.h"
#include "report/sampling.h"
#include "report/watch_summary.h"
#include "support/text.h"

namespace twofold {
namespace {

constexpr const char* kLead = "twofold: ";
constexpr const char* kIndent = "twofold:   ";
/// For a message, once the screen is too small for everything.
constexpr size_t kLinesOfCutMessage = 4;

void append(Lines& lines, const Lines& more) {
  lines.insert(lines.end(), more.begin(), more.end());
}

std::string textOf(const Lines& lines) { return join(lines, "\n") + "\n"; }

std::string describeSchemeOf(const RunOutcome& outcome) {
  constexpr size_t kLongestScheme = 24;
  if (outcome.scheme.empty()) return "";
  const bool sharedUnit = outcome.placement == "same" && outcome.scheme.starts_with("diverse");
  return formatted(" (scheme {}{})", fitted(outcome.scheme, kLongestScheme),
                   sharedUnit ? ", but the replicas shared a unit" : "");
}

std::string describeUnchecked(const RunRecord& record) {
  std::vector<std::string> parts;
  if (record.unprotectedLaunches > 0)
    parts.push_back(formatted("{} NOT checked", record.unprotectedLaunches));
  if (const uint64_t accepted = acceptedLaunchesOf(record); accepted > 0)
    parts.push_back(formatted("{} of those accepted", accepted));
  if (!record.gaps.empty()) parts.emplace_back("part of the run was NOT seen");
  return join(parts, "; ");
}

constexpr const char* kIncomplete = "INCOMPLETE: twofold did not see the end of the run";
constexpr const char* kStopped = "STOPPED: Twofold had to end a process";

std::vector<std::string> clausesOfWatch(const RunOutcome& outcome) {
  const RunRecord& record = outcome.record;
  const WorkTotals totals = totalsOf(record);
  const std::string samples = describeSamples(record);
  const std::string units = describeBadUnits(record);
  const std::string bad = units.empty() ? "" : "bad: " + units;
  const std::string unexplained =
      totals.sampling.unexplained == 0
          ? ""
          : formatted("{} differed, with no sign of a fault", totals.sampling.unexplained);
  const std::string gaps = record.gaps.empty() ? "" : "part of the job was NOT watched";
  switch (verdictOf(outcome)) {
    case RunVerdict::Running: return {kIncomplete, bad};
    case RunVerdict::Fault: return {"FAULT: " + describeConsequence(outcome), bad, samples, gaps};
    case RunVerdict::Stopped: return {kStopped, samples, gaps};
    case RunVerdict::NothingChecked:
      return {
          "NOTHING WAS CHECKED: " + (totals.launches == 0 ? "no kernel launch was seen" : samples),
          unexplained, gaps};
    default: return {"sampled: no fault in " + samples, unexplained, gaps};
  }
}

// The finding, and then what qualifies it. Some of those may be empty.
std::vector<std::string> clausesOfVerdict(const RunOutcome& outcome) {
  if (outcome.watch) return clausesOfWatch(outcome);
  const RunRecord& record = outcome.record;
  const uint64_t total = record.protectedLaunches + record.unprotectedLaunches;
  const std::string share =
      formatted("{} of {} protected{}", record.protectedLaunches,
                counted(total, "launch", "launches"), describeSchemeOf(outcome));
  const uint64_t recovered = faultCountsOf(outcome).recovered;
  const std::string recovery =
      recovered > 0 ? counted(recovered, "fault was", "faults were") + " recovered" : "";
  const std::string units = describeQuarantine(record);
  const std::string quarantine = units.empty() ? "" : "quarantined: " + units;
  switch (verdictOf(outcome)) {
    case RunVerdict::Running: return {kIncomplete, quarantine};
    case RunVerdict::Fault:
      return {"FAULT: " + describeConsequence(outcome), share, recovery, quarantine};
    case RunVerdict::Stopped: return {kStopped, share, recovery, quarantine};
    case RunVerdict::NothingChecked:
      return {"NOTHING WAS CHECKED: " + (total == 0 ? "no kernel launch was seen" : share),
              recovery, quarantine};
    case RunVerdict::Sampled:
    case RunVerdict::PartlyChecked:
      return {share + (recovered > 0 ? "" : ", no mismatch in those"), describeUnchecked(record),
              recovery, quarantine};
    case RunVerdict::Checked: break;
  }
  return {share + (recovered > 0 ? "" : ", no mismatch"), recovery, quarantine};
}

// If one line is too short for it, the finding stands alone above the rest.
Paragraph verdictParagraph(const RunOutcome& outcome) {
  std::vector<std::string> clauses = clausesOfVerdict(outcome);
  std::erase(clauses, "");
  Paragraph whole = wrapped(join(clauses, "; "), kLead, kIndent, 2);
  if (whole.lines.size() == 1 || clauses.size() == 1) return whole;
  Paragraph verdict = wrapped(clauses.front() + ";", kLead, kIndent, 2);
  clauses.erase(clauses.begin());
  const Paragraph rest = wrapped(join(clauses, "; "), kIndent, kIndent, kLinesOfCutMessage);
  append(verdict.lines, rest.lines);
  verdict.isCut = verdict.isCut || rest.isCut;
  return verdict;
}

// Short statements about the whole run, which always show.
Lines remarksOn(const RunOutcome& outcome) {
  const RunRecord& record = outcome.record;
  Lines lines;
  const auto add = [&](const std::string& text) {
    append(lines, wrapped(text, kLead, kIndent, 2).lines);
  };
  if (outcome.faultRequested && record.plantedFaults == 0) {
    add("the fault was NOT planted: no checked write matched its kernel, launch, replica, unit and "
        "group");
  } else if (outcome.faultRequested && record.faults.empty()) {
    add("the fault was planted and NOT detected");
  } else if (outcome.faultRequested && outcome.watch) {
    add("this was a rehearsal: --fault flipped bits in replays, and not in the job's results");
  }
  const auto undiagnosed = [](const FaultRecord& fault) {
    return fault.kind == "mismatch" && fault.diagnosis.empty();
  };
  if (record.plantedFaults == 0 && std::ranges::any_of(record.faults, undiagnosed))
    add("the cause is a hardware fault, or a data race or out-of-bounds read in the kernel");
  if (outcome.watch) {
    std::ranges::for_each(describeSampling(outcome), add);
  } else if (const auto time = deviceTimeOf(record)) {
    const double total = time->protectedSeconds + time->unprotectedSeconds;
    // Rounded down, so that 100% means all.
    add(formatted("{}% of about {:.2f} ms of GPU time was in protected launches",
                  static_cast<int>(100 * (time->protectedSeconds / total)), 1e3 * total));
  }
  // Otherwise the summary of a crashed program would read like that of a finished one.
  if (!wasStopped(outcome) && outcome.programStatus.value_or(0) != 0)
    add(formatted("the program ended with status {}", *outcome.programStatus));
  return lines;
}

/// Messages of one kind, which are given lines in their order until one finds no room.
class Messages {
 public:
  Messages(std::vector<Paragraph> candidates, size_t total)
      : candidates_(std::move(candidates)), total_(total) {}

  /// Shows up to `most` more, and takes their lines from `room`.
  void grant(size_t& room, size_t most = kScreenLines) {
    for (; most > 0 && shown_ < candidates_.size(); --most, ++shown_) {
      if (candidates_[shown_].lines.size() > room) return;
      room -= candidates_[shown_].lines.size();
    }
  }
  std::span<const Paragraph> shown() const { return std::span(candidates_).first(shown_); }
  size_t leftOut() const { return total_ - shown_; }

 private:
  std::vector<Paragraph> candidates_;
  size_t total_;
  size_t shown_ = 0;
};

Messages messagesOf(const std::vector<std::string>& texts, const char* label, size_t linesOfEach) {
  std::vector<Paragraph> paragraphs;
  for (const std::string& text : std::span(texts).first(std::min(texts.size(), kScreenLines)))
    paragraphs.push_back(wrapped(label + text, kLead, kIndent, linesOfEach));
  return {paragraphs, texts.size()};
}

Messages messagesOf(const std::vector<const FaultRecord*>& faults, size_t linesOfEach) {
  constexpr size_t kMostShown = 10;
  std::vector<Paragraph> paragraphs;
  for (const FaultRecord* fault : std::span(faults).first(std::min(faults.size(), kMostShown))) {
    Paragraph& paragraph =
        paragraphs.emplace_back(wrapped(fault->description, kLead, kIndent, linesOfEach));
    if (fault->resolution.empty()) continue;
    const Paragraph resolution = wrapped(fault->resolution, kIndent, kIndent, linesOfEach);
    append(paragraph.lines, resolution.lines);
    paragraph.isCut = paragraph.isCut || resolution.isCut;
  }
  return {paragraphs, faults.size()};
}

struct Details {
  Lines lines;
  /// Counts of what they lack, such as "3 more notes".
  std::vector<std::string> leftOut;
  size_t messagesCut = 0;
};

Details detailsOf(const RunOutcome& outcome, size_t room, size_t linesOfMessage) {
  const RunRecord& record = outcome.record;
  const std::vector<const FaultRecord*> gravestFirst = faultsByGravity(record);
  Messages faults = messagesOf(gravestFirst, linesOfMessage);
  Messages stops = messagesOf(record.stops, "stopped: ", linesOfMessage);
  Messages gaps = messagesOf(record.gaps, "note: ", linesOfMessage);
  Messages notes = messagesOf(record.notes, "note: ", linesOfMessage);

  // A flood of one kind must not hide another kind.
  for (Messages* kind : {&faults, &stops, &gaps, &notes}) kind->grant(room, 1);
  faults.grant(room);
  stops.grant(room);
  const auto list = [&](size_t lines) {
    return outcome.watch ? listSkips(record, lines) : listKernels(outcome, lines);
  };
  const size_t keptForKernels = list(room * 2 / 3).lines.size();
  room -= keptForKernels;
  gaps.grant(room);
  notes.grant(room);
  const KernelListing kernels = list(room + keptForKernels);

  Details details{.lines = kernels.lines, .messagesCut = kernels.reasonsCut};
  const auto show = [&](const Paragraph& message) {
    append(details.lines, message.lines);
    if (message.isCut) ++details.messagesCut;
  };
  for (const Messages* kind : {&notes, &gaps, &stops}) std::ranges::for_each(kind->shown(), show);
  std::map<const FaultRecord*, const Paragraph*> inOrderOfTime;
  for (size_t index = 0; index < faults.shown().size(); ++index)
    inOrderOfTime[gravestFirst[index]] = &faults.shown()[index];
  for (const auto& [fault, message] : inOrderOfTime) show(*message);

  for (const auto& [count, noun] : {std::pair{faults.leftOut(), "more fault"},
                                    {stops.leftOut(), "more stop"},
                                    {gaps.leftOut() + notes.leftOut(), "more note"},
                                    {kernels.kernelsLeftOut, "more kernel"}}) {
    if (count > 0) details.leftOut.push_back(counted(count, noun, std::string(noun) + "s"));
  }
  return details;
}

Lines pointerToRecord(std::vector<std::string> leftOut, size_t messagesCut) {
  if (messagesCut > 0)
    leftOut.push_back("the rest of " + counted(messagesCut, "message", "messages"));
  if (leftOut.empty()) return {};
  return wrapped("the record (--report FILE) has " + join(leftOut, ", "), kLead, kIndent, 2).lines;
}

}  // namespace

std::string summariseVerdict(const RunOutcome& outcome) {
  return textOf(verdictParagraph(outcome).lines);
}

std::string summarise(const RunOutcome& outcome) {
  const Lines remarks = remarksOn(outcome);
  const Paragraph verdict = verdictParagraph(outcome);
  const size_t room = kScreenLines - remarks.size() - verdict.lines.size();
  // The pointer takes lines too, and how many depends on what is left out for it.
  for (size_t keptForPointer = 0;; ++keptForPointer) {
    Details details = detailsOf(outcome, room - keptForPointer, kScreenLines);
    if (!details.leftOut.empty())
      details = detailsOf(outcome, room - keptForPointer, kLinesOfCutMessage);
    const Lines pointer =
        pointerToRecord(details.leftOut, details.messagesCut + (verdict.isCut ? 1 : 0));
    if (details.lines.size() + pointer.size() > room) continue;
    for (const Lines* part : {&pointer, &remarks, &verdict.lines}) append(details.lines, *part);
    return textOf(details.lines);
  }
}

}  // namespace twofold
