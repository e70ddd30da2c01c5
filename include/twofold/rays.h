// Ray tracing on the CPU and the GPU from one source: see docs/rays.md.
#pragma once

#include <twofold/rays/renderer.h>
#include <twofold/rays/traversals.h>
#include <twofold/rays/wide_traversal.h>
