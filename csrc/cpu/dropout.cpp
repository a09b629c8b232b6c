// The dropout of ../dropout.h, on a CPU.
#include "rng.h"
#include "jobs.h"

namespace fastspeech {
namespace {

template <typename T>
void dropout(T* out, const T* x, const T* gate, const T* residual, int64_t size, uint64_t seed,
             int32_t threshold, Wide<T> scale) {
#pragma omp parallel for schedule(dynamic, kMinParallel / kChunk) num_threads(threads()) if (size >= kMinParallel)
  for (int64_t start = 0; start < size; start += kChunk) {
    const int64_t count = std::min(kChunk, size - start);
    Wide<T> first[kChunk], second[kChunk], results[kChunk];

    const Wide<T>* values = load(x + start, first, count);
    if (threshold > 0) {
      const Rng rng(seed, start, count);
      for (int64_t i = 0; i < count; ++i) results[i] = drop(values[i], rng[i], threshold, scale);
    } else {
      for (int64_t i = 0; i < count; ++i) results[i] = values[i] * scale;
    }
    if (gate) {
      const Wide<T>* gates = gate == x ? values : load(gate + start, second, count);
      for (int64_t i = 0; i < count; ++i) results[i] = where_positive(results[i], gates[i]);
    }
    if (residual) {
      const Wide<T>* residuals = load(residual + start, second, count);
      for (int64_t i = 0; i < count; ++i) results[i] += residuals[i];
    }
    if constexpr (std::is_floating_point_v<T>) std::copy_n(results, count, out + start);
    else store(out + start, results, count);
  }
}

}  // namespace

FS_API int fs_dropout(int64_t dtype, void* out, const void* x, const void* gate,
                      const void* residual, int64_t size, const int64_t* seed, int64_t threshold,
                      double scale) {
  return dispatch(dtype, [&](auto zero) {
    using T = decltype(zero);
    dropout((T*)out, (const T*)x, (const T*)gate, (const T*)residual, size,
            threshold > 0 ? uint64_t(*seed) : 0, int32_t(threshold), Wide<T>(scale));
  });
}

}  // namespace fastspeech
