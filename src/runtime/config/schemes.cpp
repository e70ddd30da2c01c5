#include "runtime/config/schemes.h"

#include <algorithm>

#include <fnmatch.h>

#include "support/symbols.h"

namespace twofold {

bool kernelMatches(const std::string& symbol, const std::string& pattern) {
  const auto fits = [&](const std::string& name) {
    return name == pattern || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  };
  const std::string name = readableName(symbol);
  if (fits(symbol) || fits(name)) return true;
  for (std::string plain = name.substr(0, name.find('<')); !fits(plain);) {
    const size_t scope = plain.find("::");
    if (scope == std::string::npos) return false;
    plain.erase(0, scope + 2);
  }
  return true;
}

Method methodFor(const Options& options, const std::string& symbol) {
  for (const KernelRule& rule : options.rules) {
    if (!kernelMatches(symbol, rule.pattern)) continue;
    return {rule.scheme, rule.hash.value_or(options.hash), rule.fpEvery.value_or(options.fpEvery),
            true};
  }
  return {options.scheme, options.hash, options.fpEvery};
}

bool pairsLanes(Scheme scheme) {
  return scheme == Scheme::IntraLds || scheme == Scheme::IntraPermute;
}
bool pairsGroups(Scheme scheme) { return scheme == Scheme::Inter || scheme == Scheme::InterFp; }

Variant multithreadingVariant(const Method& method) {
  if (pairsLanes(method.scheme)) {
    return {.wrapping = Wrapping::Grid,
            .instrument = Instrument::None,
            .pairing = method.scheme == Scheme::IntraLds ? Pairing::LanesByLocalMemory
                                                         : Pairing::LanesByShuffle};
  }
  if (method.scheme == Scheme::Inter) return {.pairing = Pairing::Groups};
  return {.pairing = Pairing::Groups, .storesPerHash = method.fpEvery, .hash = method.hash};
}

std::span<const Scheme> candidatesFor(Coverage coverage) {
  using enum Scheme;
  static constexpr std::array kAll{Diverse,      DiverseFull, InterFp, Twice,
                                   IntraPermute, IntraLds,    Inter};
  switch (coverage) {
    case Coverage::Permanent: return std::span(kAll).first(2);
    case Coverage::BeforeCommit: return std::span(kAll).last(3);
    case Coverage::Transient: break;
  }
  return kAll;
}

bool mentions(const Options& options, Scheme scheme) {
  return options.scheme == scheme ||
         std::ranges::count(options.rules, scheme, &KernelRule::scheme) != 0;
}

bool protectsNothing(const Options& options) {
  return options.scheme == Scheme::None &&
         std::ranges::all_of(options.rules,
                             [](const KernelRule& rule) { return rule.scheme == Scheme::None; });
}

}  // namespace twofold
