// The GRU gate functions of ../gates.h, on a CPU.
#include "../gates.h"

#include "storage.h"

namespace fastspeech {
namespace {

template <Gate kGate, typename T>
void gate(T* out, const T* a, const T* b, const T* c, int64_t size) {
#pragma omp parallel for schedule(static) if (size >= kMinParallel)
  for (int64_t start = 0; start < size; start += kChunk) {
    const int64_t count = std::min(kChunk, size - start);
    Wide<T> scratch[4][kChunk];
    const Wide<T>* first = load(a + start, scratch[0], count);
    const Wide<T>* second = load(b + start, scratch[1], count);
    const Wide<T>* third = c ? load(c + start, scratch[2], count) : second;
    Wide<T>* results = staging(out + start, scratch[3]);
#pragma GCC ivdep
    for (int64_t i = 0; i < count; ++i) results[i] = apply_gate(kGate, first[i], second[i], third[i]);
    store(out + start, results, count);
  }
}

}  // namespace

FS_API int fs_gate(int64_t dtype, int64_t which, void* out, const void* a, const void* b,
                   const void* c, int64_t size) {
  return dispatch(dtype, [&](auto zero) {
    using T = decltype(zero);
    constexpr decltype(&gate<kUGate, T>) kLoops[] = {
        gate<kTanhGradient, T>, gate<kTanhGradientMul, T>, gate<kSigmoidGradient, T>,
        gate<kSigmoidGradientMul, T>, gate<kUGate, T>};
    kLoops[which]((T*)out, (const T*)a, (const T*)b, (const T*)c, size);
  });
}

}  // namespace fastspeech
