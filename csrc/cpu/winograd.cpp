// The transforms before and after a Winograd convolution's matrix products, which BLAS does. There
// are tile + 2 planes of [tiles, channels], always in fp32 or fp64. `tile` is 4 or 6.
#include <utility>

#include "rng.h"
#include "winograd_matrices.h"

namespace fastspeech {
namespace {

template <typename Transform, typename T, int... kColumns, int... kRows>
FS_FORMULA void apply(const T* const* in, T* const* out, int64_t count,
                      std::integer_sequence<int, kColumns...>, std::integer_sequence<int, kRows...>) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    const T x[] = {in[kColumns][i]...};
    ((out[kRows][i] = dot_row<Transform, T, kRows>(x)), ...);
  }
}

// Hooks that run on a chunk of a row before and after a transform. These defaults do nothing.
struct Unchanged {
  template <typename T>
  const T* before(const T* values, T*, int64_t, int64_t) const { return values; }
  template <typename T>
  void after(T*, int64_t, int64_t) const {}
};

// Apply a transform to every tile. `source(tile, k)` and `target(tile, k)` give the kth row of
// each side: a null source reads as zeros, and a null target is not written. `fused` is told each
// chunk's first element as if those rows were the rows of one matrix.
template <typename Transform, typename Source, typename Target, typename Fused = Unchanged>
void transform(int64_t tiles, int64_t channels, Source source, Target target, Fused fused = {}) {
  using T = Wide<std::remove_pointer_t<decltype(target(0, 0))>>;
  constexpr int kIn = Transform::kIn, kOut = Transform::kOut;
  static const T zeros[kChunk] = {};
#pragma omp parallel for schedule(static) if (tiles * channels * kOut >= kMinParallel)
  for (int64_t tile = 0; tile < tiles; ++tile) {
    for (int64_t start = 0; start < channels; start += kChunk) {
      const int64_t count = std::min(kChunk, channels - start);
      T widened[kIn][kChunk], staged[kOut][kChunk];
      const T* in[kIn];
      T* out[kOut];
      for (int k = 0; k < kIn; ++k) {
        in[k] = zeros;
        if (const auto* row = source(tile, k))
          in[k] = fused.before(load(row + start, widened[k], count), widened[k],
                               (tile * kIn + k) * channels + start, count);
      }
      for (int k = 0; k < kOut; ++k)
        out[k] = target(tile, k) ? staging(target(tile, k) + start, staged[k]) : staged[k];
      apply<Transform>(in, out, count, std::make_integer_sequence<int, kIn>{},
                       std::make_integer_sequence<int, kOut>{});
      for (int k = 0; k < kOut; ++k) {
        if (!target(tile, k)) continue;
        fused.after(out[k], (tile * kOut + k) * channels + start, count);
        store(target(tile, k) + start, out[k], count);
      }
    }
  }
}

// ReLU, then dropout with the mask of fs_dropout. Does nothing without a seed.
struct ReluDropout : Unchanged {
  const int64_t* seed;
  int32_t threshold;
  double scale;

  template <typename T>
  void after(T* values, int64_t first, int64_t count) const {
    if (!seed) return;
    const int32_t cutoff = threshold;
    const T factor = T(scale);
    if (cutoff == 0) {
      for (int64_t i = 0; i < count; ++i) values[i] = where_positive(values[i], values[i]);
      return;
    }
    const Rng rng(*seed, first, count);
    for (int64_t i = 0; i < count; ++i)
      values[i] = where_positive(drop(values[i], rng[i], cutoff, factor), values[i]);
  }
};

// The gradient of ReLU and dropout, from their output. Does nothing without an output.
template <typename Stored>
struct ReluDropoutGradient : Unchanged {
  const Stored* output;
  Wide<Stored> scale;

  using T = Wide<Stored>;
  const T* before(const T* grads, T* scratch, int64_t first, int64_t count) const {
    if (!output) return grads;
    T widened[kChunk];
    const T *gates = load(output + first, widened, count), factor = scale;
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) scratch[i] = where_positive(grads[i] * factor, gates[i]);
    return scratch;
  }
};

// Return an accessor for the rows of [planes, tiles, channels], null for a tile out of range.
template <typename T>
auto planes_of(T* data, int64_t tiles, int64_t channels) {
  return [=](int64_t tile, int k) {
    return tile >= 0 && tile < tiles ? data + (k * tiles + tile) * channels : nullptr;
  };
}

// A [rows, channels] matrix in tiles of `size` rows.
struct Tiling {
  int64_t size, rows, channels;

  int64_t tiles() const { return (rows + size - 1) / size; }

  template <typename T>
  auto planes(T* data) const { return planes_of(data, tiles(), channels); }

