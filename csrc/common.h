// Macros that let one formula header compile for both the CPU and CUDA.
#pragma once

#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define FS_FORMULA __host__ __device__ __forceinline__
#else
#define FS_FORMULA inline __attribute__((always_inline))
#endif

#define FS_API extern "C" __attribute__((visibility("default")))
