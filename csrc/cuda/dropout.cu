// The dropout of ../dropout.h, on a GPU.
#include "rng.cuh"

namespace fastspeech {
namespace {

template <typename T>
__global__ void __launch_bounds__(kPackThreads)
    dropout(T* out, const T* x, const T* gate, const T* residual, int64_t size, const int64_t* seed,
            int32_t threshold, Wide<T> scale) {
  const int64_t first = first_element(), left = size - first;
  if (left <= 0) return;
  const Pack<Wide<T>> values = load_pack(x + first, left);
  Pack<Wide<T>> results = drop_pack(values, seed, first, threshold, scale);
  if (gate) {
    const Pack<Wide<T>> gates = gate == x ? values : load_pack(gate + first, left);
#pragma unroll
    for (int i = 0; i < kPack; ++i) results.at[i] = where_positive(results.at[i], gates.at[i]);
  }
  if (residual) {
    const Pack<Wide<T>> residuals = load_pack(residual + first, left);
#pragma unroll
    for (int i = 0; i < kPack; ++i) results.at[i] += residuals.at[i];
  }
  store_pack(out + first, left, results);
}

}  // namespace

FS_API int fs_dropout(int64_t dtype, void* out, const void* x, const void* gate,
                      const void* residual, int64_t size, const int64_t* seed, int64_t threshold,
                      double scale, cudaStream_t stream) {
  return dispatch(dtype, [&](auto zero) {
    using T = decltype(zero);
    return launch(dropout<T>, blocks_for(size), kPackThreads, stream, (T*)out, (const T*)x,
                  (const T*)gate, (const T*)residual, size, seed, int32_t(threshold), Wide<T>(scale));
  });
}

}  // namespace fastspeech
