// As much of OpenCL C as the runtime's own kernels need when clang compiles them to PTX.

#define TWOFOLD_REGISTER(name, dimension)                         \
  (size_t)((dimension) == 0   ? __nvvm_read_ptx_sreg_##name##_x() \
           : (dimension) == 1 ? __nvvm_read_ptx_sreg_##name##_y() \
                              : __nvvm_read_ptx_sreg_##name##_z())
#define get_local_id(dimension) TWOFOLD_REGISTER(tid, dimension)
#define get_local_size(dimension) TWOFOLD_REGISTER(ntid, dimension)
#define get_group_id(dimension) TWOFOLD_REGISTER(ctaid, dimension)
#define get_num_groups(dimension) TWOFOLD_REGISTER(nctaid, dimension)
#define get_global_id(dimension) \
  (get_group_id(dimension) * get_local_size(dimension) + get_local_id(dimension))
#define twofold_unit() (uint) __nvvm_read_ptx_sreg_smid()

#define barrier(fences) __syncthreads()
#define min(one, other) ((one) < (other) ? (one) : (other))
#define max(one, other) ((one) > (other) ? (one) : (other))
#define any(lanes) (__builtin_reduce_or(lanes) < 0)

#define atomic_add(word, value) __atomic_fetch_add(word, value, __ATOMIC_RELAXED)
#define atomic_or(word, value) __atomic_fetch_or(word, value, __ATOMIC_RELAXED)
#define atomic_max(word, value) __atomic_fetch_max(word, value, __ATOMIC_RELAXED)
#define atomic_inc(word) atomic_add(word, 1)
#define atomic_cmpxchg(word, old, value) __sync_val_compare_and_swap(word, old, value)
