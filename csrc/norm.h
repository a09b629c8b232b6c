// The dropout, residual sum and LayerNorm between two pre-norm layers, in one pass over each row:
//
//   sum = residual + dropout(x)    normed = LayerNorm(sum)
//
// `x` and its gradient have the given type, and may be null. `normed` and its gradient have that
// type too or, with `wide`, the type of everything else: fp32, or fp64 for fp64.
//
//   fs_add_norm                        fs_add_norm_backward
//   sum         [rows, width]          residual_grad  [rows, width]
//   normed      [rows, width]          x_grad         [rows, width]
//   statistics  [rows, 2]              partials       [parts, 2, width] of weight and bias
//   residual    [rows, width]          sum_grad       [rows, width], or null
//   x           [rows, width]          normed_grad    [rows, width]
//   weight      [width]                sum, statistics, weight
//   bias        [width]
#pragma once

#include "dropout.h"

namespace fastspeech {

struct NormShape {
  int64_t rows, width;

  // Each row's mask starts a Philox block.
  FS_FORMULA int64_t first_random(int64_t row) const {
    return row * ((width + kRandomsPerBlock - 1) / kRandomsPerBlock) * kRandomsPerBlock;
  }
};

template <typename T>
struct DropoutArgs {
  const int64_t* seed;  // not read when `threshold` is 0
  int32_t threshold;
  T scale;
};

template <typename T>
struct Statistics {
  T mean, inverse_deviation;

  // `squares` is the sum of squared distances from the mean, which loses no digits to cancelling.
  static FS_FORMULA Statistics of(T mean, T squares, T width, T epsilon) {
    return {mean, T(1) / std::sqrt(squares / width + epsilon)};
  }

  FS_FORMULA T standardised(T sum) const { return (sum - mean) * inverse_deviation; }

  // Return the gradient of the sum, given `grad`, the gradient of `standard`. The means are over
  // the row: of `grad`, and of `grad * standard`.
  FS_FORMULA T gradient(T grad, T standard, T mean_grad, T mean_product) const {
    return inverse_deviation * (grad - mean_grad - standard * mean_product);
  }
};

}  // namespace fastspeech
