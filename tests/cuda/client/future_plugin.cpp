// Links a function of the driver that Twofold does not know, and calls it through a lazy slot.
#include "cuda/fake_driver/later_functions.h"

extern "C" [[gnu::visibility("default")]] CUresult copyInPlugin(CUdeviceptr to, CUdeviceptr from,
                                                                size_t words, double a, int b,
                                                                int c, int d, int e, float f, int g,
                                                                int h) {
  return cuFutureCopy(to, from, words, a, b, c, d, e, f, g, h);
}
