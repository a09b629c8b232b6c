// The GRU gate functions of ../gates.h, on a GPU.
#include "../gates.h"
#include "elementwise.cuh"

namespace fastspeech {
namespace {

template <typename T>
__global__ void __launch_bounds__(kPackThreads)
    gate(Gate which, T* out, const T* a, const T* b, const T* c, int64_t size) {
  const int64_t start = first_element(), left = size - start;
  if (left <= 0) return;
  const Pack<Wide<T>> first = load_pack(a + start, left), second = load_pack(b + start, left);
  const Pack<Wide<T>> third = c ? load_pack(c + start, left) : second;
  Pack<Wide<T>> results;
#pragma unroll
  for (int i = 0; i < kPack; ++i)
    results.at[i] = apply_gate(which, first.at[i], second.at[i], third.at[i]);
  store_pack(out + start, left, results);
}

}  // namespace

FS_API int fs_gate(int64_t dtype, int64_t which, void* out, const void* a, const void* b,
                   const void* c, int64_t size, cudaStream_t stream) {
  return dispatch(dtype, [&](auto zero) {
    using T = decltype(zero);
    return launch(gate<T>, blocks_for(size), kPackThreads, stream, Gate(which), (T*)out,
                  (const T*)a, (const T*)b, (const T*)c, size);
  });
}

}  // namespace fastspeech
