// Thread (pack, line) keeps eight neighbouring elements of a row in its registers. A row has whole
// warps, and a block as many lines of them as fit.
#include "../norm.h"
#include "rng.cuh"

namespace fastspeech {
namespace {

constexpr int kWarp = 32;
constexpr int kMaxWidth = kPack * kPackThreads;  // keep in step with fastspeech/ops/native/norm.py

inline dim3 block_for(int64_t width) {
  const unsigned packs = unsigned((width + kPack * kWarp - 1) / (kPack * kWarp)) * kWarp;
  return dim3(packs, kPackThreads / packs);
}

// Replace each value by its sum over the line. Every thread of the block must call it.
template <typename T, int kCount>
__device__ __forceinline__ void sum_over_line(T (&values)[kCount]) {
  __shared__ T of_warps[kCount][kPackThreads / kWarp];
  const int warps = blockDim.x / kWarp, first = threadIdx.y * warps;
#pragma unroll
  for (int k = 0; k < kCount; ++k) {
#pragma unroll
    for (int apart = kWarp / 2; apart; apart /= 2)
      values[k] += __shfl_xor_sync(0xFFFFFFFFu, values[k], apart);
    if (threadIdx.x % kWarp == 0) of_warps[k][first + threadIdx.x / kWarp] = values[k];
  }
  __syncthreads();  // the warps' sums are complete
#pragma unroll
  for (int k = 0; k < kCount; ++k) {
    values[k] = T(0);
    for (int warp = 0; warp < warps; ++warp) values[k] += of_warps[k][first + warp];
  }
  __syncthreads();  // and read, before the next call writes over them
}

template <typename T>
__device__ __forceinline__ Pack<T> dropped(Pack<T> values, DropoutArgs<T> dropout, int64_t first) {
  return drop_pack(values, dropout.seed, first, dropout.threshold, dropout.scale);
}

template <typename T, typename W = Wide<T>>
__global__ void __launch_bounds__(kPackThreads)
    add_norm(W* sum, void* normed, Statistics<W>* statistics, const W* residual, const T* x,
             const W* weight, const W* bias, NormShape shape, bool wide, W epsilon,
             DropoutArgs<W> dropout) {
  const int64_t row = int64_t(blockIdx.x) * blockDim.y + threadIdx.y, column = threadIdx.x * kPack;
  const int64_t at = row * shape.width + column, left = row < shape.rows ? shape.width - column : 0;
  Pack<W> values = {};
  if (left > 0) {
    values = load_pack(residual + at, left);
    if (x) {
      const Pack<W> added = dropped(load_pack(x + at, left), dropout, shape.first_random(row) + column);
#pragma unroll
      for (int i = 0; i < kPack; ++i) values.at[i] += added.at[i];
    }
    store_pack(sum + at, left, values);
  }

  W total[1] = {}, squares[1] = {};
#pragma unroll
  for (int i = 0; i < kPack; ++i) total[0] += values.at[i];
  sum_over_line(total);
  const W mean = total[0] / W(shape.width);
#pragma unroll
  for (int i = 0; i < kPack; ++i)
    if (i < left) squares[0] += (values.at[i] - mean) * (values.at[i] - mean);
  sum_over_line(squares);
  if (left <= 0) return;

  const auto own = Statistics<W>::of(mean, squares[0], W(shape.width), epsilon);
  if (column == 0) statistics[row] = own;
  const Pack<W> gains = load_pack(weight + column, left), shifts = load_pack(bias + column, left);
#pragma unroll
  for (int i = 0; i < kPack; ++i)
    values.at[i] = own.standardised(values.at[i]) * gains.at[i] + shifts.at[i];
  if (wide) store_pack((W*)normed + at, left, values);
  else store_pack((T*)normed + at, left, values);
}

// A line takes every `parts`th row, and keeps partial sums of the parameters' gradients.
template <typename T, typename W = Wide<T>>
__global__ void __launch_bounds__(kPackThreads, 1)
    add_norm_backward(W* residual_grad, T* x_grad, W* partials, const W* sum_grad,
                      const void* normed_grad, const W* sum, const Statistics<W>* statistics,
                      const W* weight, NormShape shape, int64_t parts, bool wide,
                      DropoutArgs<W> dropout) {
  const int64_t part = int64_t(blockIdx.x) * blockDim.y + threadIdx.y, column = threadIdx.x * kPack;
  const int64_t columns = part < parts ? shape.width - column : 0;
  Pack<W> gains = {}, weight_grad = {}, bias_grad = {};
  if (columns > 0) gains = load_pack(weight + column, columns);

  for (int64_t first = 0; first < shape.rows; first += parts) {
    const int64_t row = first + part, at = row * shape.width + column;
    const int64_t left = row < shape.rows ? columns : 0;
    Pack<W> grads = {}, standard = {}, passing = {};
    Statistics<W> own = {};
    if (left > 0) {
      if (wide) grads = load_pack((const W*)normed_grad + at, left);
      else grads = load_pack((const T*)normed_grad + at, left);
      standard = load_pack(sum + at, left), own = statistics[row];
      if (sum_grad) passing = load_pack(sum_grad + at, left);
    }
    W totals[2] = {};
#pragma unroll
    for (int i = 0; i < kPack; ++i) {
      standard.at[i] = own.standardised(standard.at[i]);
      weight_grad.at[i] += grads.at[i] * standard.at[i], bias_grad.at[i] += grads.at[i];
      grads.at[i] *= gains.at[i];
      totals[0] += grads.at[i], totals[1] += grads.at[i] * standard.at[i];
    }
    sum_over_line(totals);
    if (left <= 0) continue;
    const W mean_grad = totals[0] / W(shape.width), mean_product = totals[1] / W(shape.width);
#pragma unroll
    for (int i = 0; i < kPack; ++i)
      passing.at[i] += own.gradient(grads.at[i], standard.at[i], mean_grad, mean_product);
    store_pack(residual_grad + at, left, passing);
    if (x_grad) store_pack(x_grad + at, left, dropped(passing, dropout, shape.first_random(row) + column));
  }
  if (columns <= 0) return;
  store_pack(partials + 2 * part * shape.width + column, columns, weight_grad);
  store_pack(partials + (2 * part + 1) * shape.width + column, columns, bias_grad);
}

}  // namespace

FS_API int fs_add_norm(int64_t dtype, void* sum, void* normed, void* statistics, const void* residual,
                       const void* x, const void* weight, const void* bias, int64_t rows,
                       int64_t width, int64_t wide, double epsilon, const int64_t* seed,
                       int64_t threshold, double scale, cudaStream_t stream) {
  if (width < 1 || width > kMaxWidth) return cudaErrorInvalidValue;
  const dim3 block = block_for(width);
  return dispatch(dtype, [&](auto zero) {
    using T = decltype(zero);
    using W = Wide<T>;
    return launch(add_norm<T>, (rows + block.y - 1) / block.y, block, stream, (W*)sum, normed,
                  (Statistics<W>*)statistics, (const W*)residual, (const T*)x, (const W*)weight,
                  (const W*)bias, NormShape{rows, width}, wide != 0, W(epsilon),
                  DropoutArgs<W>{seed, int32_t(threshold), W(scale)});
  });
}

FS_API int fs_add_norm_backward(int64_t dtype, void* residual_grad, void* x_grad, void* partials,
                                const void* sum_grad, const void* normed_grad, const void* sum,
                                const void* statistics, const void* weight, int64_t rows,
                                int64_t width, int64_t parts, int64_t wide, const int64_t* seed,
                                int64_t threshold, double scale, cudaStream_t stream) {
  if (width < 1 || width > kMaxWidth) return cudaErrorInvalidValue;
  const dim3 block = block_for(width);
  return dispatch(dtype, [&](auto zero) {
    using T = decltype(zero);
    using W = Wide<T>;
    return launch(add_norm_backward<T>, (parts + block.y - 1) / block.y, block, stream,
                  (W*)residual_grad, (T*)x_grad, (W*)partials, (const W*)sum_grad, normed_grad,
                  (const W*)sum, (const Statistics<W>*)statistics, (const W*)weight,
                  NormShape{rows, width}, parts, wide != 0,
                  DropoutArgs<W>{seed, int32_t(threshold), W(scale)});
  });
}

}  // namespace fastspeech
