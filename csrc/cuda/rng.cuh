// Dropout's random numbers on a GPU: one Philox block for each thread's pack.
#pragma once

#include "../dropout.h"
#include "elementwise.cuh"

namespace fastspeech {

static_assert(kPack == kRandomsPerBlock);

// The seed is read on the device, so each replay of a CUDA graph draws a new mask.
class PackRng {
 public:
  __device__ __forceinline__ PackRng(const int64_t* seed, int64_t first, int32_t threshold) {
    if (threshold > 0) philox(uint64_t(*seed), uint64_t(first / kRandomsPerBlock), low_, high_);
  }

  __device__ __forceinline__ int32_t operator[](int i) const {
    return uint16_t((i < 4 ? low_ : high_) >> 16 * (i % 4));
  }

 private:
  uint64_t low_ = 0, high_ = 0;
};

template <typename T>
__device__ __forceinline__ Pack<T> drop_pack(Pack<T> values, const int64_t* seed, int64_t first,
                                             int32_t threshold, T scale) {
  const PackRng rng(seed, first, threshold);
#pragma unroll
  for (int i = 0; i < kPack; ++i) values.at[i] = drop(values.at[i], rng[i], threshold, scale);
  return values;
}

}  // namespace fastspeech
