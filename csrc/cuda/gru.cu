// The GRU's whole recurrence in one launch. A block takes one clip in one direction, and keeps its
// state in shared memory. Thread (unit, gate) works out one dot product a step; then the threads of
// gate 0 join the three of their unit.
#include <cassert>

#include "../gru.h"
#include "launch.cuh"

namespace fastspeech {
namespace {

constexpr int kMaxHidden = 256;  // keep in step with fastspeech/ops/native/gru.py
constexpr int kMaxHeld = 128;    // 384 threads of 128 fp32 weights fill 3/4 of the registers

// The `size` weights that one thread multiplies by at every step, `stride` apart. Where they fit,
// they are read once into registers, and padded with zeros to kSize.
template <typename T, int kSize>
class Column {
 public:
  __device__ __forceinline__ Column(const T* first, int stride, int size)
      : first_(first), stride_(stride), size_(size) {
    if constexpr (kHeld) {
#pragma unroll
      for (int k = 0; k < kSize; ++k) held_[k] = k < size ? first[k * stride] : T(0);
    }
  }

  // Return the dot product with `vector` [kSize], which is zero past `size`. Four separate sums
  // overlap their latencies and round less.
  __device__ __forceinline__ T dot(const T* vector) const {
    T sums[4] = {};
    if constexpr (kHeld) {
#pragma unroll
      for (int k = 0; k < kSize; ++k) sums[k % 4] += held_[k] * vector[k];
    } else {
#pragma unroll 2
      for (int k = 0; k < size_; k += 4) {
#pragma unroll
        for (int i = 0; i < 4; ++i)
          if (k + i < size_) sums[i] += first_[(k + i) * stride_] * vector[k + i];
      }
    }
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }

 private:
  static constexpr bool kHeld = kSize <= kMaxHeld;
  T held_[kHeld ? kSize : 1];
  const T* first_;
  int stride_, size_;
};

// The clip and direction of this block. Its cells go from `first` by `stride`, and stop before `end`.
struct Job {
  int64_t direction, first, end;
  int stride;

