// The fused bias and ReLU of ../bias_relu.h, on a GPU.
#include "../bias_relu.h"
#include "rng.cuh"

namespace fastspeech {
namespace {

template <typename T, typename W = Wide<T>>
__global__ void __launch_bounds__(kPackThreads)
    bias_relu(T* out, uint8_t* passed, const T* x, const T* bias, const bool* mask, int64_t rows,
              int64_t width, W slope, const int64_t* seed, int32_t threshold, W scale) {
  const int64_t first = first_element();
  if (first >= rows * width) return;
  Pack<W> values = load_pack(x + first, kPack);
  const Pack<W> shifts = load_pack(bias + first % width, kPack);
  const PackRng rng(seed, first, threshold);
  const bool is_real = in_mask(mask, first / width);
  const W leak = is_real ? slope : W(0);
  unsigned bits = 0;
#pragma unroll
  for (int i = 0; i < kPack; ++i) {
    const W value = values.at[i] + shifts.at[i];
    const bool through = is_real && passes(value, rng[i], threshold);
    values.at[i] = leaky_relu(value, through, leak, scale), bits |= unsigned(through) << i;
  }
  store_pack(out + first, kPack, values);
  passed[first / kPack] = uint8_t(bits);
}

// A thread takes eight columns of every `parts`th row.
template <typename T, typename W = Wide<T>>
__global__ void __launch_bounds__(kPackThreads)
    bias_relu_backward(T* x_grad, W* partials, const T* grad, const uint8_t* passed, const bool* mask,
                       int64_t rows, int64_t width, int64_t parts, W slope, W scale) {
  if (first_element() >= parts * width) return;
  Pack<W> sums = {};
  int64_t row = first_element() / width;
  for (int64_t at = first_element(); row < rows; at += parts * width, row += parts) {
    const W leak = in_mask(mask, row) ? slope : W(0);
    Pack<W> values = load_pack(grad + at, kPack);
    const unsigned bits = passed[at / kPack];
#pragma unroll
    for (int i = 0; i < kPack; ++i)
      sums.at[i] += values.at[i] = leaky_relu(values.at[i], bits >> i & 1, leak, scale);
    store_pack(x_grad + at, kPack, values);
  }
  store_pack(partials + first_element(), kPack, sums);
}

}  // namespace

FS_API int fs_bias_relu(int64_t dtype, void* out, uint8_t* passed, const void* x, const void* bias,
                        const bool* mask, int64_t rows, int64_t width, double slope, const int64_t* seed,
                        int64_t threshold, double scale, cudaStream_t stream) {
  return dispatch(dtype, [&](auto zero) {
    using T = decltype(zero);
    return launch(bias_relu<T>, blocks_for(rows * width), kPackThreads, stream, (T*)out, passed,
                  (const T*)x, (const T*)bias, mask, rows, width, Wide<T>(slope), seed,
                  int32_t(threshold), Wide<T>(scale));
  });
}

FS_API int fs_bias_relu_backward(int64_t dtype, void* x_grad, void* partials, const void* grad,
                                 const uint8_t* passed, const bool* mask, int64_t rows, int64_t width,
                                 int64_t parts, double slope, double scale, cudaStream_t stream) {
  return dispatch(dtype, [&](auto zero) {
    using T = decltype(zero);
    return launch(bias_relu_backward<T>, blocks_for(parts * width), kPackThreads, stream, (T*)x_grad,
                  (Wide<T>*)partials, (const T*)grad, passed, mask, rows, width, parts, Wide<T>(slope),
                  Wide<T>(scale));
  });
}

}  // namespace fastspeech
