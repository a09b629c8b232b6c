// The register-blocked product of matmul.h, and the batched fs_matmul that is built on it.
#include "matmul.h"

#include "jobs.h"

namespace fastspeech {
namespace {

template <Operands kOperands>
FS_FORMULA Floats multiply_add(Floats sum, const float* left, Floats right) {
  if constexpr (kOperands == kFloats) {
    return sum + *left * right;
  } else {
    const Bits pairs = Bits{} + read<uint32_t>(left);
#ifdef __AVX512BF16__
    return _mm512_dpbf16_ps(sum, __m512bh(pairs), __m512bh(right));
#else  // the same arithmetic, so that any processor can test it
    sum += Floats(pairs & 0xFFFF0000) * Floats(Bits(right) & 0xFFFF0000);
    return sum + Floats(pairs << 16) * Floats(Bits(right) << 16);
#endif
  }
}

struct Block {
  Matrix<float> out;
  Matrix<const float> left;
  const float *right, *ahead;  // a cache line from `ahead` is asked for at each step
  int64_t rows, columns, depth;
  bool add;
};

template <Operands kOperands, int kVectors>
void multiply_block(const Block& block) {
  const float *left[kBlockRows], *right = block.right, *ahead = block.ahead;
  Floats sums[kBlockRows][kVectors];
#pragma GCC unroll 6
  for (int row = 0; row < kBlockRows; ++row) {
    const int64_t real = std::min<int64_t>(row, block.rows - 1);
    left[row] = block.left.at(real, 0);
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      sums[row][v] = Floats{};
      __builtin_prefetch(block.out.at(real, 0) + v * kLanes, 1);
    }
  }
  const int64_t stride = block.left.column_stride, end = block.depth * stride;
#pragma GCC unroll 2
  for (int64_t k = 0; k != end; k += stride, right += kVectors * kLanes, ahead += 16) {
    __builtin_prefetch(ahead, 0, 2);
    __builtin_prefetch(left[kBlockRows - 1] + k + 16, 0, 2);
    Floats columns[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) columns[v] = read<Floats>(right + v * kLanes);
#pragma GCC unroll 6
    for (int row = 0; row < kBlockRows; ++row)
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v)
        sums[row][v] = multiply_add<kOperands>(sums[row][v], left[row] + k, columns[v]);
  }

  const bool add = block.add, whole = block.rows >= kBlockRows && block.columns >= kVectors * kLanes;
  Floats edge[kBlockRows][kVectors];
  const Matrix<float> out = whole ? block.out : Matrix<float>{(float*)edge, kVectors * kLanes};
#pragma GCC unroll 6
  for (int row = 0; row < kBlockRows; ++row)
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      float* target = out.data + row * out.row_stride + v * kLanes;
      write(target, add && whole ? sums[row][v] + read<Floats>(target) : sums[row][v]);
    }
  if (whole) return;
  for (int64_t row = 0; row < std::min<int64_t>(block.rows, kBlockRows); ++row)
    for (int v = 0; v < kVectors; ++v) {
      float* target = block.out.at(row, v * kLanes);
      const int64_t left = block.columns - v * kLanes;
      store_vector(target, left, add ? edge[row][v] + load_vector(target, left) : edge[row][v]);
    }
}

template <Operands kOperands, int kVectors = kBlockVectors>
auto block_of_width(int64_t width) {
  if constexpr (kVectors > 1)
    if (width < kVectors * kLanes) return block_of_width<kOperands, kVectors - 1>(width);
  return multiply_block<kOperands, kVectors>;
}

}  // namespace

