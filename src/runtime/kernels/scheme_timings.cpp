#include "runtime/kernels/scheme_timings.h"

#include <algorithm>
#include <sstream>

#include "runtime/config/schemes.h"
#include "runtime/config/settings.h"
#include "support/digest.h"
#include "support/text.h"

namespace twofold {
namespace {

// The first may compile the kernel and copy its mirrors.
constexpr uint32_t kSamples = 3;
constexpr const char* kFormat = "1";

}  // namespace

SchemeTimings::SchemeTimings(const Cache& cache, const std::string& key, Coverage coverage)
    : cache_(&cache) {
  for (const Scheme scheme : candidatesFor(coverage)) {
    Candidate& each = candidates_.emplace_back(
        Candidate{scheme, "timing-" + digest({kFormat, key, nameOf(scheme)})});
    std::istringstream text(cache.load(each.key).value_or(""));
    text.imbue(std::locale::classic());
    if (!(text >> each.samples >> each.leastSeconds)) each.samples = 0;
  }
}

SchemeTimings::Candidate& SchemeTimings::candidate(Scheme scheme) {
  return *std::ranges::find(candidates_, scheme, &Candidate::scheme);
}

std::optional<Scheme> SchemeTimings::untimed() const {
  for (const Candidate& each : candidates_) {
    if (!each.excluded && each.samples < kSamples) return each.scheme;
  }
  return std::nullopt;
}

std::optional<Scheme> SchemeTimings::cheapest() const {
  const Candidate& best = *std::ranges::min_element(candidates_, {}, [](const Candidate& each) {
    return std::tuple(each.excluded, each.samples == 0, each.leastSeconds);
  });
  return best.excluded ? std::nullopt : std::optional(best.scheme);
}

void SchemeTimings::add(Scheme scheme, double seconds) {
  Candidate& timed = candidate(scheme);
  timed.leastSeconds = timed.samples++ == 0 ? seconds : std::min(seconds, timed.leastSeconds);
  cache_->store(timed.key, formatted("{} {}", timed.samples, timed.leastSeconds));
}

// Not kept: the cause, such as a lack of memory, may pass.
void SchemeTimings::exclude(Scheme scheme) { candidate(scheme).excluded = true; }

}  // namespace twofold
