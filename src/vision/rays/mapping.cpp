#include <algorithm>
#include <set>

#include <twofold/rays/mapping.h>

#include "support/choice.h"
#include "vision/rays/widths.h"

namespace twofold::rays {
namespace {

using offload::Agent;

constexpr std::array kAgentNames{"cpu", "gpu"};
constexpr std::array kMemoryNames{"coarse", "fine"};
constexpr std::array kLayoutNames{"structures", "packed"};
constexpr std::array kOrderNames{"tiles", "shuffled"};
constexpr int kMegabyteBits = 20;

uint64_t numberIn(const std::string& text, const std::string& what, uint64_t most) {
  const std::optional<uint64_t> number = parseUnsigned(text);
  if (!number || *number == 0 || *number > most)
    throw UsageError(formatted("{} must be a number from 1 to {}, not '{}'", what, most, text));
  return *number;
}

Site parseSite(const std::string& text) {
  const std::vector<std::string> parts = split(text, ":");
  if (parts.empty() || parts.size() > 3)
    throw UsageError(formatted("'{}' is not PROCESSOR[:WIDTH[:MEMORY]]", text));
  const bool onGpu = parseChoice<bool>("processor", parts[0], kAgentNames);
  if (onGpu && !Agent::gpu()) throw UsageError("the mapping names the GPU, and there is none");
  Site site = Mapping::on(onGpu ? *Agent::gpu() : Agent::cpu()).sites.front();
  if (parts.size() > 1) site.width = static_cast<int>(numberIn(parts[1], "a width", 8));
  checkWidth(site.width);
  if (parts.size() > 2) site.memory = parseChoice<Memory>("memory", parts[2], kMemoryNames);
  return site;
}

Traversal usualTraversal(const Site& site) {
  return site.agent.isGpu() || site.width == 1 ? Traversal::Stack : Traversal::Beam;
}

std::string textOf(const Site& site) {
  return formatted("{}:{}:{}", kAgentNames.at(site.agent.isGpu()), site.width,
                   kMemoryNames.at(static_cast<size_t>(site.memory)));
}

class Search {
 public:
  explicit Search(const std::function<double(const Mapping&)>& secondsOf)
      : secondsOf_(&secondsOf) {}

  void attempt(const Mapping& mapping) {
    if (!known_.insert(mapping.text()).second) return;
    const TimedMapping timed{mapping, (*secondsOf_)(mapping)};
    tried.insert(std::ranges::upper_bound(tried, timed.seconds, {}, &TimedMapping::seconds), timed);
  }
  Mapping best() const { return tried.front().mapping; }

  std::vector<TimedMapping> tried;

 private:
  const std::function<double(const Mapping&)>* secondsOf_;
  std::set<std::string> known_;
};

}  // namespace

Mapping Mapping::on(Agent agent) {
  Mapping mapping;
  mapping.sites.fill({agent, agent.isGpu() ? 1 : 8});
  mapping.traversal = usualTraversal(mapping[Step::Intersect]);
  if (agent.isGpu()) mapping.streaming.batchSize = 1 << 21;
  return mapping;
}

Mapping Mapping::parse(const std::string& text, Mapping start) {
  const Site before = start[Step::Intersect];
  std::optional<Traversal> traversal;
  for (const std::string& word : split(text, " ,\t\r\n")) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos)
      throw UsageError(formatted("'{}' in the mapping is not KEY=VALUE", word));
    const std::string key = word.substr(0, equals);
    const std::string value = word.substr(equals + 1);
    if (key == "all") {
      const Site site = parseSite(value);
      start.sites.fill(site);
      start.streaming.batchSize = on(site.agent).streaming.batchSize;
    } else if (key == "traversal") {
      traversal = parseChoice<Traversal>("traversal", value, kTraversalNames);
    } else if (key == "layout") {
      start.layout = parseChoice<Layout>("layout", value, kLayoutNames);
    } else if (key == "order") {
      start.shuffles = parseChoice<bool>("order", value, kOrderNames);
    } else if (key == "batch") {
      start.streaming.batchSize = static_cast<uint32_t>(numberIn(value, key, TaskGraph::kMaxBatch));
    } else if (key == "megabytes") {
      start.streaming.bytesInFlight = numberIn(value, key, 1 << 20) << kMegabyteBits;
    } else {
      start[parseChoice<Step>("stage", key, kStepNames)] = parseSite(value);
    }
  }
  if (start[Step::Intersect] != before) start.traversal = usualTraversal(start[Step::Intersect]);
  start.traversal = traversal.value_or(start.traversal);
  start.method().treeKind();
  return start;
}

std::string Mapping::text() const {
  const Site usual = *std::ranges::max_element(
      sites, {}, [&](const Site& site) { return std::ranges::count(sites, site); });
  std::string text = "all=" + textOf(usual);
  for (size_t step = 0; step < sites.size(); ++step) {
    if (sites.at(step) != usual)
      text += formatted(" {}={}", kStepNames.at(step), textOf(sites.at(step)));
  }
  text += formatted(" traversal={} layout={}", kTraversalNames.at(static_cast<size_t>(traversal)),
                    kLayoutNames.at(static_cast<size_t>(layout)));
  const Streaming plain = on(usual.agent).streaming;
  if (shuffles) text += " order=shuffled";
  if (streaming.batchSize != plain.batchSize) text += formatted(" batch={}", streaming.batchSize);
  if (streaming.bytesInFlight != plain.bytesInFlight)
    text += formatted(" megabytes={}", streaming.bytesInFlight >> kMegabyteBits);
  return text;
}

std::vector<TimedMapping> searchMappings(const Mapping& start,
                                         const std::function<double(const Mapping&)>& secondsOf) {
  const bool hasUsualBatch =
      start.streaming.batchSize == Mapping::on(start[Step::Intersect].agent).streaming.batchSize;
  Search search(secondsOf);
  for (const Agent agent : Agent::all()) {
    const Mapping usual = Mapping::on(agent);
    Mapping mapping = start;
    mapping.sites = usual.sites;
    if (hasUsualBatch) mapping.streaming.batchSize = usual.streaming.batchSize;
    for (const Method method : allMethods()) {
      mapping.traversal = method.traversal;
      mapping[Step::Intersect].width = method.width;
      search.attempt(mapping);
    }
  }
  Mapping mapping = search.best();
  mapping.layout = mapping.layout == Layout::Packed ? Layout::Structures : Layout::Packed;
  search.attempt(mapping);

  for (size_t index = 0; index < kStepNames.size(); ++index) {
    const auto step = static_cast<Step>(index);
    mapping = search.best();
    for (const Agent agent : Agent::all()) {
      for (const int width : {1, 4, 8}) {
        if (step == Step::Intersect && !Method{mapping.traversal, width}.exists()) continue;
        for (const Memory memory : {Memory::Coarse, Memory::Fine}) {
          mapping[step] = {agent, width, memory};
          // Without a GPU the two memories are the same.
          if (memory == Memory::Coarse || Agent::gpu()) search.attempt(mapping);
        }
      }
    }
  }
  return search.tried;
}

}  // namespace twofold::rays
