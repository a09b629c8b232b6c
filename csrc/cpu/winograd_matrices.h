// Winograd's F(4,3) and F(6,3) (Lavin and Gray, 2016): y = AT [(G w) * (BT x)]. A tile of m output
// rows costs m + 2 matrix products, where a direct convolution costs 3m.
#pragma once

#include "../common.h"

namespace fastspeech {

constexpr int kTaps = 3;

struct F43 {  // at the points 0, ±1, ±2 and infinity
  static constexpr int kTile = 4, kPlanes = 6;
  static constexpr double BT[kPlanes][kPlanes] = {
      {4, 0, -5, 0, 1, 0},  {0, -4, -4, 1, 1, 0}, {0, 4, -4, -1, 1, 0},
      {0, -2, -1, 2, 1, 0}, {0, 2, -1, -2, 1, 0}, {0, 4, 0, -5, 0, 1}};
  static constexpr double G[kPlanes][kTaps] = {
      {1. / 4, 0, 0},             {-1. / 6, -1. / 6, -1. / 6}, {-1. / 6, 1. / 6, -1. / 6},
      {1. / 24, 1. / 12, 1. / 6}, {1. / 24, -1. / 12, 1. / 6}, {0, 0, 1}};
  static constexpr double AT[kTile][kPlanes] = {
      {1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1}};
};

// F(4,3) at the points 0, ±5/8, ±3/2 and infinity, which magnify rounding less, as bf16 needs.
struct F43Balanced {
  static constexpr int kTile = 4, kPlanes = 6;
  static constexpr double a = 0.625, b = 1.5, A = a * a, B = b * b;
  static constexpr double g = 1 / (2 * A * (A - B)), h = 1 / (2 * B * (B - A));
  static constexpr double BT[kPlanes][kPlanes] = {
      {A * B, 0, -A - B, 0, 1, 0}, {0, -a * B, -B, a, 1, 0}, {0, a * B, -B, -a, 1, 0},
      {0, -b * A, -A, b, 1, 0},    {0, b * A, -A, -b, 1, 0}, {0, A * B, 0, -A - B, 0, 1}};
  static constexpr double G[kPlanes][kTaps] = {
      {1 / (A * B), 0, 0}, {g, g * a, g * A},  {g, -g * a, g * A},
      {h, h * b, h * B},   {h, -h * b, h * B}, {0, 0, 1}};
  static constexpr double AT[kTile][kPlanes] = {
      {1, 1, 1, 1, 1, 0}, {0, a, -a, b, -b, 0}, {0, A, A, B, B, 0}, {0, a * A, -a * A, b * B, -b * B, 1}};
};

struct F63 {  // at 0, ±1, ±2, ±1/2 and infinity
  static constexpr int kTile = 6, kPlanes = 8;
  static constexpr double BT[kPlanes][kPlanes] = {
      {1, 0, -5.25, 0, 5.25, 0, -1, 0},      {0, 1, 1, -4.25, -4.25, 1, 1, 0},
      {0, -1, 1, 4.25, -4.25, -1, 1, 0},     {0, 0.5, 0.25, -2.5, -1.25, 2, 1, 0},
      {0, -0.5, 0.25, 2.5, -1.25, -2, 1, 0}, {0, 2, 4, -2.5, -5, 0.5, 1, 0},
      {0, -2, 4, 2.5, -5, -0.5, 1, 0},       {0, -1, 0, 5.25, 0, -5.25, 0, 1}};
  static constexpr double G[kPlanes][kTaps] = {
      {1, 0, 0},                   {-2. / 9, -2. / 9, -2. / 9},  {-2. / 9, 2. / 9, -2. / 9},
      {1. / 90, 1. / 45, 2. / 45}, {1. / 90, -1. / 45, 2. / 45}, {32. / 45, 16. / 45, 8. / 45},
      {32. / 45, -16. / 45, 8. / 45}, {0, 0, 1}};
  static constexpr double AT[kTile][kPlanes] = {
      {1, 1, 1, 1, 1, 1, 1, 0},               {0, 1, -1, 2, -2, 0.5, -0.5, 0},
      {0, 1, 1, 4, 4, 0.25, 0.25, 0},         {0, 1, -1, 8, -8, 0.125, -0.125, 0},
      {0, 1, 1, 16, 16, 1. / 16, 1. / 16, 0}, {0, 1, -1, 32, -32, 1. / 32, -1. / 32, 1}};
};

// Each transform is a matrix from one channel's values in kIn rows to its values in kOut others.
template <typename F>
struct Input {  // a tile's rows and one on each side, to planes
  static constexpr int kIn = F::kPlanes, kOut = F::kPlanes;
  static constexpr double at(int out, int in) { return F::BT[out][in]; }
};

template <typename F>
struct InputGradient {  // planes, the last plane of the tile before and the first of the next
  static constexpr int kIn = F::kPlanes + 2, kOut = F::kTile;
  static constexpr double at(int out, int in) {
    constexpr int kLast = F::kPlanes - 1;
    if (in == F::kPlanes) return out == 0 ? F::BT[kLast][kLast] : 0;
    if (in == F::kPlanes + 1) return out == F::kTile - 1 ? F::BT[0][0] : 0;
    return F::BT[in][out + 1];
  }
};

template <typename F>
struct Output {  // planes and the bias, to a tile's rows
  static constexpr int kIn = F::kPlanes + 1, kOut = F::kTile;
  static constexpr double at(int out, int in) { return in < F::kPlanes ? F::AT[out][in] : 1; }
};

template <typename F>
struct OutputGradient {  // rows to planes; plane 1 is their sum, from which the bias's follows
  static constexpr int kIn = F::kTile, kOut = F::kPlanes;
  static constexpr double at(int out, int in) { return F::AT[in][out]; }
};

template <typename F>
struct Weight {  // taps to planes
  static constexpr int kIn = kTaps, kOut = F::kPlanes;
  static constexpr double at(int out, int in) { return F::G[out][in]; }
};

template <typename F>
struct WeightGradient {  // planes to taps
  static constexpr int kIn = F::kPlanes, kOut = kTaps;
  static constexpr double at(int out, int in) { return F::G[in][out]; }
};

// Multiply one row of a transform's matrix by its inputs, with the zeros compiled away. `T` is a
// `Scalar`, or a vector of them.
template <typename Transform, typename Scalar, int kRow, int kColumn = 0, typename T>
FS_FORMULA T dot_row(const T* x, T sum = -T{}) {
  if constexpr (kColumn == Transform::kIn) {
    return sum;
  } else {
    constexpr Scalar kFactor = Scalar(Transform::at(kRow, kColumn));
    if constexpr (kFactor != 0) sum += kFactor * x[kColumn];
    return dot_row<Transform, Scalar, kRow, kColumn + 1>(x, sum);
  }
}

}  // namespace fastspeech
