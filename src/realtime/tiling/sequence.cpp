#include <twofold/tiling.h>

#include "realtime/tiling/cache_model.h"
#include "realtime/tiling/measure.h"
#include "realtime/tiling/plan_file.h"
#include "realtime/tiling/tracer.h"
#include "runtime/launch/chunking.h"
#include "support/files.h"
#include "support/outputs.h"

namespace twofold {

using namespace tiling;

namespace {

using SessionState = std::remove_reference_t<decltype(Internals::of(std::declval<Session>()))>;

constexpr size_t kMostPlanBytes = size_t{64} << 20;
constexpr size_t kLargestCacheBytes = size_t{1} << 40;
constexpr const char* kFitsCache = "its data fit the cache";

void findGroups(RecordedLaunch& launch, Protector& protector) {
  const DeviceInfo& device = protector.device().info();
  const Grid& grid = launch.grid;
  if (volume(grid.global) == 0) return;
  Extent size{};
  if (grid.local) {
    size = *grid.local;
  } else {
    size = device.language == Language::Ptx ? chooseGroupSize(grid.global, device)
                                            : protector.planner().driversGroupSize(grid);
  }
  Extent groups{};
  size_t total = 1;
  for (size_t axis = 0; axis < 3; ++axis) {
    if (size.at(axis) == 0 || grid.global.at(axis) % size.at(axis) != 0) return;
    groups.at(axis) = grid.global.at(axis) / size.at(axis);
    if (__builtin_mul_overflow(total, groups.at(axis), &total) || total > INT32_MAX) return;
  }
  launch.groupSize = size;
  launch.groups = groups;
}

size_t bytesInReach(const RecordedLaunch& launch) {
  size_t bytes = 0;
  for (const LaunchArgument& argument : launch.arguments) bytes += argument.region.range.size;
  return bytes;
}

ClusterReport describe(const Candidate& candidate, const Cluster& cluster, const Shape& shape,
                       size_t cacheBytes) {
  DependencyCounts counts;
  for (const Dependencies& launch : candidate.dependencies) {
    for (const std::vector<Dependency>& slice : launch) {
      for (const Dependency& each : slice) {
        counts.readAfterWrite += each.readAfterWrite ? 1 : 0;
        counts.writeAfterRead += each.writeAfterRead ? 1 : 0;
        counts.writeAfterWrite += each.writeAfterWrite ? 1 : 0;
      }
    }
  }
  return {.firstLaunch = cluster.first,
          .launches = cluster.pieces.size(),
          .footprintBytes = candidate.bytes,
          .dependencies = counts,
          .subLaunches = cluster.subLaunches(),
          .stripBytes = shape.stripBytes,
          .queues = shape.queues,
          .wholeMilliseconds = shape.wholeMilliseconds,
          .tiledMilliseconds = shape.tiledMilliseconds,
          .wholeHitRate =
              simulateHitRate(candidate, wholeSteps(cluster.first, cluster.end()), cacheBytes),
          .tiledHitRate = simulateHitRate(candidate, stepsOf(cluster), cacheBytes)};
}

std::vector<WholeLaunches> countReasons(std::span<const RecordedLaunch> launches,
                                        std::span<const std::string> reasons) {
  std::map<std::pair<std::string, std::string>, size_t> counts;
  for (size_t index = 0; index < launches.size(); ++index) {
    if (!reasons[index].empty()) ++counts[{launches[index].kernel->name(), reasons[index]}];
  }
  std::vector<WholeLaunches> counted;
  counted.reserve(counts.size());
  for (const auto& [key, count] : counts) counted.push_back({key.first, key.second, count});
  return counted;
}

}  // namespace

class LaunchSequence::State {
 public:
  explicit State(const Session& session)
      : session_(Internals::of(session)), replayer_(device(), queue()) {}

