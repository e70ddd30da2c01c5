#pragma once

namespace twofold::gles {

/// A number above 0 and up to 1, by which width and height shrink.
inline constexpr const char* kScaleVariable = "TWOFOLD_GLES_SCALE";
/// Or a file with that number, which is read at every frame.
inline constexpr const char* kScaleFileVariable = "TWOFOLD_GLES_SCALE_FILE";

/// The last good one; at first, 1.
double wantedScale();

}  // namespace twofold::gles
