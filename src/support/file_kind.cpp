#include "support/file_kind.h"

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>

#include "support/text.h"

namespace twofold {
namespace {

using nlohmann::json;

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// The members of the outermost object, as far as the text is JSON. Nested values become null.
json outlineOf(std::string_view head) {
  json outline = json::object();
  std::string key;
  const auto note = [&](int depth, json::parse_event_t event, const json& value) {
    if (depth == 1 && event == json::parse_event_t::key) {
      key = value.get<std::string>();
      outline[key] = nullptr;
      return true;
    }
    if (depth == 1 && event == json::parse_event_t::value) outline[key] = value;
    return depth == 0;
  };
  std::ignore = json::parse(head, note, /*allow_exceptions=*/false);
  return outline;
}

// The first records had no "kind", and are known by a key that only they have.
bool isRecord(std::string_view head, std::string_view kind,
              std::initializer_list<const char*> ownKeys) {
  const json outline = outlineOf(head);
  if (outline.value("format", json()) != 1) return false;
  if (outline.contains("kind")) return outline["kind"] == kind;
  return std::ranges::any_of(ownKeys, [&](const char* key) { return outline.contains(key); });
}

std::vector<std::string> linesOf(std::string_view head) { return split(head, "\r\n"); }

std::string withoutBlanks(std::string text) {
  std::erase_if(text, [](char letter) { return letter == ' ' || letter == '\t'; });
  return text;
}

bool hasLineThatBegins(std::string_view head, const std::string& beginning) {
  return std::ranges::any_of(linesOf(head), [&](const std::string& line) {
    return withoutBlanks(line).starts_with(withoutBlanks(beginning));
  });
}

// A crash may have cut the first line short, even within the beginning that all lines share. Only
// that line counts, since a program or a script may well hold the same text further on.
bool isJsonLines(std::string_view head, std::string_view beginning) {
  std::string line(head.substr(0, head.find_first_of("\r\n")));
  std::erase(line, ' ');
  return line.starts_with(beginning) || (line.size() > 1 && beginning.starts_with(line));
}

// The last line is left out if it is unfinished, as where the head ends.
bool allLinesFit(std::string_view head, bool (*fit)(const std::vector<std::string>& words)) {
  const std::vector<std::string> lines = linesOf(head.substr(0, head.rfind('\n')));
  return !lines.empty() &&
         std::ranges::all_of(lines, [&](const std::string& line) { return fit(split(line, " ")); });
}

bool isClusterNumber(const std::vector<std::string>& words) {
  constexpr uint64_t kMostClusters = 256;
  return words.size() == 1 && parseUnsigned(words[0]).value_or(kMostClusters) < kMostClusters;
}

bool isFrameAndRule(const std::vector<std::string>& words) {
  return words.size() == 2 && parseUnsigned(words[0]) &&
         (parseUnsigned(words[1]) || words[1] == "none" || words[1] == "lost");
}

// A mesh in the same format has more than points.
bool isPointCloud(std::string_view head) {
  const std::vector<std::string> header = linesOf(head.substr(0, head.find("end_header")));
  return header.size() == 6 && header[0] == "ply" && header[5] == "property float z";
}

bool isChart(std::string_view head) {
  return head.starts_with("<svg ") || (head.starts_with("<?xml") && contains(head, "?>\n<svg "));
}

struct Description {
  const char* name;
  bool (*matches)(std::string_view head);
};

// In the order of the enumeration.
constexpr std::array<Description, 19> kKinds{{
    {"the record of a run",
     [](std::string_view head) {
       return isRecord(head, "watch", {}) ||
              (isRecord(head, "run", {"launches"}) && !isRecord(head, "campaign", {"identity"}));
     }},
    {"the record of a campaign",
     [](std::string_view head) { return isRecord(head, "campaign", {"identity", "outcomes"}); }},
    {"a campaign's list of trials",
     [](std::string_view head) { return isJsonLines(head, R"({"number":)"); }},
    {"the result of a screen",
     [](std::string_view head) { return isRecord(head, "screen", {"screened"}); }},
    {"the results of a benchmark",
     [](std::string_view head) { return isRecord(head, "bench", {"results"}); }},
    {"a schedule", [](std::string_view head) { return isRecord(head, "schedule", {}); }},
    {"a timeline",
     [](std::string_view head) { return isRecord(head, "timeline", {"traceEvents"}); }},
    {"an event log",
     [](std::string_view head) { return isJsonLines(head, R"({"format":1,"event":)"); }},
    {"a page of 'twofold report'",
     [](std::string_view head) {
       return head.starts_with("<!DOCTYPE html>") &&
              contains(head, "<title>Twofold report</title>");
     }},
    {"a chart in SVG", isChart},
    {"a PNG or JPEG picture",
     [](std::string_view head) {
       return head.starts_with("\x89PNG") || head.starts_with("\xFF\xD8\xFF");
     }},
    {"a point cloud in PLY", isPointCloud},
    {"code that Twofold generated",
     [](std::string_view head) { return head.starts_with(kGeneratedCodeMark); }},
    {"a plan of streams",
     [](std::string_view head) {
       return hasLineThatBegins(head, "format = 1") && hasLineThatBegins(head, "[[stream]]");
     }},
    {"a tiling plan",
     [](std::string_view head) { return hasLineThatBegins(head, "twofold-tiling-plan 1"); }},
    {"a table of the example's power samples",
     [](std::string_view head) { return head.starts_with(kPowerSamplesHeading); }},
    {"a list of cluster numbers",
     [](std::string_view head) { return allLinesFit(head, isClusterNumber); }},
    {"a list of frames and their rules",
     [](std::string_view head) { return allLinesFit(head, isFrameAndRule); }},
    {"a file of Twofold's metrics",
     [](std::string_view head) { return head.starts_with(kMetricsBeginning); }},
}};
static_assert(kKinds.size() == static_cast<size_t>(FileKind::Metrics) + 1);

}  // namespace

const char* describe(FileKind kind) { return kKinds.at(static_cast<size_t>(kind)).name; }

bool beginsAs(FileKind kind, std::string_view head) {
  return kKinds.at(static_cast<size_t>(kind)).matches(head);
}

}  // namespace twofold
