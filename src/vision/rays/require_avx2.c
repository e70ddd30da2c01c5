// A program that links the kit is compiled for x86-64-v3, so on an older processor it must stop
// before any of its code runs. This file is C so that it shares no inline function with the rest.
#include <stdio.h>
#include <stdlib.h>
#include <sys/platform/x86.h>

__attribute__((constructor(101))) void twofoldRequireAvx2(void) {
  if (CPU_FEATURE_ACTIVE(AVX2) && CPU_FEATURE_ACTIVE(FMA) && CPU_FEATURE_ACTIVE(BMI1) &&
      CPU_FEATURE_ACTIVE(BMI2) && CPU_FEATURE_ACTIVE(F16C) && CPU_FEATURE_ACTIVE(LZCNT) &&
      CPU_FEATURE_ACTIVE(MOVBE)) {
    return;
  }
  fputs(
      "twofold: this program's ray tracing kit needs a processor with AVX2 and FMA (x86-64-v3); "
      "for this one, build Twofold with -DTWOFOLD_RAYS_AVX2=OFF\n",
      stderr);
  _Exit(125);
}
