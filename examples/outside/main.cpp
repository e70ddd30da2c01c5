// A protected kernel whose input is guarded, and an image pipeline on its result.
#include <iostream>
#include <numeric>

#include <twofold/guards.h>
#include <twofold/image.h>

namespace {

constexpr int kSide = 16;
constexpr size_t kPixels = size_t{kSide} * kSide;

constexpr const char* kSource = R"(
__kernel void halve(__global const uchar* in, __global uchar* out) {
  out[get_global_id(0)] = in[get_global_id(0)] / 2;
})";

void expect(bool condition, const char* complaint) {
  if (!condition) throw std::runtime_error(complaint);
}

std::vector<uint8_t> halvedRamp() {
  std::vector<uint8_t> pixels(kPixels);
  std::iota(pixels.begin(), pixels.end(), 0);
  twofold::Session session;
  const twofold::Buffer in = session.createBuffer(kPixels);
  const twofold::Buffer out = session.createBuffer(kPixels);
  session.write(in, std::as_bytes(std::span(pixels)));
  twofold::Guards guards(session);
  guards.addChecksum(in, std::as_bytes(std::span(pixels)), {.name = "ramp"});
  session.launch(session.createKernel(kSource, "halve"), {.global = {kPixels}}, {in, out});
  guards.verify();
  session.read(out, std::as_writable_bytes(std::span(pixels)));
  expect(session.record().protectedLaunches == 1, "the launch was not protected");
  return pixels;
}

}  // namespace

int main(int argc, char** argv) try {
  using namespace twofold::image;
  expect(argc == 2, "usage: outside PICTURE.png");
  const Context context(twofold::offload::Agent::preferred(), twofold::Scheme::Diverse);
  Image<Grey> ramp(context, {kSide, kSide});
  ramp.upload(halvedRamp().data());
  Image<Grey> bright(context, {kSide, kSide});
  bright = ramp * 2 + 1;
  writeImage(argv[1], bright);

  const std::vector<uint8_t> pixels = readImage<Grey>(context, argv[1]).download();
  for (size_t index = 0; index < kPixels; ++index)
    expect(pixels.at(index) == (index | 1), "a pixel is wrong");
  std::cout << "wrote " << argv[1] << "\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
