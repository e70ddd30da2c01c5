#include "realtime/tiling/plan_file.h"

#include "support/digest.h"

namespace twofold::tiling {
namespace {

using Words = std::vector<std::string>;

constexpr const char* kMagic = "twofold-tiling-plan";
constexpr const char* kFormat = "1";
constexpr const char* kBlanks = " \t";
constexpr size_t kShortDigest = 16;

/// What each word of a launch's line describes, after the keyword.
constexpr std::array kLaunchFields{"the kernel",  "the grid",          "the group size",
                                   "the buffers", "the kernel's code", "the values"};

std::string describeExtent(const Extent& extent, uint32_t dimensions) {
  std::string text = std::to_string(extent[0]);
  for (uint32_t axis = 1; axis < dimensions; ++axis) text += formatted("x{}", extent.at(axis));
  return text;
}

class Describer {
 public:
  Words describe(const RecordedLaunch& launch) {
    Words buffers;
    std::string values = std::to_string(launch.grid.sharedBytes);
    for (const LaunchArgument& argument : launch.arguments) {
      values += "," + bytesOf(argument.value);
      if (!argument.region) continue;
      buffers.push_back(
          formatted("{}:{}", launch.buffers[buffers.size()], argument.region.range.size));
    }
    return {"launch",
            launch.kernel->symbol(),
            describeExtent(launch.grid.global, launch.grid.dimensions),
            describeExtent(launch.grid.local.value_or(launch.groupSize), launch.grid.dimensions),
            buffers.empty() ? "none" : join(buffers, ","),
            codeDigest(launch.kernel->source()),
            digest({values}).substr(0, kShortDigest)};
  }

 private:
  // Without paths, so that a plan can move to another machine.
  const std::string& codeDigest(const ProgramSource& source) {
    std::string& known = digests_[&source];
    if (!known.empty()) return known;
    known = digest({source.text, join(source.options, " ")});
    for (const auto& [path, text] : source.includes) known = digest({known, text});
    return known = known.substr(0, kShortDigest);
  }

  std::map<const ProgramSource*, std::string> digests_;
};

Words deviceLine(const std::string& device) {
  return split("device " + printable(device), kBlanks);
}

class Reader {
 public:
  Reader(std::string_view bytes, std::string fileName, std::span<const RecordedLaunch> launches)
      : fileName_(std::move(fileName)), launches_(launches), text_(decodeText(bytes, fileName_)) {
    lookAhead();
  }

