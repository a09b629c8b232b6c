// A layer's bias, then ReLU and dropout, or leaky ReLU. The backward pass needs one bit of each
// element, and sums the bias's gradient as it goes. `width` is a multiple of 8.
//
//   fs_bias_relu                  fs_bias_relu_backward
//   out     [rows, width]         x_grad    [rows, width]
//   passed  [rows, width / 8]     partials  [parts, width] of the bias's gradient, in fp32 or fp64
//   x       [rows, width]         grad      [rows, width]
//   bias    [width]               passed    [rows, width / 8]
//
// Unless it is null, `mask` [rows] is false on rows whose results and gradients are to be zero.
#pragma once

#include "dropout.h"

namespace fastspeech {

// Whether an element survives both ReLU and dropout. NaN does, as in torch.
template <typename T>
FS_FORMULA bool passes(T x, int32_t random, int32_t threshold) {
  return !(x <= T(0)) && random >= threshold;
}

// Scale an element that passed, and leak the others. The same formula gives the gradient.
template <typename T>
FS_FORMULA T leaky_relu(T x, bool passed, T slope, T scale) {
  return passed ? x * scale : slope == T(0) ? T(0) : x * slope;
}

// A row outside the mask passes nothing, and has no slope. A null mask includes every row.
FS_FORMULA bool in_mask(const bool* mask, int64_t row) { return !mask || mask[row]; }

}  // namespace fastspeech
