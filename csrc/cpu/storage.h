// Half types are only stored: kernels widen a chunk into cache, compute, and round it back.
#pragma once

#include <algorithm>
#include <cstring>
#include <type_traits>

#ifdef __F16C__
#include <immintrin.h>
#endif

#include "../types.h"

namespace fastspeech {

constexpr int64_t kChunk = 512;           // elements widened at a time
constexpr int64_t kMinParallel = 16384;  // fewer elements are not worth waking threads for

// Return `count` elements as fp32 or fp64: in place if they are so already, else in `scratch`.
template <typename T>
inline const Wide<T>* load(const T* source, Wide<T>* scratch, int64_t count) {
  if constexpr (std::is_floating_point_v<T>) {
    return source;
  } else {
    int64_t i = 0;
#ifdef __F16C__
    if constexpr (std::is_same_v<T, Half>)
      for (; i + 8 <= count; i += 8)
        _mm256_storeu_ps(scratch + i, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i*)(source + i))));
#endif
    for (; i < count; ++i) scratch[i] = widen(source[i]);
    return scratch;
  }
}

// Return where to compute results that `store` will then leave at `target`.
template <typename T>
inline Wide<T>* staging(T* target, Wide<T>* scratch) {
  if constexpr (std::is_floating_point_v<T>) return target;
  else return scratch;
}

template <typename T>
inline void store(T* target, const Wide<T>* staged, int64_t count) {
  if constexpr (!std::is_floating_point_v<T>) {
    int64_t i = 0;
#ifdef __F16C__
    if constexpr (std::is_same_v<T, Half>)
      for (; i + 8 <= count; i += 8)
        _mm_storeu_si128((__m128i*)(target + i),
                         _mm256_cvtps_ph(_mm256_loadu_ps(staged + i), _MM_FROUND_TO_NEAREST_INT));
#endif
    for (; i < count; ++i) narrow(staged[i], target[i]);
  }
}

}  // namespace fastspeech
