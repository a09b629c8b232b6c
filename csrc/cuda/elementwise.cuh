// Each thread of an elementwise kernel takes eight neighbouring elements, 128 bits at a time.
#pragma once

#include "launch.cuh"

namespace fastspeech {

constexpr int kPack = 8, kPackThreads = 256;

template <typename T>
struct alignas(16) Pack {
  T at[kPack];
};

inline int64_t blocks_for(int64_t size) {
  return (size + kPack * kPackThreads - 1) / (kPack * kPackThreads);
}

__device__ __forceinline__ int64_t first_element() {
  return (int64_t(blockIdx.x) * kPackThreads + threadIdx.x) * kPack;
}

// A view may start anywhere, and the last pack may be short. Those go an element at a time.
__device__ __forceinline__ bool is_full_and_aligned(const void* address, int64_t left) {
  return left >= kPack && uintptr_t(address) % 16 == 0;
}

// Load and widen a pack. Only `left` elements remain from `source`, and the rest read as zero.
template <typename T>
__device__ __forceinline__ Pack<Wide<T>> load_pack(const T* source, int64_t left) {
  Pack<T> stored = {};
  if (is_full_and_aligned(source, left)) {
    stored = *(const Pack<T>*)source;
  } else {
#pragma unroll
    for (int i = 0; i < kPack; ++i)
      if (i < left) stored.at[i] = source[i];
  }
  Pack<Wide<T>> values;
#pragma unroll
  for (int i = 0; i < kPack; ++i) values.at[i] = widen(stored.at[i]);
  return values;
}

template <typename T>
__device__ __forceinline__ void store_pack(T* target, int64_t left, const Pack<Wide<T>>& values) {
  Pack<T> stored;
#pragma unroll
  for (int i = 0; i < kPack; ++i) narrow(values.at[i], stored.at[i]);
  if (is_full_and_aligned(target, left)) {
    *(Pack<T>*)target = stored;
  } else {
#pragma unroll
    for (int i = 0; i < kPack; ++i)
      if (i < left) target[i] = stored.at[i];
  }
}

}  // namespace fastspeech
