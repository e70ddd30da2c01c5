// Image pipelines whose operators fuse into one kernel: see docs/images.md.
#pragma once

#include <twofold/image/conversions.h>
#include <twofold/image/files.h>
#include <twofold/image/filters.h>
#include <twofold/image/geometry.h>
#include <twofold/image/operators.h>
#include <twofold/image/reductions.h>
#include <twofold/image/resize.h>