  __device__ __forceinline__ explicit Job(const Layout& layout) {
    const int64_t clip = blockIdx.x % unsigned(layout.clips), length = layout.lengths[clip];
    // The host cannot read these without waiting for the device.
    assert(layout.starts[clip] >= 0 && length >= 0 && length <= layout.rows - layout.starts[clip]);
    direction = blockIdx.x / unsigned(layout.clips);
    first = layout.cell(clip, direction, 0), end = layout.cell(clip, direction, length);
    stride = int(direction % 2 ? -layout.directions : layout.directions);
  }
};

// Zero the padding of `row` [kSize], which no unit writes.
template <int kSize, typename T>
__device__ __forceinline__ void clear_padding(T* row, int hidden) {
  for (int k = hidden + threadIdx.x; k < kSize; k += hidden) row[k] = T(0);
}

template <typename T, int kSize>
__global__ void __launch_bounds__(3 * kSize, 1)
    forward(T* out, T* saved, const T* input, const T* weight, const T* bias, const T* initial,
            Layout layout) {
  __shared__ __align__(16) T state[kSize];
  __shared__ T projected[3 * kSize];
  const int H = int(layout.hidden), unit = threadIdx.x, gate = threadIdx.y;
  const Job job(layout);
  const Column<T, kSize> column(weight + job.direction * 3 * H * H + gate * H + unit, 3 * H, H);
  const T own_bias = bias[(job.direction * 3 + gate) * H + unit];
  if (gate == 0) {
    state[unit] = initial[int64_t(blockIdx.x) * H + unit];
    clear_padding<kSize>(state, H);
  }

  for (int64_t cell = job.first; cell != job.end; cell += job.stride) {
    Gates<T> given = {};  // loaded early, so that it arrives during the product
    if (gate == 0) given = read_gates(input + cell * 3 * H + unit, H);
    __syncthreads();  // the state is complete
    projected[gate * kSize + unit] = own_bias + column.dot(state);
    __syncthreads();  // the projection is complete
    if (gate == 0) {
      const Step<T> taken = gru_step(given, read_gates(projected + unit, kSize), state[unit]);
      write_step(saved + cell * 5 * H + unit, H, taken);
      out[cell * H + unit] = state[unit] = taken.state();
    }
  }
}

template <typename T, int kSize>
__global__ void __launch_bounds__(3 * kSize, 1)
    backward(T* input_grad, T* hidden_grad, T* initial_grad, const T* out_grad, const T* saved,
             const T* weight, Layout layout) {
  __shared__ __align__(16) T projected_grad[3 * kSize];
  __shared__ T partials[3 * kSize];  // of the previous state's gradient, one for each gate
  const int H = int(layout.hidden), unit = threadIdx.x, gate = threadIdx.y;
  const Job job(layout);
  const Column<T, kSize> column(weight + (job.direction * 3 + gate) * H * H + unit, H, H);
  clear_padding<kSize>(projected_grad + gate * kSize, H);

  T carried = 0, grad = 0;
  Step<T> taken = {};
  const auto fetch = [&](int64_t cell) {
    taken = read_step(saved + cell * 5 * H + unit, H), grad = out_grad[cell * H + unit];
  };
  if (gate == 0 && job.end != job.first) fetch(job.end - job.stride);
  for (int64_t cell = job.end; cell != job.first;) {
    cell -= job.stride;
    if (gate == 0) {
      const StepGradient<T> grads = gru_step_gradient(taken, carried + grad);
      write_gates(input_grad + cell * 3 * H + unit, H, grads.input);
      write_gates(hidden_grad + cell * 3 * H + unit, H, grads.hidden);
      write_gates(projected_grad + unit, kSize, grads.hidden);
      carried = grads.previous;
      if (cell != job.first) fetch(cell - job.stride);  // it arrives during the product
    }
    __syncthreads();  // the projection's gradient is complete
    partials[gate * kSize + unit] = column.dot(projected_grad + gate * kSize);
    __syncthreads();  // the partial gradients are complete
    if (gate == 0) carried += partials[unit] + partials[kSize + unit] + partials[2 * kSize + unit];
  }
  if (gate == 0) initial_grad[int64_t(blockIdx.x) * H + unit] = carried;
}

// Call `start` with the smallest compiled size that holds `hidden` units of T.
template <typename T, typename Start>
int with_size(int64_t hidden, Start start) {
  if (hidden < 1 || hidden > kMaxHidden) return cudaErrorInvalidValue;
  if constexpr (std::is_same_v<T, float>) {
    if (hidden <= kMaxHeld / 2) return start(std::integral_constant<int, kMaxHeld / 2>{});
    if (hidden <= kMaxHeld) return start(std::integral_constant<int, kMaxHeld>{});
  }
  return start(std::integral_constant<int, kMaxHidden>{});
}

}  // namespace

FS_API int fs_gru_forward(int64_t dtype, void* out, void* saved, const void* input,
                          const void* weight, const void* bias, const void* initial,
                          const int64_t* starts, const int64_t* lengths, int64_t rows,
                          int64_t clips, int64_t directions, int64_t hidden, cudaStream_t stream) {
  return dispatch_wide(dtype, [&](auto zero) {
    using T = decltype(zero);
    return with_size<T>(hidden, [&](auto size) {
      return launch(forward<T, decltype(size)::value>, directions * clips, dim3(unsigned(hidden), 3),
                    stream, (T*)out, (T*)saved, (const T*)input, (const T*)weight, (const T*)bias,
                    (const T*)initial, Layout{starts, lengths, rows, clips, directions, hidden});
    });
  });
}

FS_API int fs_gru_backward(int64_t dtype, void* input_grad, void* hidden_grad, void* initial_grad,
                           const void* out_grad, const void* saved, const void* weight,
                           const int64_t* starts, const int64_t* lengths, int64_t rows,
                           int64_t clips, int64_t directions, int64_t hidden, cudaStream_t stream) {
  return dispatch_wide(dtype, [&](auto zero) {
    using T = decltype(zero);
    return with_size<T>(hidden, [&](auto size) {
      return launch(backward<T, decltype(size)::value>, directions * clips,
                    dim3(unsigned(hidden), 3), stream, (T*)input_grad, (T*)hidden_grad,
                    (T*)initial_grad, (const T*)out_grad, (const T*)saved, (const T*)weight,
                    Layout{starts, lengths, rows, clips, directions, hidden});
    });
  });
}

}  // namespace fastspeech
