#include "bench/suites.h"

namespace twofold::bench {

std::vector<Result> tilingSuite(const Arguments&, const DeviceInfo&) { return {}; }

}  // namespace twofold::bench
