// What classify.cl needs beyond the runtime's own built-ins when clang compiles it to PTX.
#define clz __builtin_clzl
