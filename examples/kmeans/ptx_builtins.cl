// What kmeans.cl needs beyond the runtime's own built-ins when clang compiles it to PTX.
#define fma __builtin_elementwise_fma
