// Uses the library for one launch, after it has cleared the variables of the run above it.
#include <cstdio>
#include <cstdlib>
#include <vector>

#include <twofold/session.h>

int main() {
  unsetenv("TWOFOLD_RUN");
  unsetenv("TWOFOLD_BUNDLE");
  twofold::Session session;
  std::vector<int> values(256);
  const twofold::Buffer buffer = session.createBuffer(values.size() * sizeof(int));
  const twofold::Kernel kernel = session.createKernel(
      "kernel void number(global int* a) { a[get_global_id(0)] = get_global_id(0); }", "number");
  session.launch(kernel, {{values.size()}}, {buffer});
  session.read(buffer, std::as_writable_bytes(std::span(values)));
  std::printf("%d, %zu kernel\n", values.back(), session.record().kernels.size());
}
