// The sigmoid and tanh. On a CPU their fp32 forms call no library, so a loop over them vectorises.
#pragma once

#include "types.h"

namespace fastspeech {

template <typename T>
FS_FORMULA T sigmoid(T x) {
  return T(1) / (T(1) + std::exp(-x));
}

template <typename T>
FS_FORMULA T hyperbolic_tangent(T x) {
  return std::tanh(x);
}

#ifndef __CUDACC__

// exp(x) is power * (1 + excess), to within two roundings. `F` is a float or a vector of them, and
// `Word` holds its bits. x must be from -87 to 87.
template <typename F, typename Word>
struct Exponential {
  F power, excess;

  FS_FORMULA explicit Exponential(F x) {
    // Adding this leaves the nearest whole number, and an exponent's bias, in the low bits.
    constexpr float kRounding = 0x1.8p23f + 127;
    const F shifted = x * 1.44269504f + kRounding, twos = shifted - kRounding;
    const F rest = x - twos * 0.693359375f + twos * 2.12194440e-4f;  // log(2), in two parts
    const F tail = ((rest * (1.f / 5040) + 1.f / 720) * rest + 1.f / 120) * rest + 1.f / 24;
    excess = ((tail * rest + 1.f / 6) * rest + 0.5f) * rest * rest + rest;
    power = same_bits<F>(same_bits<Word>(shifted) << 23);
  }

  FS_FORMULA F value() const { return power * excess + power; }
  FS_FORMULA F less_one() const { return power * excess + (power - 1); }
};

// NaN passes through, since every comparison with it is false.
FS_FORMULA float sigmoid(float x) {
  const float bounded = x < -80 ? -80 : x > 80 ? 80 : x;
  return x < -80 ? 0 : 1 / (1 + Exponential<float, uint32_t>(-bounded).value());
}

FS_FORMULA float hyperbolic_tangent(float x) {
  const float size = std::fabs(x), grown = Exponential<float, uint32_t>(size > 40 ? 80 : 2 * size).less_one();
  return std::copysign(grown / (grown + 2), x);
}

#endif

}  // namespace fastspeech
