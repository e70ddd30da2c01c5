// Stands for the user's function while the kernels are compiled to PTX. See kernels.cpp.
void TWOFOLD_FUNCTION(__global void* item, __global void* result, __global void* context);
