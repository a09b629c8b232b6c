// The four element types. Halves are only stored: kernels widen them, compute, and round back.
#pragma once

#include <cstring>
#include <type_traits>

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

#include "common.h"

namespace fastspeech {

// Keep these in step with fastspeech/ops/native/library.py. A positive status is a cudaError_t.
enum DType : int64_t { kFloat32, kFloat64, kFloat16, kBFloat16 };
enum Status : int { kOk = 0, kUnsupportedType = -1 };

struct Half {
  uint16_t bits;
};
struct BFloat16 {
  uint16_t bits;
};

template <typename T>
using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;

FS_FORMULA float widen(float x) { return x; }
FS_FORMULA double widen(double x) { return x; }
FS_FORMULA void narrow(float x, float& out) { out = x; }
FS_FORMULA void narrow(double x, double& out) { out = x; }

// Narrowing rounds to nearest, ties to even.
#ifdef __CUDACC__

FS_FORMULA float widen(Half x) { return __half2float(__ushort_as_half(x.bits)); }
FS_FORMULA float widen(BFloat16 x) { return __bfloat162float(__ushort_as_bfloat16(x.bits)); }
FS_FORMULA void narrow(float x, Half& out) { out.bits = __half_as_ushort(__float2half_rn(x)); }
FS_FORMULA void narrow(float x, BFloat16& out) {
  out.bits = __bfloat16_as_ushort(__float2bfloat16_rn(x));
}

#else

template <typename To, typename From>
inline To same_bits(From from) {
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

inline float widen(BFloat16 x) { return same_bits<float>(uint32_t(x.bits) << 16); }

inline float widen(Half x) {
  const uint32_t sign = uint32_t(x.bits & 0x8000) << 16, rest = uint32_t(x.bits & 0x7FFF) << 13;
  // Multiplying moves the exponent's bias, and makes a subnormal half a normal float.
  const uint32_t finite = same_bits<uint32_t>(same_bits<float>(rest) * 0x1p112f);
  return same_bits<float>(sign | (rest >= 0x0F800000 ? rest | 0x7F800000 : finite));
}

inline void narrow(float x, BFloat16& out) {
  const uint32_t bits = same_bits<uint32_t>(x);
  out.bits = x != x ? 0x7FC0 : uint16_t((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

inline void narrow(float x, Half& out) {
  const uint32_t bits = same_bits<uint32_t>(x), rest = bits & 0x7FFFFFFF;
  const float size = std::fabs(x);
  // Floats just above 0.5 are spaced as subnormal halves are, so that sum does the rounding.
  const uint32_t subnormal = same_bits<uint32_t>(size + 0.5f) & 0xFFFF;
  const uint32_t normal = (rest - (112u << 23) + 0xFFF + (rest >> 13 & 1)) >> 13;
  const uint32_t finite = size < 0x1p-14f ? subnormal : normal < 0x7C00u ? normal : 0x7C00u;
  out.bits = uint16_t((bits >> 16 & 0x8000) | (x != x ? 0x7E00 : finite));
}

#endif

// Run `kernel` for type T, and return its launch status, or kOk if it returns nothing.
template <typename T, typename Kernel>
int run_as(Kernel kernel) {
  if constexpr (std::is_void_v<decltype(kernel(T{}))>) return kernel(T{}), kOk;
  else return kernel(T{});
}

// Call `kernel` with a value of the C++ type that `dtype` names, if that is fp32 or fp64.
template <typename Kernel>
int dispatch_wide(int64_t dtype, Kernel kernel) {
  if (dtype == kFloat32) return run_as<float>(kernel);
  if (dtype == kFloat64) return run_as<double>(kernel);
  return kUnsupportedType;
}

// Call `kernel` with a value of the C++ type that `dtype` names, for any of the four.
template <typename Kernel>
int dispatch(int64_t dtype, Kernel kernel) {
  if (dtype == kFloat16) return run_as<Half>(kernel);
  if (dtype == kBFloat16) return run_as<BFloat16>(kernel);
  return dispatch_wide(dtype, kernel);
}

}  // namespace fastspeech
