// Self-attention within each clip of packed rows, in fp32. A job takes one head of one clip, a few
// queries at a time, so its scores stay in the cache. The backward pass works them out again.
//
//   qkv         [rows, 3, heads, width]
//   out         [rows, heads, width]
//   logsumexp   [rows, heads] the logarithm of each softmax's denominator
//
// Rows outside every clip are left as they are.
#include <cmath>

#include "../activations.h"
#include "jobs.h"
#include "matmul.h"

namespace fastspeech {
namespace {

constexpr int64_t kQueries = 96;

// exp(x), for values that are at most a little over 0.
FS_FORMULA Floats exponential(Floats x) { return x < -80 ? Floats{} : Exponential<Floats, Bits>(x).value(); }

struct Clips {
  const int64_t *starts, *lengths;
  int64_t clips, heads, width;
};

// One head of one clip.
struct Head {
  int64_t start, length, index, heads, width;

  Head(Clips all, int64_t job)
      : start(all.starts[job / all.heads]), length(all.lengths[job / all.heads]),
        index(job % all.heads), heads(all.heads), width(all.width) {}

  // This head's [length, width] slice of a [rows, parts, heads, width] tensor.
  template <typename T>
  Matrix<T> of(T* data, int parts = 1, int part = 0) const {
    return {data + ((start * parts + part) * heads + index) * width, parts * heads * width};
  }

  int64_t cell(int64_t row) const { return (start + row) * heads + index; }
  float scale() const { return 1 / std::sqrt(float(width)); }
  int64_t panel_size() const { return staggered(length) * staggered(width); }  // fits any operand

  Panels packed(float* data, Matrix<const float> rows, int64_t count) const {
    const Panels panels{data, count, width};
    return pack(panels, rows), panels;
  }

  Panels packed_transposed(float* data, Matrix<const float> rows) const {
    const Panels panels{data, width, length};
    return pack(panels, rows.transposed()), panels;
  }

  // Pad a row of scores to whole vectors with -inf, which softmax gives no weight.
  void mask_padding(float* scores) const {
    std::fill(scores + length, scores + round_up(length, kLanes), -INFINITY);
  }
};

void forward(float* out, float* logsumexp, const float* qkv, Head head) {
  const int64_t N = head.length, row_size = staggered(N), panel_size = head.panel_size();
  const float scale = head.scale();
  float* data = scratch(kPerJob, 2 * panel_size + kQueries * row_size);
  const Panels keys = head.packed_transposed(data, head.of(qkv, 3, 1));
  const Panels values = head.packed(data + panel_size, head.of(qkv, 3, 2), N);
  const Matrix<float> scores{data + 2 * panel_size, row_size};
  for (int64_t first = 0; first < N; first += kQueries) {
    const int64_t count = std::min(kQueries, N - first);
    float totals[kQueries];
    multiply(kFloats, scores, head.of(qkv, 3, 0).from(first, 0), keys, count);
    for (int64_t row = 0; row < count; ++row) {
      float* own = scores.at(row, 0);
      head.mask_padding(own);
      Floats highest = read<Floats>(own), total = {};
      for (int64_t at = kLanes; at < N; at += kLanes)
        highest = read<Floats>(own + at) > highest ? read<Floats>(own + at) : highest;
      float maximum = highest[0];
      for (int i = 1; i < kLanes; ++i) maximum = std::max(maximum, float(highest[i]));
      for (int64_t at = 0; at < N; at += kLanes) {
        const Floats weights = exponential((read<Floats>(own + at) - maximum) * scale);
        write(own + at, weights), total += weights;
      }
      totals[row] = sum_of(total);
      logsumexp[head.cell(first + row)] = maximum * scale + std::log(totals[row]);
    }
    const Matrix<float> result = head.of(out).from(first, 0);
    multiply(kFloats, result, scores, values, count);
    for (int64_t row = 0; row < count; ++row)
      for (int64_t i = 0; i < head.width; ++i) result.at(row, 0)[i] /= totals[row];
  }
}

void backward(float* qkv_grad, const float* out_grad, const float* qkv, const float* out,
              const float* logsumexp, Head head) {
  const int64_t N = head.length, row_size = staggered(N), panel_size = head.panel_size();
  const float scale = head.scale();
  float* data = scratch(kPerJob, 4 * panel_size + 2 * kQueries * row_size);
  const Panels keys_across = head.packed_transposed(data, head.of(qkv, 3, 1));
  const Panels values_across = head.packed_transposed(data + panel_size, head.of(qkv, 3, 2));
  const Panels keys = head.packed(data + 2 * panel_size, head.of(qkv, 3, 1), N);
  const Matrix<float> weights{data + 4 * panel_size, row_size}, grads = weights.from(kQueries, 0);
  for (int64_t first = 0; first < N; first += kQueries) {
    const int64_t count = std::min(kQueries, N - first);
    const Matrix<const float> queries = head.of(qkv, 3, 0).from(first, 0);
    const Matrix<const float> given = head.of(out_grad).from(first, 0), result = head.of(out).from(first, 0);
    multiply(kFloats, weights, queries, keys_across, count);
    multiply(kFloats, grads, given, values_across, count);
    for (int64_t row = 0; row < count; ++row) {
      Floats products = {};
      for (int64_t at = 0; at < head.width; at += kLanes)
        products += load_vector(given.at(row, at), head.width - at) * load_vector(result.at(row, at), head.width - at);
      const float delta = sum_of(products), log_total = logsumexp[head.cell(first + row)];
      float *own = weights.at(row, 0), *own_grads = grads.at(row, 0);
      head.mask_padding(own);
      for (int64_t at = 0; at < N; at += kLanes) {
        const Floats weight = exponential(read<Floats>(own + at) * scale - log_total);
        write(own + at, weight);
        write(own_grads + at, weight * (read<Floats>(own_grads + at) - delta) * scale);
      }
    }
    multiply(kFloats, head.of(qkv_grad, 3, 0).from(first, 0), grads, keys, count);
    multiply(kFloats, head.of(qkv_grad, 3, 1), grads.transposed(), head.packed(data + 3 * panel_size, queries, count), N, first > 0);
    multiply(kFloats, head.of(qkv_grad, 3, 2), weights.transposed(), head.packed(data + 3 * panel_size, given, count), N, first > 0);
  }
}

}  // namespace

FS_API int fs_attention(int64_t dtype, float* out, float* logsumexp, const float* qkv,
                        const int64_t* starts, const int64_t* lengths, int64_t clips, int64_t heads,
                        int64_t width) {
  if (dtype != kFloat32) return kUnsupportedType;
  const Clips all{starts, lengths, clips, heads, width};
  run_jobs(clips * heads, [&](int64_t job) { forward(out, logsumexp, qkv, {all, job}); });
  return kOk;
}

FS_API int fs_attention_backward(int64_t dtype, float* qkv_grad, const float* out_grad,
                                 const float* qkv, const float* out, const float* logsumexp,
                                 const int64_t* starts, const int64_t* lengths, int64_t clips,
                                 int64_t heads, int64_t width) {
  if (dtype != kFloat32) return kUnsupportedType;
  const Clips all{starts, lengths, clips, heads, width};
  run_jobs(clips * heads, [&](int64_t job) { backward(qkv_grad, out_grad, qkv, out, logsumexp, {all, job}); });
  return kOk;
}

}  // namespace fastspeech
