// Links Twofold's runtime directly: one clean launch, and one with a planted fault.
#include <iostream>

#include <twofold/session.h>

namespace {

constexpr const char* kSource = R"(
__kernel void saxpy(float a, __global const float* x, __global float* y) {
  const size_t i = get_global_id(0);
  y[i] = a * x[i] + y[i];
})";

constexpr size_t kCount = 1 << 16;

std::vector<float> saxpy(twofold::Session& session) {
  std::vector<float> values(kCount, 2.0F);
  const twofold::Buffer x = session.createBuffer(kCount * sizeof(float));
  const twofold::Buffer y = session.createBuffer(kCount * sizeof(float));
  session.write(x, std::as_bytes(std::span(values)));
  session.write(y, std::as_bytes(std::span(values)));
  session.launch(session.createKernel(kSource, "saxpy"), {.global = {kCount}}, {3.0F, x, y});
  session.read(y, std::as_writable_bytes(std::span(values)));
  return values;
}

}  // namespace

int main() try {
  twofold::Session clean;
  if (saxpy(clean) != std::vector(kCount, 8.0F) || clean.record().protectedLaunches != 1) {
    std::cerr << "the clean launch was wrong or not protected\n";
    return 1;
  }
  std::cout << "protected and right on " << clean.deviceName() << "\n";

  twofold::Session faulty({.fault = "kernel=saxpy,replica=0,bit=22"});
  const bool isRight = saxpy(faulty) == std::vector(kCount, 8.0F);
  const twofold::RunRecord record = faulty.record();
  if (!isRight || record.faults.size() != 1) {
    std::cerr << "the planted fault went unnoticed\n";
    return 1;
  }
  std::cout << record.faults.front().description << "; it was recovered\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
