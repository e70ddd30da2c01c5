#include "bench/suites.h"

namespace twofold::bench {

std::vector<Result> embeddedSuite(const Arguments&, const DeviceInfo&) { return {}; }

}  // namespace twofold::bench
