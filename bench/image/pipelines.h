// The cases of the suite image in Twofold.
#pragma once

#include <twofold/image/view.h>

#include "bench/image/job.h"

namespace twofold::bench {

template <class T>
struct Images {
  image::View<image::RGB, T> first, second, output;
};

/// As one expression.
void runFused(Pipeline pipeline, Images<uint8_t> images);
void runFused(Pipeline pipeline, Images<float> images);

/// One kernel for each operator, with the narrowest images between them that hold the values. Null
/// for a case that is one operator.
std::function<void()> prepareSeparate(Pipeline pipeline, const Images<uint8_t>& images);

}  // namespace twofold::bench
