// The matrix product inside a job, on operands that are in the cache.
//
// A library's product would take whole operands from memory, with threads of its own. This one lets
// a kernel make an operand, multiply it and use the result without leaving one core.
#pragma once

#include "vectors.h"

namespace fastspeech {

// A block of sums fills the registers: 6 rows of 4 vectors where there are 32, and of 2 with 16.
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kBlockVectors = 4;
#else
constexpr int kBlockVectors = 2;
#endif
constexpr int kBlockRows = 6, kPanel = kBlockVectors * kLanes;
constexpr int64_t kBlockDepth = 384;

// Round a row of `size` floats up to an odd number of cache lines. Rows of an even number would
// crowd into a few of the cache's sets.
constexpr int64_t staggered(int64_t size) { return (ceil_div(size, 16) | 1) * 16; }

// A strided view of [rows, columns].
template <typename T>
struct Matrix {
  T* data;
  int64_t row_stride, column_stride = 1;

  T* at(int64_t row, int64_t column) const { return data + row * row_stride + column * column_stride; }
  Matrix from(int64_t row, int64_t column) const { return {at(row, column), row_stride, column_stride}; }
  Matrix transposed() const { return {data, column_stride, row_stride}; }
  operator Matrix<const T>() const { return {data, row_stride, column_stride}; }
};

// A right operand of [depth, columns], as it is read: one panel of kPanel columns after another.
// The last panel is padded with zeros to whole vectors.
struct Panels {
  float* data;
  int64_t depth, columns;

  int64_t size() const { return depth * round_up(columns, kLanes); }

  int64_t width(int64_t first) const {
    return std::min<int64_t>(kPanel, round_up(columns, kLanes) - first);
  }

  float* at(int64_t row, int64_t column) const {
    const int64_t first = column & -kPanel;
    return data + first * depth + row * width(first) + (column - first);
  }
};

// With kBf16Pairs, each element of both operands is two bf16 values that follow each other in depth.
enum Operands { kFloats, kBf16Pairs };

// out [rows, right.columns] = left [rows, right.depth] @ right, or += with `add`.
// The columns of `out` are next to each other. Sums are fp32, in an order that the depth decides.
void multiply(Operands operands, Matrix<float> out, Matrix<const float> left, Panels right,
              int64_t rows, bool add = false);

// Copy `source` [target.depth, target.columns] into the layout of panels.
void pack(Panels target, Matrix<const float> source);

// Transpose a square of kLanes vectors in place.
FS_FORMULA void transpose(Floats (&square)[kLanes]) {
#ifdef __clang__
  for (int i = 0; i < kLanes; ++i)
    for (int j = 0; j < i; ++j) {
      const float swapped = square[i][j];
      square[i][j] = square[j][i], square[j][i] = swapped;
    }
#else
  Bits low;
  for (int i = 0; i < kLanes; ++i) low[i] = i / 2 + i % 2 * kLanes;
  for (int round = 1; round < kLanes; round *= 2) {  // each interleaves the two halves
    Floats next[kLanes];
#pragma GCC unroll 8
    for (int i = 0; i < kLanes / 2; ++i) {
      next[2 * i] = __builtin_shuffle(square[i], square[i + kLanes / 2], low);
      next[2 * i + 1] = __builtin_shuffle(square[i], square[i + kLanes / 2], low + kLanes / 2);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) square[i] = next[i];
  }
#endif
}

}  // namespace fastspeech
