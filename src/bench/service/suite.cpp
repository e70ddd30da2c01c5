#include "bench/suites.h"

namespace twofold::bench {

std::vector<Result> serviceSuite(const Arguments&, const DeviceInfo&) { return {}; }

}  // namespace twofold::bench
