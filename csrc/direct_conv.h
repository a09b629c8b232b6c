// A convolution of width three as one matrix product, in which only the narrower side is tripled.
//
//   A layer that widens its rows:  spread(x) @ weight
//   A layer that narrows them:     gather(x @ weight), with `narrowing`
//
// fs_spread (im2col) takes [rows, channels] to [rows, 3, channels]. fs_gather (col2im) sums that
// back, and adds a `bias` [channels] unless it is null. Each is the other's gradient.
#pragma once

#include "common.h"

namespace fastspeech {

constexpr int kWindow = 3;

struct Windows {
  const bool* mask;  // [rows] of the layer's input
  int64_t rows, channels;
  bool narrowing;

  // The single row that is joined to this tap of a tripled row, or -1.
  FS_FORMULA int64_t single(int64_t row, int tap) const {
    const int64_t other = row + shift(tap);
    return other >= 0 && other < rows && mask[narrowing ? row : other] ? other : -1;
  }

  // The tripled row whose tap is joined to this single row, or -1.
  FS_FORMULA int64_t tripled(int64_t row, int tap) const {
    const int64_t other = row - shift(tap);
    return other >= 0 && other < rows && mask[narrowing ? other : row] ? other : -1;
  }

  FS_FORMULA int shift(int tap) const { return narrowing ? 1 - tap : tap - 1; }
};

}  // namespace fastspeech
