// The GRU's recurrence over packed rows. Each clip and direction runs whole on one thread, with
// the weights in cache. Products that do not depend on the previous step are left to BLAS.
#include "../gru.h"

#include <vector>

#include "jobs.h"
#include "storage.h"

namespace fastspeech {
namespace {

// out [columns] += vector [rows] @ matrix [rows, columns], from column `first`. Blocks of sums stay
// in registers, and narrower blocks take what is left. A sum starts at zero, so it rounds less.
template <typename T, int64_t kBlock = 256 / sizeof(T)>
void add_product(T* out, const T* vector, const T* matrix, int64_t rows, int64_t columns,
                 int64_t first = 0) {
  for (; first + kBlock <= columns; first += kBlock) {
    T sums[kBlock] = {};
    for (int64_t row = 0; row < rows; ++row)
#pragma omp simd
      for (int64_t i = 0; i < kBlock; ++i) sums[i] += vector[row] * matrix[row * columns + first + i];
    for (int64_t i = 0; i < kBlock; ++i) out[first + i] += sums[i];
  }
  if constexpr (kBlock > 1) add_product<T, kBlock / 2>(out, vector, matrix, rows, columns, first);
}

template <typename T>
void forward(T* out, T* saved, const T* input, const T* weight, const T* bias, const T* initial,
             Layout layout) {
  const int64_t H = layout.hidden;
#pragma omp parallel for schedule(dynamic) num_threads(threads())
  for (int64_t job = 0; job < layout.directions * layout.clips; ++job) {
    const int64_t direction = job / layout.clips, clip = job % layout.clips;
    std::vector<T> projected(3 * H);
    const T* previous = initial + job * H;
    for (int64_t step = 0; step < layout.lengths[clip]; ++step) {
      const int64_t cell = layout.cell(clip, direction, step);
      std::copy_n(bias + direction * 3 * H, 3 * H, projected.data());
      add_product(projected.data(), previous, weight + direction * 3 * H * H, H, 3 * H);
#pragma GCC ivdep
      for (int64_t unit = 0; unit < H; ++unit) {
        const Step<T> taken = gru_step(read_gates(input + cell * 3 * H + unit, H),
                                       read_gates(projected.data() + unit, H), previous[unit]);
        write_step(saved + cell * 5 * H + unit, H, taken);
        out[cell * H + unit] = taken.state();
      }
      previous = out + cell * H;
    }
  }
}

template <typename T>
void backward(T* input_grad, T* hidden_grad, T* initial_grad, const T* out_grad, const T* saved,
              const T* weight, Layout layout) {
  const int64_t H = layout.hidden;
#pragma omp parallel for schedule(dynamic) num_threads(threads())
  for (int64_t job = 0; job < layout.directions * layout.clips; ++job) {
    const int64_t direction = job / layout.clips, clip = job % layout.clips;
    T* carried = initial_grad + job * H;
    std::fill_n(carried, H, T(0));
    for (int64_t step = layout.lengths[clip] - 1; step >= 0; --step) {
      const int64_t cell = layout.cell(clip, direction, step);
#pragma GCC ivdep
      for (int64_t unit = 0; unit < H; ++unit) {
        const StepGradient<T> grads = gru_step_gradient(read_step(saved + cell * 5 * H + unit, H),
                                                        carried[unit] + out_grad[cell * H + unit]);
        write_gates(input_grad + cell * 3 * H + unit, H, grads.input);
        write_gates(hidden_grad + cell * 3 * H + unit, H, grads.hidden);
        carried[unit] = grads.previous;
      }
      add_product(carried, hidden_grad + cell * 3 * H, weight + direction * 3 * H * H, 3 * H, H);
    }
  }
}

}  // namespace

FS_API int fs_gru_forward(int64_t dtype, void* out, void* saved, const void* input,
                          const void* weight, const void* bias, const void* initial,
                          const int64_t* starts, const int64_t* lengths, int64_t rows,
                          int64_t clips, int64_t directions, int64_t hidden) {
  return dispatch_wide(dtype, [&](auto zero) {
    using T = decltype(zero);
    forward((T*)out, (T*)saved, (const T*)input, (const T*)weight, (const T*)bias,
            (const T*)initial, {starts, lengths, rows, clips, directions, hidden});
  });
}

FS_API int fs_gru_backward(int64_t dtype, void* input_grad, void* hidden_grad, void* initial_grad,
                           const void* out_grad, const void* saved, const void* weight,
                           const int64_t* starts, const int64_t* lengths, int64_t rows,
                           int64_t clips, int64_t directions, int64_t hidden) {
  return dispatch_wide(dtype, [&](auto zero) {
    using T = decltype(zero);
    backward((T*)input_grad, (T*)hidden_grad, (T*)initial_grad, (const T*)out_grad,
             (const T*)saved, (const T*)weight, {starts, lengths, rows, clips, directions, hidden});
  });
}

}  // namespace fastspeech
