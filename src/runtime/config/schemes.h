// Which scheme a kernel gets, and what the compiler is asked for under redundant multithreading.
#pragma once

#include <span>

#include <twofold/options.h>

#include "manifest/request.h"

namespace twofold {

/// A scheme with all of its parameters.
struct Method {
  Scheme scheme = Scheme::Diverse;
  Hash hash = Hash::Default;
  uint32_t fpEvery = 1;
  /// A rule chose it.
  bool byRule = false;
};

/// Whether the pattern fits a kernel's symbol, its readable name, or that without template
/// arguments and any of its namespaces.
bool kernelMatches(const std::string& symbol, const std::string& pattern);
Method methodFor(const Options& options, const std::string& symbol);

/// For a method whose scheme is Scheme::None.
inline const char* whyNoScheme(const Method& method) {
  return method.byRule ? "the configuration leaves it out" : "the scheme is none";
}

bool pairsLanes(Scheme scheme);
bool pairsGroups(Scheme scheme);
/// What these cannot protect falls back to Scheme::Diverse.
inline bool isMultithreading(Scheme scheme) { return pairsLanes(scheme) || pairsGroups(scheme); }
inline bool takesHash(Scheme scheme) {
  return scheme == Scheme::InterFp || scheme == Scheme::Automatic;
}
Variant multithreadingVariant(const Method& method);

std::span<const Scheme> candidatesFor(Coverage coverage);
bool protectsNothing(const Options& options);
/// Whether it is the scheme of the options or of one of their rules.
bool mentions(const Options& options, Scheme scheme);

}  // namespace twofold