  void add(const Kernel& kernel, const Range& range, const std::vector<Argument>& arguments) {
    RecordedLaunch launch{session_.prepare(kernel, range, arguments)};
    launch.isProtected =
        launch.kernel->method().scheme != Scheme::None || session_.protector->plansEveryLaunch();
    if (!launch.isProtected) findGroups(launch, *session_.protector);
    for (const Argument& argument : arguments) {
      const Region region = session_.convert(argument).region;
      if (!region) continue;
      const auto [number, isNew] = numbers_.try_emplace(region.allocation.get(), buffers_.size());
      if (isNew) buffers_.push_back(argument);
      launch.buffers.push_back(number->second);
    }
    launches_.push_back(std::move(launch));
    segments_.clear();
  }

  TilingReport tile(TilingOptions options) {
    if (options.cacheBytes == 0) options.cacheBytes = device().info().cacheBytes;
    if (options.cacheBytes == 0 || options.cacheBytes > kLargestCacheBytes)
      throw UsageError("tiling needs the size of the device's cache, of at most 1 TiB");
    if (options.queues > kMostQueues)
      throw UsageError(formatted("tiling uses at most {} queues", kMostQueues));
    session_.stream->settle();

    Tracer tracer(device(), queue());
    std::vector<TracedLaunch> traced(launches_.size());
    std::vector<std::string> reasons(launches_.size(), "no launch beside it can share its strips");
    for (size_t index = 0; index < launches_.size(); ++index) {
      try {
        traced[index] = trace(launches_[index], tracer, options.cacheBytes);
      } catch (const Unprotectable& reason) {
        reasons[index] = reason.what();
      }
    }

    TilingReport report{tracer.traces()};
    Plan plan;
    ShapeFinder finder(device(), queue(), replayer_, launches_, options);
    const uint32_t queues = std::max(options.queues, 1U);
    const std::vector<Candidate> candidates = findCandidates(traced);
    const std::vector<Shape> shapes =
        options.measure
            ? finder.fastest(candidates)
            : std::vector(candidates.size(), Shape{options.cacheBytes / 2 / queues, queues});
    for (size_t index = 0; index < candidates.size(); ++index) {
      const Candidate& candidate = candidates[index];
      const Shape& shape = shapes[index];
      Cluster cluster = cutIntoStrips(candidate, shape.stripBytes, shape.queues);
      const bool kept = !options.measure || shape.isFaster();
      report.clusters.emplace_back(describe(candidate, cluster, shape, options.cacheBytes)).kept =
          kept;
      std::ranges::fill(std::span(reasons).subspan(cluster.first, cluster.pieces.size()),
                        kept ? "" : "its cluster is no faster when tiled");
      if (kept) plan.push_back(std::move(cluster));
    }
    report.leftWhole = countReasons(launches_, reasons);
    use(std::move(plan));
    return report;
  }

  void save(const std::filesystem::path& path) const {
    const std::string text = writePlan(plan_, launches_, device().info().name);
    if (text.size() > kMostPlanBytes)
      throw UsageError(formatted("a saved plan can have at most {} MiB", kMostPlanBytes >> 20));
    requireReplaceable("savePlan", path, FileKind::TilingPlan);
    writeOutput(path, text);
  }

  void load(const std::filesystem::path& path) {
    use(readPlan(readFile(path, kMostPlanBytes), path.string(), launches_, device().info().name));
  }

  void run() {
    if (segments_.empty()) segments_ = prepare(plan_);
    for (Segment& segment : segments_) {
      // This also tells guards that the buffers may change.
      std::vector<LaunchArgument> touched;
      touched.reserve(segment.buffers.size());
      for (const uint32_t buffer : segment.buffers)
        touched.push_back(session_.convert(buffers_[buffer]));
      if (!segment.replay) {
        session_.launch(launches_[segment.first]);
        continue;
      }
      if (segment.tallies.empty()) admit(segment);
      session_.stream->access(writesTo(touched), segment.replay);
      countLaunches(segment);
    }
  }

  size_t launches() const { return launches_.size(); }

  size_t subLaunches() const {
    size_t count = launches_.size();
    for (const Cluster& cluster : plan_) count += cluster.subLaunches() - cluster.pieces.size();
    return count;
  }

