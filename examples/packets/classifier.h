#pragma once

#include <twofold/service.h>

#include "packets/rules.h"

namespace twofold::packets {

/// From a Packet to the int32_t that classifyOnHost gives. Its tables are put on the device.
ItemFunction createClassifier(Session& session, std::span<const Rule> rules);

}  // namespace twofold::packets
