// The formulas of a GRU's gates.
//
// On both back ends, fs_gate gives out = gate(a, b, c) for one `Gate`. All are [size]; `c` is null
// for a gate of two inputs, and `out` may be one of the inputs.
#pragma once

#include "common.h"

namespace fastspeech {

template <typename T>
FS_FORMULA T u_gate(T prev_ht, T u, T hc) {
  return u * prev_ht + (T(1) - u) * hc;
}

template <typename T>
FS_FORMULA T tanh_gradient(T out, T ograd) {
  return ograd * (T(1) - out * out);
}

template <typename T>
FS_FORMULA T sigmoid_gradient(T out, T ograd) {
  return ograd * out * (T(1) - out);
}

// Keep in step with fastspeech/ops/native/gates.py.
enum Gate : int64_t {
  kTanhGradient,
  kTanhGradientMul,
  kSigmoidGradient,
  kSigmoidGradientMul,
  kUGate,
};

template <typename T>
FS_FORMULA T apply_gate(Gate gate, T a, T b, T c) {
  switch (gate) {
    case kTanhGradient: return tanh_gradient(a, b);
    case kTanhGradientMul: return tanh_gradient(a, b * c);
    case kSigmoidGradient: return sigmoid_gradient(a, b);
    case kSigmoidGradientMul: return sigmoid_gradient(a, b * c);
    default: return u_gate(a, b, c);
  }
}

}  // namespace fastspeech
