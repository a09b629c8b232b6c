#include "../rectifier.h"
#include "draws.cuh"

namespace fastspeech {
namespace {

template <typename T, typename W = Wide<T>>
__global__ void __launch_bounds__(kPackThreads)
    rectify(T* out, uint8_t* passed, const T* x, const T* bias, const bool* keep, int64_t rows,
            int64_t width, W slope, const int64_t* seed, int32_t threshold, W scale) {
  const int64_t first = first_element();
  if (first >= rows * width) return;
  Pack<W> values = load_pack(x + first, kPack);
  const Pack<W> shifts = load_pack(bias + first % width, kPack);
  const PackDraws draws(seed, first, threshold);
  const bool kept = is_kept(keep, first / width);
  const W leak = kept ? slope : W(0);
  unsigned bits = 0;
#pragma unroll
  for (int i = 0; i < kPack; ++i) {
    const W value = values.at[i] + shifts.at[i];
    const bool through = kept && passes(value, draws[i], threshold);
    values.at[i] = rectified(value, through, leak, scale), bits |= unsigned(through) << i;
  }
  store_pack(out + first, kPack, values);
  passed[first / kPack] = uint8_t(bits);
}

// A thread takes eight columns of every `parts`th row.
template <typename T, typename W = Wide<T>>
__global__ void __launch_bounds__(kPackThreads)
    rectify_backward(T* x_grad, W* shares, const T* grad, const uint8_t* passed, const bool* keep,
                     int64_t rows, int64_t width, int64_t parts, W slope, W scale) {
  if (first_element() >= parts * width) return;
  Pack<W> sums = {};
  int64_t row = first_element() / width;
  for (int64_t at = first_element(); row < rows; at += parts * width, row += parts) {
    const W leak = is_kept(keep, row) ? slope : W(0);
    Pack<W> values = load_pack(grad + at, kPack);
    const unsigned bits = passed[at / kPack];
#pragma unroll
    for (int i = 0; i < kPack; ++i)
      sums.at[i] += values.at[i] = rectified(values.at[i], bits >> i & 1, leak, scale);
    store_pack(x_grad + at, kPack, values);
  }
  store_pack(shares + first_element(), kPack, sums);
}

}  // namespace

FS_API int fs_rectify(int64_t dtype, void* out, uint8_t* passed, const void* x, const void* bias,
                      const bool* keep, int64_t rows, int64_t width, double slope, const int64_t* seed,
                      int64_t threshold, double scale, cudaStream_t stream) {
  return dispatch(dtype, [&](auto zero) {
    using T = decltype(zero);
    return launch(rectify<T>, blocks_for(rows * width), kPackThreads, stream, (T*)out, passed,
                  (const T*)x, (const T*)bias, keep, rows, width, Wide<T>(slope), seed,
                  int32_t(threshold), Wide<T>(scale));
  });
}

FS_API int fs_rectify_backward(int64_t dtype, void* x_grad, void* shares, const void* grad,
                               const uint8_t* passed, const bool* keep, int64_t rows, int64_t width,
                               int64_t parts, double slope, double scale, cudaStream_t stream) {
  return dispatch(dtype, [&](auto zero) {
    using T = decltype(zero);
    return launch(rectify_backward<T>, blocks_for(parts * width), kPackThreads, stream, (T*)x_grad,
                  (Wide<T>*)shares, (const T*)grad, passed, keep, rows, width, parts, Wide<T>(slope),
                  Wide<T>(scale));
  });
}

}  // namespace fastspeech
