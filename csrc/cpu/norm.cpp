// The fused dropout, residual sum and LayerNorm of ../norm.h, on a CPU.
#include "rng.h"
// After rng.h, whose multiply_low must be declared before this header brings in Philox.
#include "../norm.h"
#include "jobs.h"

namespace fastspeech {
namespace {

// out = start + dropout(values), for one row. `start` may be null.
template <typename W>
void add_dropped(W* out, const W* start, const W* values, int64_t first, int64_t width,
                 DropoutArgs<W> dropout) {
  for (int64_t at = 0; at < width; at += kChunk) {
    const int64_t count = std::min(kChunk, width - at);
    if (dropout.threshold > 0) {
      const Rng rng(*dropout.seed, first + at, count);
      for (int64_t i = 0; i < count; ++i)
        out[at + i] = drop(values[at + i], rng[i], dropout.threshold, dropout.scale);
    } else {
      std::copy_n(values + at, count, out + at);
    }
  }
  for (int64_t i = 0; start && i < width; ++i) out[i] += start[i];
}

// Sum `term(i)` over a row, in enough separate sums to fill a vector and to round little.
template <typename W, typename Term>
FS_FORMULA W row_sum(int64_t width, Term term) {
  constexpr int kSums = 32;
  W sums[kSums] = {};
  int64_t at = 0;
  for (; at + kSums <= width; at += kSums)
#pragma omp simd
    for (int i = 0; i < kSums; ++i) sums[i] += term(at + i);
  for (int i = 0; at + i < width; ++i) sums[i] += term(at + i);
#pragma GCC unroll 5
  for (int half = kSums / 2; half; half /= 2)
    for (int i = 0; i < half; ++i) sums[i] += sums[i + half];
  return sums[0];
}

template <typename T, typename W = Wide<T>>
void add_norm(W* sum, void* normed, Statistics<W>* statistics, const W* residual, const T* x,
              const W* weight, const W* bias, NormShape shape, bool wide, W epsilon,
              DropoutArgs<W> dropout) {
  const int64_t N = shape.width;
  run_parts(shape.rows, 1 + kMinParallel / N, [&](int64_t first, int64_t end) {
    std::vector<W> workspace(N);
    for (int64_t row = first, at = first * N; row < end; ++row, at += N) {
      W* values = sum + at;
      if (x) add_dropped(values, residual + at, load(x + at, workspace.data(), N), shape.first_random(row), N, dropout);
      else std::copy_n(residual + at, N, values);
      const W mean = row_sum<W>(N, [=](int64_t i) { return values[i]; }) / N;
      const W squares = row_sum<W>(N, [=](int64_t i) { return (values[i] - mean) * (values[i] - mean); });
      const auto own = statistics[row] = Statistics<W>::of(mean, squares, W(N), epsilon);
      W* out = wide ? (W*)normed + at : staging((T*)normed + at, workspace.data());
#pragma omp simd
      for (int64_t i = 0; i < N; ++i) out[i] = own.standardised(values[i]) * weight[i] + bias[i];
      if (!wide) store((T*)normed + at, out, N);
    }
  });
}

template <typename T, typename W = Wide<T>>
void add_norm_backward(W* residual_grad, T* x_grad, W* partials, const W* sum_grad,
                       const void* normed_grad, const W* sum, const Statistics<W>* statistics,
                       const W* weight, NormShape shape, int64_t parts, bool wide,
                       DropoutArgs<W> dropout) {
  const int64_t N = shape.width;
  run_jobs(parts, [&](int64_t part) {
    std::vector<W> workspace(N);
    W *weight_grad = partials + 2 * part * N, *bias_grad = weight_grad + N;
    std::fill_n(weight_grad, 2 * N, W(0));
    for (int64_t row = shape.rows * part / parts; row < shape.rows * (part + 1) / parts; ++row) {
      const int64_t at = row * N;
      const W* grads = wide ? (const W*)normed_grad + at : load((const T*)normed_grad + at, workspace.data(), N);
      const W* values = sum + at;
      const Statistics<W> own = statistics[row];
      const W mean_grad = row_sum<W>(N, [=](int64_t i) { return grads[i] * weight[i]; }) / N;
      const W mean_product =
          row_sum<W>(N, [=](int64_t i) { return grads[i] * weight[i] * own.standardised(values[i]); }) / N;
      W* out = residual_grad + at;
#pragma omp simd
      for (int64_t i = 0; i < N; ++i) {
        const W standard = own.standardised(values[i]);
        weight_grad[i] += grads[i] * standard, bias_grad[i] += grads[i];
        out[i] = own.gradient(grads[i] * weight[i], standard, mean_grad, mean_product);
      }
      for (int64_t i = 0; sum_grad && i < N; ++i) out[i] += sum_grad[at + i];
      if (!x_grad) continue;
      W* staged = staging(x_grad + at, workspace.data());
      add_dropped<W>(staged, nullptr, out, shape.first_random(row), N, dropout);
      store(x_grad + at, staged, N);
    }
  });
}

}  // namespace

FS_API int fs_add_norm(int64_t dtype, void* sum, void* normed, void* statistics, const void* residual,
                       const void* x, const void* weight, const void* bias, int64_t rows,
                       int64_t width, int64_t wide, double epsilon, const int64_t* seed,
                       int64_t threshold, double scale) {
  return dispatch(dtype, [&](auto zero) {
    using T = decltype(zero);
    using W = Wide<T>;
    add_norm<T>((W*)sum, normed, (Statistics<W>*)statistics, (const W*)residual, (const T*)x,
                (const W*)weight, (const W*)bias, {rows, width}, wide, W(epsilon),
                {seed, int32_t(threshold), W(scale)});
  });
}

FS_API int fs_add_norm_backward(int64_t dtype, void* residual_grad, void* x_grad, void* partials,
                                const void* sum_grad, const void* normed_grad, const void* sum,
                                const void* statistics, const void* weight, int64_t rows,
                                int64_t width, int64_t parts, int64_t wide, const int64_t* seed,
                                int64_t threshold, double scale) {
  return dispatch(dtype, [&](auto zero) {
    using T = decltype(zero);
    using W = Wide<T>;
    add_norm_backward<T>((W*)residual_grad, (T*)x_grad, (W*)partials, (const W*)sum_grad, normed_grad,
                         (const W*)sum, (const Statistics<W>*)statistics, (const W*)weight,
                         {rows, width}, parts, wide, {seed, int32_t(threshold), W(scale)});
  });
}

}  // namespace fastspeech