  // Return an accessor for row size * tile + shift + k, null if out of range or outside `mask`.
  template <typename T>
  auto rows_of(T* data, int shift = 0, const bool* mask = nullptr) const {
    return [=, *this](int64_t tile, int k) {
      const int64_t row = size * tile + shift + k;
      return row >= 0 && row < rows && (!mask || mask[row]) ? data + row * channels : nullptr;
    };
  }
};

// Call `kernel` with a value of the element type, and one of F43 or F63.
template <typename Kernel>
int dispatch_tiled(int64_t dtype, int64_t tile, Kernel kernel) {
  return dispatch(dtype, [&](auto zero) { tile == 6 ? kernel(zero, F63{}) : kernel(zero, F43{}); });
}

}  // namespace

// Transform x [rows, channels] to planes. Rows where mask [rows] is false read as zeros.
FS_API int fs_winograd_input(int64_t dtype, int64_t tile, void* planes, const void* x,
                             const bool* mask, int64_t rows, int64_t channels) {
  const Tiling t{tile, rows, channels};
  return dispatch_tiled(dtype, tile, [&](auto zero, auto f) {
    using T = decltype(zero);
    transform<Input<decltype(f)>>(t.tiles(), channels, t.rows_of((const T*)x, -1, mask),
                                  t.planes((Wide<T>*)planes));
  });
}

FS_API int fs_winograd_input_gradient(int64_t dtype, int64_t tile, void* x, const void* planes,
                                      const bool* mask, int64_t rows, int64_t channels) {
  const Tiling t{tile, rows, channels};
  const int count = int(tile) + 2;
  return dispatch_tiled(dtype, tile, [&](auto zero, auto f) {
    using T = decltype(zero);
    const auto plane = t.planes((const Wide<T>*)planes);
    const auto source = [=](int64_t at, int k) {
      return k < count ? plane(at, k) : k == count ? plane(at - 1, count - 1) : plane(at + 1, 0);
    };
    transform<InputGradient<decltype(f)>>(t.tiles(), channels, source, t.rows_of((T*)x));
    for (int64_t row = 0; row < rows; ++row)
      if (!mask[row]) std::fill_n((T*)x + row * channels, channels, zero);
  });
}

// Transform planes to y [rows, channels], and add a bias [channels] of the planes' type. With a
// seed [1], ReLU and dropout follow.
FS_API int fs_winograd_output(int64_t dtype, int64_t tile, void* y, const void* planes,
                              const void* bias, int64_t rows, int64_t channels, const int64_t* seed,
                              int64_t threshold, double scale) {
  const Tiling t{tile, rows, channels};
  return dispatch_tiled(dtype, tile, [&](auto zero, auto f) {
    using T = decltype(zero);
    const auto plane = t.planes((const Wide<T>*)planes);
    const auto source = [=](int64_t at, int k) {
      return k < tile + 2 ? plane(at, k) : (const Wide<T>*)bias;
    };
    transform<Output<decltype(f)>>(t.tiles(), channels, source, t.rows_of((T*)y),
                                   ReluDropout{{}, seed, int32_t(threshold), scale});
  });
}

// Transform grad [rows, channels] to planes. `y` is the output of ReLU and dropout, or null.
FS_API int fs_winograd_output_gradient(int64_t dtype, int64_t tile, void* planes, const void* grad,
                                       int64_t rows, int64_t channels, const void* y, double scale) {
  const Tiling t{tile, rows, channels};
  return dispatch_tiled(dtype, tile, [&](auto zero, auto f) {
    using T = decltype(zero);
    transform<OutputGradient<decltype(f)>>(t.tiles(), channels, t.rows_of((const T*)grad),
                                           t.planes((Wide<T>*)planes),
                                           ReluDropoutGradient<T>{{}, (const T*)y, Wide<T>(scale)});
  });
}

// Transform weight [3, inputs, outputs] to planes [tile + 2, inputs, outputs].
FS_API int fs_winograd_weight(int64_t dtype, int64_t tile, void* planes, const void* weight,
                              int64_t inputs, int64_t outputs) {
  return dispatch_tiled(dtype, tile, [&](auto zero, auto f) {
    using T = decltype(zero);
    transform<Weight<decltype(f)>>(inputs, outputs, planes_of((const T*)weight, inputs, outputs),
                                   planes_of((Wide<T>*)planes, inputs, outputs));
  });
}

FS_API int fs_winograd_weight_gradient(int64_t dtype, int64_t tile, void* weight, const void* planes,
                                       int64_t inputs, int64_t outputs) {
  return dispatch_tiled(dtype, tile, [&](auto zero, auto f) {
    using T = decltype(zero);
    transform<WeightGradient<decltype(f)>>(inputs, outputs,
                                           planes_of((const Wide<T>*)planes, inputs, outputs),
                                           planes_of((T*)weight, inputs, outputs));
  });
}

}  // namespace fastspeech
