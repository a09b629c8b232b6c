// One register of floats, at the width that this build's instructions have.
#pragma once

#include "storage.h"

namespace fastspeech {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif

using Floats = float __attribute__((vector_size(4 * kLanes)));
using Bits = uint32_t __attribute__((vector_size(4 * kLanes)));
using Shorts = uint16_t __attribute__((vector_size(2 * kLanes)));

constexpr int64_t ceil_div(int64_t size, int64_t part) { return (size + part - 1) / part; }
constexpr int64_t round_up(int64_t size, int64_t part) { return ceil_div(size, part) * part; }

template <typename Vector>
FS_FORMULA Vector read(const void* source) {
  Vector vector;
  std::memcpy(&vector, source, sizeof vector);
  return vector;
}

template <typename Vector>
FS_FORMULA void write(void* target, Vector vector) {
  std::memcpy(target, &vector, sizeof vector);
}

FS_FORMULA float sum_of(Floats values) {
  float sum = 0;
  for (int i = 0; i < kLanes; ++i) sum += values[i];
  return sum;
}

FS_FORMULA Bits extended(Shorts shorts) {
#if defined(__AVX512F__)
  return Bits(_mm512_cvtepu16_epi32(__m256i(shorts)));
#else
  return __builtin_convertvector(shorts, Bits);
#endif
}

FS_FORMULA Shorts as_bfloat16(Floats x) {
#ifdef __AVX512BF16__
  return Shorts(_mm512_cvtneps_pbh(x));
#else
  const Bits bits = Bits(x), nearest = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
  return __builtin_convertvector(x != x ? Bits{} + 0x7FC0 : nearest, Shorts);
#endif
}

// Load element by element: for the end of a row, and for halves that no instruction converts.
template <typename T>
__attribute__((noinline)) Floats load_each(const T* source, int64_t count) {
  Floats values = {};
  for (int64_t i = 0; i < std::min<int64_t>(count, kLanes); ++i) values[i] = widen(source[i]);
  return values;
}

template <typename T>
__attribute__((noinline)) void store_each(T* target, int64_t count, Floats values) {
  for (int64_t i = 0; i < std::min<int64_t>(count, kLanes); ++i) narrow(values[i], target[i]);
}

// Load and widen a vector. Only `left` elements remain in the row, and the rest read as zero.
template <typename T>
FS_FORMULA Floats load_vector(const T* source, int64_t left) {
  if (__builtin_expect(left >= kLanes, 1)) {
    if constexpr (std::is_same_v<T, float>) return read<Floats>(source);
    if constexpr (std::is_same_v<T, BFloat16>) return Floats(extended(read<Shorts>(source)) << 16);
#if defined(__AVX512F__)
    if constexpr (std::is_same_v<T, Half>) return _mm512_cvtph_ps(read<__m256i>(source));
#elif defined(__AVX2__)
    if constexpr (std::is_same_v<T, Half>) return _mm256_cvtph_ps(read<__m128i>(source));
#endif
  }
  return load_each(source, left);
}

template <typename T>
FS_FORMULA void store_vector(T* target, int64_t left, Floats values) {
  if (__builtin_expect(left >= kLanes, 1)) {
    if constexpr (std::is_same_v<T, float>) return write(target, values);
    if constexpr (std::is_same_v<T, BFloat16>) return write(target, as_bfloat16(values));
#if defined(__AVX512F__)
    if constexpr (std::is_same_v<T, Half>) return write(target, _mm512_cvtps_ph(values, 0));
#elif defined(__AVX2__)
    if constexpr (std::is_same_v<T, Half>) return write(target, _mm256_cvtps_ph(values, 0));
#endif
  }
  store_each(target, left, values);
}

}  // namespace fastspeech
