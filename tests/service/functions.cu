extern "C" __device__ void scale(const unsigned* item, unsigned long long* result,
                                 const unsigned* factor) {
  *result = 1ULL * *item * *factor + 1;
}