  Plan read(const std::string& device) {
    if (next_.empty()) throw UsageError(fileName_ + " is empty");
    if (!nextIs(kMagic)) throw UsageError(fileName_ + " is not a tiling plan");
    if (take(kMagic) != Words{kMagic, kFormat})
      fail(formatted("this version of Twofold reads plans of format {} only", kFormat));
    if (const Words made = take("device"); made != deviceLine(device)) {
      fail(formatted("the plan is for the device '{}', not for '{}'",
                     join({made.begin() + 1, made.end()}, " "), device));
    }
    matchLaunches();
    Plan plan;
    while (nextIs("cluster")) plan.push_back(readCluster(plan.empty() ? 0 : plan.back().end()));
    const Words check{"check", digest({taken_})};
    if (take("check") != check || !next_.empty())
      fail("the plan was changed after it was saved; make it again");
    return plan;
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const {
    constexpr size_t kLongestCause = 400;
    throw UsageError(
        formatted("{}, line {}: {}", fileName_, line_, printable(cause.substr(0, kLongestCause))));
  }

  /// Past blank lines and comments. At the end `next_` is empty.
  void lookAhead() {
    constexpr size_t kLongestLine = size_t{1} << 20;
    next_.clear();
    while (next_.empty() && place_ < text_.size()) {
      const size_t end = std::min(text_.find_first_of("\r\n", place_), text_.size());
      next_ = split(std::string_view(text_).substr(place_, std::min(end - place_, kLongestLine)),
                    kBlanks);
      if (!next_.empty() && next_[0].starts_with('#')) next_.clear();
      place_ = end + (text_.compare(end, 2, "\r\n") == 0 ? 2 : 1);
      ++nextLine_;
    }
  }

  bool nextIs(const char* keyword) const { return !next_.empty() && next_[0] == keyword; }

  Words take(const char* keyword) {
    const bool expected = nextIs(keyword);
    Words words = std::move(next_);
    line_ = nextLine_;
    lookAhead();
    if (words.empty() || (next_.empty() && words[0] != "check")) fail("the plan is cut short");
    if (!expected) fail(formatted("expected '{}', not '{}'", keyword, words[0]));
    taken_ += join(words, " ") + "\n";
    return words;
  }

  void matchLaunches() {
    Describer describer;
    size_t count = 0;
    for (; nextIs("launch"); ++count) {
      const Words made = take("launch");
      if (made.size() != kLaunchFields.size() + 1)
        fail(formatted("a launch has {} fields, not {}", kLaunchFields.size(), made.size() - 1));
      if (count >= launches_.size()) continue;
      const Words here = describer.describe(launches_[count]);
      const auto [left, right] = std::ranges::mismatch(made, here);
      if (left == made.end()) continue;
      fail(formatted("the plan is for other launches: in launch {} ({}) it has {} {}, not {}",
                     count, launches_[count].kernel->name(),
                     kLaunchFields.at(static_cast<size_t>(left - made.begin()) - 1), *left,
                     *right));
    }
    if (!nextIs("cluster") && !nextIs("check")) take("launch");
    if (count != launches_.size()) {
      fail(formatted("the plan is for {}, not for {}", counted(count, "launch", "launches"),
                     launches_.size()));
    }
  }

  uint32_t number(const std::string& word, const char* what, size_t least, size_t most) const {
    const std::optional<uint64_t> value = parseUnsigned(word);
    if (!value || *value < least || *value > most)
      fail(formatted("{} must be a number from {} to {}, not '{}'", what, least, most, word));
    return static_cast<uint32_t>(*value);
  }

  Cluster readCluster(size_t earliest) {
    const Words words = take("cluster");
    if (words.size() != 4) fail("a cluster has a first launch, a count of launches and of queues");
    Cluster cluster{number(words[1], "the first launch", earliest, launches_.size()),
                    number(words[3], "the count of queues", 1, kMostQueues)};
    const size_t count =
        number(words[2], "the count of launches", 1, launches_.size() - cluster.first);
    while (cluster.pieces.size() < count)
      cluster.pieces.push_back(readPieces(launches_[cluster.end()]));
    return cluster;
  }

  std::vector<Piece> readPieces(const RecordedLaunch& launch) {
    const Words words = take("cut");
    if (launch.isProtected) {
      fail(
          formatted("the plan cuts {}, which this session protects; only launches under the "
                    "scheme none can be tiled",
                    launch.kernel->name()));
    }
    const size_t length = launch.groups.at(launch.cutAxis());
    std::vector<Piece> pieces;
    for (const std::string& word : std::span(words).subspan(1)) {
      const Words parts = split(word, ":");
      if (parts.size() != 2) fail(formatted("expected STRIP:END, not '{}'", word));
      const Piece least =
          pieces.empty() ? Piece{0, 1} : Piece{pieces.back().strip + 1, pieces.back().end + 1};
      pieces.push_back({number(parts[0], "a strip", least.strip, INT32_MAX),
                        number(parts[1], "an end", least.end, length)});
    }
    if (pieces.empty() || pieces.back().end != length)
      fail(formatted("the pieces must end at group {}", length));
    return pieces;
  }

  std::string fileName_;
  std::span<const RecordedLaunch> launches_;
  std::string text_;
  size_t place_ = 0;
  Words next_;
  size_t nextLine_ = 0;
  /// Of the line that was taken last.
  size_t line_ = 0;
  /// All that was taken, as writePlan spaces it.
  std::string taken_;
};

}  // namespace

std::string writePlan(const Plan& plan, std::span<const RecordedLaunch> launches,
                      const std::string& device) {
  std::string text = formatted("{} {}\n{}\n", kMagic, kFormat, join(deviceLine(device), " "));
  Describer describer;
  for (const RecordedLaunch& launch : launches)
    text += join(describer.describe(launch), " ") + "\n";
  for (const Cluster& cluster : plan) {
    text += formatted("cluster {} {} {}\n", cluster.first, cluster.pieces.size(), cluster.queues);
    for (const std::vector<Piece>& launch : cluster.pieces) {
      text += "cut";
      for (const Piece& piece : launch) text += formatted(" {}:{}", piece.strip, piece.end);
      text += "\n";
    }
  }
  return text + formatted("check {}\n", digest({text}));
}

Plan readPlan(std::string_view bytes, const std::string& fileName,
              std::span<const RecordedLaunch> launches, const std::string& device) {
  return Reader(bytes, fileName, launches).read(device);
}

}  // namespace twofold::tiling
