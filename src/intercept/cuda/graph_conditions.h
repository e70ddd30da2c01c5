// What the program has said of its conditional nodes, which the driver does not tell again. It
// needs the interceptor's lock.
#pragma once

#include "runtime/unchanged/conditional_graph.h"

namespace twofold::cuda {

struct DescribedCondition {
  Condition condition;
  std::vector<CUgraph> bodies;
};

/// Nothing if Twofold did not see the node or its handle created.
std::optional<DescribedCondition> describeCondition(CUgraphNode node);

}  // namespace twofold::cuda
