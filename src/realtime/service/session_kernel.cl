// One batch in ordinary buffers: a kernel that every scheme can protect.
__kernel void TWOFOLD_FUNCTION_batch(__global uchar* items, __global uchar* results,
                                     __global uchar* context, uint itemBytes, uint resultBytes,
                                     uint count) {
  const size_t index = get_global_id(0);
  if (index >= count) return;
  TWOFOLD_FUNCTION((__global void*)(items + index * itemBytes),
                   (__global void*)(results + index * resultBytes), (__global void*)context);
}
