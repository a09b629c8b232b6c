// The im2col and col2im of ../direct_conv.h, on a CPU.
#include "../direct_conv.h"

#include "jobs.h"
#include "storage.h"

namespace fastspeech {
namespace {

template <typename Row>
void each_row(Windows windows, Row work) {
  run_parts(windows.rows, 1 + kMinParallel / (1 + windows.channels), [&](int64_t first, int64_t end) {
    for (int64_t row = first; row < end; ++row) work(row);
  });
}

template <typename T>
void spread(T* out, const T* x, Windows windows) {
  const int64_t C = windows.channels;
  each_row(windows, [&](int64_t row) {
    for (int tap = 0; tap < kWindow; ++tap) {
      T* target = out + (row * kWindow + tap) * C;
      const int64_t source = windows.single(row, tap);
      source < 0 ? std::fill_n(target, C, T{}) : std::copy_n(x + source * C, C, target);
    }
  });
}

template <typename T>
void gather(T* out, const T* x, const T* bias, Windows windows) {
  const int64_t C = windows.channels;
  each_row(windows, [&](int64_t row) {
    for (int64_t start = 0; start < C; start += kChunk) {
      const int64_t count = std::min(kChunk, C - start);
      Wide<T> widened[kChunk], staged[kChunk], *sums = staging(out + row * C + start, staged);
      bias ? std::copy_n(load(bias + start, widened, count), count, sums) : std::fill_n(sums, count, 0);
      for (int tap = 0; tap < kWindow; ++tap) {
        const int64_t source = windows.tripled(row, tap);
        if (source < 0) continue;
        const Wide<T>* values = load(x + (source * kWindow + tap) * C + start, widened, count);
        for (int64_t i = 0; i < count; ++i) sums[i] += values[i];
      }
      store(out + row * C + start, sums, count);
    }
  });
}

}  // namespace

FS_API int fs_spread(int64_t dtype, void* out, const void* x, const bool* mask, int64_t rows,
                     int64_t channels, int64_t narrowing) {
  return dispatch(dtype, [&](auto zero) {
    using T = decltype(zero);
    spread((T*)out, (const T*)x, {mask, rows, channels, narrowing != 0});
  });
}

FS_API int fs_gather(int64_t dtype, void* out, const void* x, const void* bias, const bool* mask,
                     int64_t rows, int64_t channels, int64_t narrowing) {
  return dispatch(dtype, [&](auto zero) {
    using T = decltype(zero);
    gather((T*)out, (const T*)x, (const T*)bias, {mask, rows, channels, narrowing != 0});
  });
}

}  // namespace fastspeech
