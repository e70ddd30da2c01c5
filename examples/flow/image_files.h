#pragma once

#include "flow/flow.h"

namespace twofold::flow {

/// A PNG or JPEG file in grey, `scale` times as wide and as high. Throws a UsageError that names
/// the file and the cause.
Image readImage(const std::string& path, uint32_t scale);

/// A PNG file in which hue is the direction of the flow, and saturation its length.
std::string toPng(const Field& field);

}  // namespace twofold::flow
