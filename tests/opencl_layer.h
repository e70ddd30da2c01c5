// The frame of an OpenCL layer for tests. First in OPENCL_LAYERS, a layer lies next to the driver.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

namespace opencl_layer {

inline cl_icd_dispatch below;

/// Each layer defines this. It replaces functions in a copy of `below`.
void install(cl_icd_dispatch& layer);

}  // namespace opencl_layer
