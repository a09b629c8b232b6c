// The fused bias and ReLU of ../bias_relu.h, on a CPU.
#include "rng.h"
// After rng.h, whose multiply_low must be declared before this header brings in Philox.
#include "../bias_relu.h"
#include "jobs.h"

namespace fastspeech {
namespace {

template <typename T, typename W = Wide<T>>
void bias_relu(T* out, uint8_t* passed, const T* x, const T* bias, const bool* mask, int64_t rows,
               int64_t width, W slope, const int64_t* seed, int32_t threshold, W scale) {
  run_parts(rows, 1 + kMinParallel / width, [&](int64_t first, int64_t end) {
    for (int64_t row = first; row < end; ++row)
      for (int64_t column = 0; column < width; column += kChunk) {
        const int64_t at = row * width + column, count = std::min(kChunk, width - column);
        W widened[kChunk], wide_bias[kChunk], staged[kChunk], *results = staging(out + at, staged);
        const W *values = load(x + at, widened, count), *shifts = load(bias + column, wide_bias, count);
        const Rng rng(threshold ? *seed : 0, at, count);
        const bool is_real = in_mask(mask, row);
        const W leak = is_real ? slope : W(0);
        uint8_t through[kChunk];
#pragma omp simd
        for (int64_t i = 0; i < count; ++i) {
          const bool own = is_real & passes(values[i] + shifts[i], rng[i], threshold);
          results[i] = leaky_relu(values[i] + shifts[i], own, leak, scale), through[i] = own;
        }
        store(out + at, results, count);
        for (int64_t i = 0; i < count; i += 8) {
          uint64_t eight;
          std::memcpy(&eight, through + i, 8);
          passed[(at + i) / 8] = eight * 0x0102040810204080 >> 56;  // gathers each byte's low bit
        }
      }
  });
}

template <typename T, typename W = Wide<T>>
void bias_relu_backward(T* x_grad, W* partials, const T* grad, const uint8_t* passed, const bool* mask,
                        int64_t rows, int64_t width, int64_t parts, W slope, W scale) {
  run_jobs(parts, [&](int64_t part) {
    W* sums = partials + part * width;
    std::fill_n(sums, width, W(0));
    for (int64_t row = rows * part / parts; row < rows * (part + 1) / parts; ++row)
      for (int64_t column = 0; column < width; column += kChunk) {
        const int64_t at = row * width + column, count = std::min(kChunk, width - column);
        W widened[kChunk], staged[kChunk], *results = staging(x_grad + at, staged);
        const W* values = load(grad + at, widened, count);
        const W leak = in_mask(mask, row) ? slope : W(0);
        uint8_t through[kChunk];
        for (int64_t i = 0; i < count; i += 8) {
          const uint64_t eight = passed[(at + i) / 8] * 0x0101010101010101u & 0x8040201008040201u;
          std::memcpy(through + i, &eight, 8);
        }
#pragma omp simd
        for (int64_t i = 0; i < count; ++i)
          sums[column + i] += results[i] = leaky_relu(values[i], through[i], leak, scale);
        store(x_grad + at, results, count);
      }
  });
}

}  // namespace

FS_API int fs_bias_relu(int64_t dtype, void* out, uint8_t* passed, const void* x, const void* bias,
                        const bool* mask, int64_t rows, int64_t width, double slope, const int64_t* seed,
                        int64_t threshold, double scale) {
  return dispatch(dtype, [&](auto zero) {
    using T = decltype(zero);
    bias_relu<T>((T*)out, passed, (const T*)x, (const T*)bias, mask, rows, width, Wide<T>(slope),
                 seed, int32_t(threshold), Wide<T>(scale));
  });
}

FS_API int fs_bias_relu_backward(int64_t dtype, void* x_grad, void* partials, const void* grad,
                                 const uint8_t* passed, const bool* mask, int64_t rows, int64_t width,
                                 int64_t parts, double slope, double scale) {
  return dispatch(dtype, [&](auto zero) {
    using T = decltype(zero);
    bias_relu_backward<T>((T*)x_grad, (Wide<T>*)partials, (const T*)grad, passed, mask, rows, width,
                          parts, Wide<T>(slope), Wide<T>(scale));
  });
}

}  // namespace fastspeech
