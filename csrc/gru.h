// One GRU unit at one step, as torch.nn.GRU defines it, and where a step's values lie.
//
// On both back ends the recurrence is fp32 or fp64, and leaves rows outside every clip as they are.
//
//   fs_gru_forward                                    fs_gru_backward
//   out      [rows, directions, hidden]               input_grad    [rows, directions, 3 * hidden]
//   saved    [rows, directions, 5 * hidden]           hidden_grad   [rows, directions, 3 * hidden]
//   input    [rows, directions, 3 * hidden]           initial_grad  [directions, clips, hidden]
//   weight   [directions, hidden, 3 * hidden]         out_grad      [rows, directions, hidden]
//   bias     [directions, 3 * hidden]                 saved         [rows, directions, 5 * hidden]
//   initial  [directions, clips, hidden]              weight        [directions, 3 * hidden, hidden]
//
// `input` is already projected; `weight` and `bias` project the state.
#pragma once

#include "activations.h"
#include "gates.h"

namespace fastspeech {

struct Layout {
  const int64_t* starts;   // [clips]
  const int64_t* lengths;  // [clips]
  int64_t rows, clips, directions, hidden;

  // The index into [rows, directions] of a clip's nth step. Odd directions run backwards,
  // and more than two are those of several layers that read the same rows.
  FS_FORMULA int64_t cell(int64_t clip, int64_t direction, int64_t step) const {
    return (starts[clip] + (direction % 2 ? lengths[clip] - 1 - step : step)) * directions + direction;
  }
};

// One value for each gate, in the order of torch's weights.
template <typename T>
struct Gates {
  T reset, update, candidate;
};

// All that the backward pass needs of a step.
template <typename T>
struct Step {
  Gates<T> gates;
  T hidden_candidate, previous;

  FS_FORMULA T state() const { return u_gate(previous, gates.update, gates.candidate); }
};

template <typename T>
struct StepGradient {
  Gates<T> input, hidden;  // of the two projections
  T previous;              // of the previous state, without the part through the hidden projection
};

// Compute one step from the affine projections of the input and of the previous state.
template <typename T>
FS_FORMULA Step<T> gru_step(Gates<T> input, Gates<T> hidden, T previous) {
  const T reset = sigmoid(input.reset + hidden.reset), update = sigmoid(input.update + hidden.update);
  const T candidate = hyperbolic_tangent(input.candidate + reset * hidden.candidate);
  return {{reset, update, candidate}, hidden.candidate, previous};
}

template <typename T>
FS_FORMULA StepGradient<T> gru_step_gradient(Step<T> step, T grad) {
  const Gates<T> gates = step.gates;
  const T candidate = tanh_gradient(gates.candidate, grad * (T(1) - gates.update));
  const T reset = sigmoid_gradient(gates.reset, candidate * step.hidden_candidate);
  const T update = sigmoid_gradient(gates.update, grad * (step.previous - gates.candidate));
  return {{reset, update, candidate}, {reset, update, candidate * gates.reset}, grad * gates.update};
}

// Read and write a unit's values, which lie `stride` apart.
template <typename T>
FS_FORMULA Gates<T> read_gates(const T* unit, int64_t stride) {
  return {unit[0], unit[stride], unit[2 * stride]};
}

template <typename T>
FS_FORMULA void write_gates(T* unit, int64_t stride, Gates<T> gates) {
  unit[0] = gates.reset, unit[stride] = gates.update, unit[2 * stride] = gates.candidate;
}

template <typename T>
FS_FORMULA Step<T> read_step(const T* unit, int64_t stride) {
  return {read_gates(unit, stride), unit[3 * stride], unit[4 * stride]};
}

template <typename T>
FS_FORMULA void write_step(T* unit, int64_t stride, Step<T> step) {
  write_gates(unit, stride, step.gates);
  unit[3 * stride] = step.hidden_candidate, unit[4 * stride] = step.previous;
}

}  // namespace fastspeech
