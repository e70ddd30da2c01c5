// A module with each kind of state that ptx/module_state.h tells apart. It never runs.
#include <cassert>
#include <cstdio>

__device__ int counter;
__device__ int table[4] = {1, 2, 3, 4};
__constant__ int constants[4];

extern "C" __global__ void prints(const int* value) { printf("%d", *value + constants[1]); }
extern "C" __global__ void allocates(void** memory) { *memory = malloc(4); }
extern "C" __global__ void counts(int* value) { *value = table[counter++]; }

extern "C" __global__ void asserts(const int* value) { assert(*value == 0); }
