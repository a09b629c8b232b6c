// A thread takes eight channels of one row, for all three taps.
#include "../direct_conv.h"
#include "elementwise.cuh"

namespace fastspeech {
namespace {

FS_FORMULA int64_t padded(int64_t channels) { return (channels + kPack - 1) / kPack * kPack; }

template <typename T>
__global__ void __launch_bounds__(kPackThreads) spread(T* out, const T* x, Windows windows) {
  const int64_t C = windows.channels, row = first_element() / padded(C);
  const int64_t channel = first_element() - row * padded(C);
  if (row >= windows.rows) return;
#pragma unroll
  for (int tap = 0; tap < kWindow; ++tap) {
    const int64_t source = windows.single(row, tap);
    Pack<Wide<T>> values = {};
    if (source >= 0) values = load_pack(x + source * C + channel, C - channel);
    store_pack(out + (row * kWindow + tap) * C + channel, C - channel, values);
  }
}

template <typename T>
__global__ void __launch_bounds__(kPackThreads)
    gather(T* out, const T* x, const T* bias, Windows windows) {
  const int64_t C = windows.channels, row = first_element() / padded(C);
  const int64_t channel = first_element() - row * padded(C);
  if (row >= windows.rows) return;
  Pack<Wide<T>> sums = {};
  if (bias) sums = load_pack(bias + channel, C - channel);
#pragma unroll
  for (int tap = 0; tap < kWindow; ++tap) {
    const int64_t source = windows.tripled(row, tap);
    if (source < 0) continue;
    const Pack<Wide<T>> values = load_pack(x + (source * kWindow + tap) * C + channel, C - channel);
#pragma unroll
    for (int i = 0; i < kPack; ++i) sums.at[i] += values.at[i];
  }
  store_pack(out + row * C + channel, C - channel, sums);
}

}  // namespace

FS_API int fs_spread(int64_t dtype, void* out, const void* x, const bool* mask, int64_t rows,
                     int64_t channels, int64_t narrowing, cudaStream_t stream) {
  return dispatch(dtype, [&](auto zero) {
    using T = decltype(zero);
    return launch(spread<T>, blocks_for(rows * padded(channels)), kPackThreads, stream, (T*)out,
                  (const T*)x, Windows{mask, rows, channels, narrowing != 0});
  });
}

FS_API int fs_gather(int64_t dtype, void* out, const void* x, const void* bias, const bool* mask,
                     int64_t rows, int64_t channels, int64_t narrowing, cudaStream_t stream) {
  return dispatch(dtype, [&](auto zero) {
    using T = decltype(zero);
    return launch(gather<T>, blocks_for(rows * padded(channels)), kPackThreads, stream, (T*)out,
                  (const T*)x, (const T*)bias, Windows{mask, rows, channels, narrowing != 0});
  });
}

}  // namespace fastspeech
