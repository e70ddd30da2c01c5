#include "bench/suites.h"

namespace twofold::bench {

std::vector<Result> scheduleSuite(const Arguments&, const DeviceInfo&) { return {}; }

}  // namespace twofold::bench