 private:
  /// One protected launch, or all the launches between two.
  struct Segment {
    size_t first = 0;
    size_t end = 0;
    std::set<uint32_t> buffers;
    /// Only for unprotected launches.
    std::function<void()> replay;
    std::vector<Journal::Tally> tallies;
  };

  Device& device() const { return session_.protector->device(); }
  Queue& queue() const { return session_.stream->queue(); }

  TracedLaunch trace(const RecordedLaunch& launch, Tracer& tracer, size_t cacheBytes) const {
    if (launch.isProtected)
      throw Unprotectable(ReasonCode::UnsupportedLaunch,
                          "the session protects it, guards it or injects faults into it");
    if (!launch.hasGroups())
      throw Unprotectable(ReasonCode::UnsupportedLaunch,
                          "its group size does not divide its grid into 1 to 2^31 groups");
    if (bytesInReach(launch) <= cacheBytes / 2)
      throw Unprotectable(ReasonCode::UnsupportedLaunch, kFitsCache);
    TracedLaunch traced{tracer.trace(launch), launch.buffers};
    if (traced.footprint->bytes <= cacheBytes / 2)
      throw Unprotectable(ReasonCode::UnsupportedLaunch, kFitsCache);
    replayer_.variantFor(launch, Step::Kind::Part);
    return traced;
  }

  void admit(const Segment& segment) const {
    for (size_t index = segment.first; index < segment.end; ++index) {
      const RewrittenKernel& kernel = *launches_[index].kernel;
      session_.protector->dispatcher().admitUnprotected(kernel.name(),
                                                        noSchemeReason(kernel.method()));
    }
  }

  void countLaunches(Segment& segment) const {
    for (size_t index = segment.first + segment.tallies.size(); index < segment.end; ++index) {
      const RewrittenKernel& kernel = *launches_[index].kernel;
      segment.tallies.push_back(session_.protector->recorder().unprotectedTally(
          kernel.name(), noSchemeReason(kernel.method())));
    }
    for (Journal::Tally& tally : segment.tallies) tally.countLaunch();
  }

  void use(Plan plan) {
    segments_ = prepare(plan);
    plan_ = std::move(plan);
  }

  std::vector<Segment> prepare(const Plan& plan) {
    std::vector<Segment> segments;
    for (size_t first = 0, end = 0; first < launches_.size(); first = end) {
      const bool isProtected = launches_[first].isProtected;
      end = first + 1;
      while (!isProtected && end < launches_.size() && !launches_[end].isProtected) ++end;
      Segment& segment = segments.emplace_back(Segment{first, end});
      for (const RecordedLaunch& launch : std::span(launches_).subspan(first, end - first)) {
        segment.buffers.insert(launch.buffers.begin(), launch.buffers.end());
      }
      if (!isProtected) segment.replay = replayer_.prepare(launches_, stepsOf(plan, first, end));
    }
    return segments;
  }

  /// A copy, which shares the device and the stream, so that the session may move.
  SessionState session_;
  std::vector<RecordedLaunch> launches_;
  std::vector<Argument> buffers_;
  std::map<const Allocation*, uint32_t> numbers_;
  Plan plan_;
  Replayer replayer_;
  std::vector<Segment> segments_;
};

LaunchSequence::LaunchSequence(Session& session) : state_(std::make_unique<State>(session)) {}
LaunchSequence::LaunchSequence(LaunchSequence&&) noexcept = default;
LaunchSequence& LaunchSequence::operator=(LaunchSequence&&) noexcept = default;
LaunchSequence::~LaunchSequence() = default;

void LaunchSequence::add(const Kernel& kernel, const Range& range,
                         const std::vector<Argument>& arguments) {
  state_->add(kernel, range, arguments);
}

TilingReport LaunchSequence::tile(const TilingOptions& options) { return state_->tile(options); }
void LaunchSequence::savePlan(const std::filesystem::path& path) const { state_->save(path); }
void LaunchSequence::loadPlan(const std::filesystem::path& path) { state_->load(path); }
void LaunchSequence::run() { state_->run(); }
size_t LaunchSequence::launches() const { return state_->launches(); }
size_t LaunchSequence::subLaunches() const { return state_->subLaunches(); }

}  // namespace twofold
