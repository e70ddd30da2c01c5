#include "runtime/launch/covered_launches.h"

#include <utility>

namespace twofold {
namespace {

thread_local Cover current;

}  // namespace

Cover exchangeCover(Cover cover) { return std::exchange(current, cover); }

bool isCovered(const void* queue) {
  return current.everyQueue || (queue && queue == current.queue);
}

CoverScope::CoverScope(Cover cover) {
  if (const RunHost* host = findRunHost()) outer_ = host->exchangeCover(cover);
}

CoverScope::~CoverScope() {
  if (const RunHost* host = findRunHost()) host->exchangeCover(outer_);
}

}  // namespace twofold