void multiply(Operands operands, Matrix<float> out, Matrix<const float> left, Panels right,
              int64_t rows, bool add) {
  for (int64_t column = 0; column < right.columns; column += kPanel) {
    const int64_t width = right.width(column);
    const auto kernel = (operands == kBf16Pairs ? block_of_width<kBf16Pairs> : block_of_width<kFloats>)(width);
    for (int64_t k = 0; k < right.depth; k += kBlockDepth) {
      const int64_t depth = std::min(kBlockDepth, right.depth - k), size = depth * width;
      const float* panel = right.at(k, column);
      // The first few blocks of rows fetch the piece of `right` that comes next.
      for (int64_t row = 0, fetched = 0; row < rows; row += kBlockRows, fetched += 16 * depth)
        kernel({out.from(row, column), left.from(row, k), panel,
                fetched < size ? panel + size + fetched : panel, rows - row, right.columns - column,
                depth, add || k > 0});
    }
  }
}

void pack(Panels target, Matrix<const float> source) {
  if (source.column_stride == 1) {
    for (int64_t row = 0; row < target.depth; ++row)
      for (int64_t column = 0; column < target.columns; column += kLanes)
        write(target.at(row, column), load_vector(source.at(row, column), target.columns - column));
    return;
  }
  for (int64_t column = 0; column < target.columns; column += kLanes)
    for (int64_t row = 0; row < target.depth; row += kLanes) {
      Floats square[kLanes];
      for (int i = 0; i < kLanes; ++i)
        square[i] = column + i < target.columns
                        ? load_vector(source.at(row, column + i), target.depth - row)
                        : Floats{};
      transpose(square);
      for (int i = 0; i < std::min<int64_t>(kLanes, target.depth - row); ++i)
        write(target.at(row + i, column), square[i]);
    }
}

// out [batch, rows, columns] = left [batch, rows, depth] @ right [batch, depth, columns], plus a
// `bias` [batch, columns] unless that is null. Each operand is contiguous as it is or, with its
// flag, transposed, and has a batch stride of its own. No size is 0.
FS_API int fs_matmul(int64_t dtype, float* out, const float* left, const float* right,
                     const float* bias, int64_t batch, int64_t rows, int64_t depth, int64_t columns,
                     int64_t left_stride, int64_t left_transposed, int64_t right_stride,
                     int64_t right_transposed) {
  if (dtype != kFloat32) return kUnsupportedType;
  constexpr int64_t kJobRows = 192, kJobColumns = 384, kJobDepth = 192;
  const int64_t down = ceil_div(rows, kJobRows), across = ceil_div(columns, kJobColumns);
  const int64_t job_rows = round_up(ceil_div(rows, down), kBlockRows);
  run_jobs(batch * down * across, [&](int64_t job) {
    const int64_t index = job / (down * across), row = job / across % down * job_rows;
    const int64_t column = job % across * kJobColumns;
    const int64_t height = std::min(job_rows, rows - row), width = std::min(kJobColumns, columns - column);
    const float *own_left = left + index * left_stride, *own_right = right + index * right_stride;
    const auto a = left_transposed ? Matrix<const float>{own_left, 1, rows} : Matrix<const float>{own_left, depth};
    const auto b = right_transposed ? Matrix<const float>{own_right, 1, depth} : Matrix<const float>{own_right, columns};
    const Matrix<float> c{out + (index * rows + row) * columns + column, columns};
    float* workspace = scratch(kPerJob, kJobDepth * (kJobColumns + staggered(kJobRows)));
    const Matrix<float> copied{workspace + kJobDepth * kJobColumns, 1, staggered(height)};
    for (int64_t k = 0; k < depth && height > 0; k += kJobDepth) {
      const Panels panels{workspace, std::min(kJobDepth, depth - k), width};
      pack(panels, b.from(k, column));
      for (int64_t i = 0; left_transposed && i < panels.depth; ++i)
        std::copy_n(a.at(row, k + i), height, copied.at(0, i));
      multiply(kFloats, c, left_transposed ? copied : a.from(row, k), panels, height, k > 0);
    }
    for (int64_t i = 0; bias && i < height; ++i)
      for (int64_t j = 0; j < width; ++j) c.at(i, 0)[j] += bias[index * columns + column + j];
  });
  return kOk;
}

}  // namespace fastspeech
