void scale(__global const uint* item, __global ulong* result, __global const uint* factor) {
  *result = (ulong)*item * *factor + 1;
}
