// Does not compile: language_test.cpp expects one error for each statement but the last.
#include <twofold/image.h>

using namespace twofold::image;

void assignAll(Image<RGB>& rgb, Image<HSV>& hsv, Image<Grey>& grey, Image<YCrCb>& ycrcb,
               Image<RGB, float>& floats, View<RGB, const uint8_t>& fixed) {
  rgb = rgb + hsv;
  hsv = grey;
  ycrcb = ycrcb * Colour<HSV>(1, 0, 1);
  rgb = select(ycrcb, rgb, 0);
  floats = floats & floats;
  rgb = box<4>(rgb);
  grey = channel<3>(rgb);
  fixed = rgb;
  writeImage("hues.png", hsv);

  rgb = rgb + convert<RGB>(hsv);
}
