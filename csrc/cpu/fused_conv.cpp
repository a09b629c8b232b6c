// A Winograd convolution in one kernel. A job transforms some tiles, multiplies their planes and
// transforms the result back, so the planes never leave the cache.
#include <utility>

#include "rng.h"
#include "jobs.h"
#include "matmul.h"
#include "winograd_matrices.h"

namespace fastspeech {
namespace {

// `Row` is the type of the rows, and `Parameter` that of the weight, the bias and their gradients.
template <typename Tiling, typename RowType, typename ParameterType, Operands kOperandType>
struct Method : Tiling {
  using Row = RowType;
  using Parameter = ParameterType;
  static constexpr Operands kOperands = kOperandType;
  static constexpr int kDepthsAWord = kOperands == kBf16Pairs ? 2 : 1;
};

template <typename Transform, int... kRows>
FS_FORMULA void apply(const Floats* in, Floats* out, std::integer_sequence<int, kRows...>) {
  ((out[kRows] = dot_row<Transform, float, kRows>(in)), ...);
}

template <typename Transform>
FS_FORMULA void apply(const Floats (&in)[Transform::kIn], Floats (&out)[Transform::kOut]) {
  apply<Transform>(in, out, std::make_integer_sequence<int, Transform::kOut>{});
}

#define FS_EACH(index, count) _Pragma("GCC unroll 16") for (int index = 0; index < (count); ++index)

// Write the vector for `depth` of an operand whose depth runs across its rows.
template <typename M>
FS_FORMULA void write_across(float* target, int64_t depth, Floats values) {
  if constexpr (M::kOperands == kFloats) {
    write(target, values);
  } else {
    const Bits halves = extended(as_bfloat16(values));
    write(target, depth % 2 ? read<Bits>(target) | halves << 16 : halves);
  }
}

// Leaky ReLU, or ReLU with dropout's scale: `x` is multiplied by `scale` where `gate` is positive,
// and by `slope` elsewhere. With the forward output as `gate`, the same formula gives the gradient.
struct LeakyRelu {
  float slope, scale;

  bool is_identity() const { return slope == 1 && scale == 1; }

  FS_FORMULA Floats operator()(Floats x, Floats gate) const {
    return gate <= 0 ? (slope == 0 ? Floats{} : x * slope) : x * scale;
  }
};

// An input of [rows, channels]. Rows out of range or outside `mask` are read from `zeros`.
template <typename T>
struct Source {
  const T* data;
  int64_t rows, channels;
  const T* zeros;
  const bool* mask = nullptr;
  const T* gate = nullptr;
  LeakyRelu activation = {};

  // Call `use(channel, vectors)` for channels `first` to `end` of the kCount rows from `row`.
  template <int kCount, typename Use>
  FS_FORMULA void each_vector(int64_t row, int64_t first, int64_t end, Use use) const {
    const T* own[kCount];
    const T* gates[kCount];
    FS_EACH(k, kCount) {
      const bool there = row + k >= 0 && row + k < rows && (!mask || mask[row + k]);
      own[k] = there ? data + (row + k) * channels : zeros;
      gates[k] = there && gate ? gate + (row + k) * channels : zeros;
    }
    const LeakyRelu activate = activation;
    const bool gated = gate;
    for (int64_t at = first; at < end; at += kLanes) {
      Floats values[kCount];
      if (end - at >= kLanes) {
        FS_EACH(k, kCount) values[k] = load_vector(own[k] + at, kLanes);
        // Prefetch the next tile: parts of rows are too short for the hardware prefetcher.
        FS_EACH(k, kCount) __builtin_prefetch(own[k] + kCount * channels + at, 0, 2);
        if (gated) FS_EACH(k, kCount) __builtin_prefetch(gates[k] + kCount * channels + at, 0, 2);
        if (gated) FS_EACH(k, kCount) values[k] = activate(values[k], load_vector(gates[k] + at, kLanes));
      } else {
        Floats last[kCount];
        for (int k = 0; k < kCount; ++k) {
          last[k] = load_each(own[k] + at, end - at);
          if (gated) last[k] = activate(last[k], load_each(gates[k] + at, end - at));
        }
        FS_EACH(k, kCount) values[k] = last[k];
      }
      use(at, values);
    }
  }
};

// An output of [rows, channels], after a bias, leaky ReLU and dropout. Rows outside `mask` are zero.
template <typename T>
struct Target {
  T* data;
  int64_t rows, channels;
  const float* bias;  // padded to whole vectors
  const bool* mask = nullptr;
  LeakyRelu activation = {1, 1};
  uint64_t seed = 0;
  uint32_t threshold = 0;
};

// The planes of a weight [3, inputs, outputs], each as panels. `reversed` gives those of the
// convolution that takes the output's gradient to the input's: transposed, and last tap first.
template <typename M>
struct WeightPlanes {
  const typename M::Parameter* weight;
  int64_t inputs, outputs;
  bool reversed;
  float* data = nullptr;

  int64_t depth() const { return reversed ? outputs : inputs; }
  Panels shape() const { return {data, ceil_div(depth(), M::kDepthsAWord), reversed ? inputs : outputs}; }
  int64_t stride() const { return staggered(shape().size()); }
  Panels plane(int k) const { return {data + k * stride(), shape().depth, shape().columns}; }

  void fill() const {
    const Panels panels = shape();
    const int64_t apart = stride(), part = round_up(ceil_div(4 * kMinParallel, panels.columns), 32);
    run_parts(depth(), part, [&](int64_t first, int64_t end) {
      for (int64_t row = first; row < end; row += kLanes)
        for (int64_t column = 0; column < panels.columns; column += kLanes) {
          Floats squares[kTaps][kLanes];
          for (int tap = 0; tap < kTaps; ++tap) read_square(squares[tap], tap, row, column);
          for (int i = 0; i < std::min<int64_t>(kLanes, end - row); ++i) {
            Floats planes[M::kPlanes];
            apply<Weight<M>>({squares[0][i], squares[1][i], squares[2][i]}, planes);
            float* target = panels.at((row + i) / M::kDepthsAWord, column);
            FS_EACH(k, M::kPlanes) write_across<M>(target + k * apart, i, planes[k]);
          }
        }
    });
  }

  void read_square(Floats (&square)[kLanes], int tap, int64_t row, int64_t column) const {
    if (reversed) std::swap(row, column), tap = kTaps - 1 - tap;
    for (int i = 0; i < kLanes; ++i)
      square[i] = row + i < inputs
                      ? load_vector(weight + (tap * inputs + row + i) * outputs + column, outputs - column)
                      : Floats{};
    if (reversed) transpose(square);
  }
};

template <typename M>
struct Convolution {
  using T = typename M::Row;
  Source<T> source;
  WeightPlanes<M> weights;
  Target<T> target;

  int64_t tiles() const { return ceil_div(source.rows, M::kTile); }

  // Each job reads all the weights, so the more of them there are, the more tiles it takes.
  int64_t job_tiles() const {
    const int64_t size = weights.shape().size(), limit = size <= 4096 ? 48 : size <= 65536 ? 72 : 144;
    return round_up(ceil_div(tiles(), round_up(ceil_div(tiles(), limit), threads())), kBlockRows);
  }

  int64_t jobs() const { return ceil_div(tiles(), job_tiles()); }

  void run(int64_t job, int64_t job_tiles) const {
    const int64_t first = job * job_tiles, count = std::min(job_tiles, tiles() - first);
    const int64_t in_row = staggered(ceil_div(round_up(source.channels, kLanes), M::kDepthsAWord));
    const int64_t out_row = staggered(target.channels);
    const int64_t in_plane = staggered(count * in_row), out_plane = staggered(count * out_row);
    float *in = scratch(kPerJob, M::kPlanes * (in_plane + out_plane)), *out = in + M::kPlanes * in_plane;
    for (int64_t tile = 0; tile < count; ++tile) transform_input(in + tile * in_row, in_plane, first + tile);
    for (int k = 0; k < M::kPlanes; ++k)
      multiply(M::kOperands, {out + k * out_plane, out_row}, {in + k * in_plane, in_row}, weights.plane(k), count);
    for (int64_t tile = 0; tile < count; ++tile) transform_output(out + tile * out_row, out_plane, first + tile);
  }

  void transform_input(float* planes, int64_t apart, int64_t tile) const {
    source.template each_vector<M::kPlanes>(
        tile * M::kTile - 1, 0, source.channels, [=](int64_t at, const Floats(&rows)[M::kPlanes]) {
          Floats values[M::kPlanes];
          apply<Input<M>>(rows, values);
          FS_EACH(k, M::kPlanes) {
            if constexpr (M::kOperands == kBf16Pairs) write(planes + k * apart + at / 2, as_bfloat16(values[k]));
            else write(planes + k * apart + at, values[k]);
          }
        });
  }

  void transform_output(const float* planes, int64_t apart, int64_t tile) const {
    const Target<T> to = target;
    const int64_t row = tile * M::kTile, rows = std::min<int64_t>(M::kTile, to.rows - row);
    const bool activated = !to.activation.is_identity();
    T* own = to.data + row * to.channels;
    Rng rng[M::kTile];
    for (int64_t first = 0; first < to.channels; first += kChunk) {
      const int64_t end = std::min(to.channels, first + kChunk);
      for (int k = 0; to.threshold && k < M::kTile; ++k)
        rng[k].generate(to.seed, (row + k) * to.channels + first, end - first);
      for (int64_t at = first; at < end; at += kLanes) {
        Floats in[M::kPlanes + 1], values[M::kTile];
        FS_EACH(k, M::kPlanes) in[k] = load_vector(planes + k * apart + at, end - at);
        in[M::kPlanes] = read<Floats>(to.bias + at);
        apply<Output<M>>(in, values);
        if (activated) FS_EACH(k, M::kTile) values[k] = to.activation(values[k], values[k]);
        if (to.threshold) FS_EACH(k, M::kTile) {
          const Bits randoms = extended(read<Shorts>(rng[k].from(at - first)));
          values[k] = randoms >= to.threshold ? values[k] : Floats{};
        }
        FS_EACH(k, M::kTile) if (k < rows) store_vector(own + k * to.channels + at, end - at, values[k]);
      }
    }
    for (int k = 0; to.mask && k < rows; ++k)
      if (!to.mask[row + k]) std::fill_n(own + k * to.channels, to.channels, T{});
  }
};

// The gradients of the weight and the bias. A job takes one block of the weight and one split of
// the tiles, and the splits are added up afterwards.
template <typename M>
struct WeightGradients {
  using T = typename M::Row;
  Source<T> x, grad;
  float* sums = nullptr;  // for each split, the weight's [3, inputs, outputs] and the bias's

  int64_t tiles() const { return ceil_div(x.rows, M::kTile); }
  int64_t side() const { return std::min(x.channels, grad.channels) >= 384 ? 384 : 128; }
  int64_t blocks() const { return ceil_div(x.channels, side()) * ceil_div(grad.channels, side()); }
  int64_t splits() const { return std::clamp<int64_t>(tiles() / 256, 1, ceil_div(8, blocks())); }
  int64_t jobs() const { return blocks() * splits(); }
  int64_t weights() const { return kTaps * x.channels * grad.channels; }
  int64_t split_size() const { return staggered(weights() + grad.channels); }

  void run(int64_t job) const {
    const int64_t split = job / blocks(), across = ceil_div(grad.channels, side());
    const int64_t input = job % blocks() / across * side(), output = job % across * side();
    const int64_t inputs = std::min(side(), x.channels - input), outputs = std::min(side(), grad.channels - output);
    const int64_t first = tiles() * split / splits(), end = tiles() * (split + 1) / splits();
    const int64_t limit = (side() == 384 ? 192 : 96) * M::kDepthsAWord;
    const int64_t step = ceil_div(end - first, ceil_div(end - first, limit));

    const int64_t x_row = staggered(inputs), out_row = staggered(outputs), words = ceil_div(step, M::kDepthsAWord);
    const int64_t x_plane = staggered(words * x_row), grad_plane = staggered(words * out_row);
    const int64_t out_plane = staggered(inputs * out_row);
    float* of_x = scratch(kPerJob, M::kPlanes * (x_plane + grad_plane + out_plane));
    float *of_grad = of_x + M::kPlanes * x_plane, *out = of_grad + M::kPlanes * grad_plane;
    Floats bias[384 / kLanes] = {};

    for (int64_t start = first; start < end; start += step) {
      const int64_t count = std::min(step, end - start);
      const Panels panels{of_grad, ceil_div(count, M::kDepthsAWord), outputs};
      Floats bias_part[384 / kLanes] = {};
      for (int64_t tile = 0; tile < count; ++tile) {
        const int64_t row = (start + tile) * M::kTile, word = tile / M::kDepthsAWord;
        x.template each_vector<M::kPlanes>(
            row - 1, input, input + inputs, [=](int64_t at, const Floats(&rows)[M::kPlanes]) {
              Floats values[M::kPlanes];
              apply<Input<M>>(rows, values);
              float* target = of_x + word * x_row + (at - input);
              FS_EACH(k, M::kPlanes) write_across<M>(target + k * x_plane, tile, values[k]);
            });
        grad.template each_vector<M::kTile>(
            row, output, output + outputs, [=, &bias_part](int64_t at, const Floats(&rows)[M::kTile]) {
              Floats values[M::kPlanes], sum = rows[0];
              apply<OutputGradient<M>>(rows, values);
              float* target = panels.at(word, at - output);
              FS_EACH(k, M::kPlanes) write_across<M>(target + k * grad_plane, tile, values[k]);
              FS_EACH(k, M::kTile - 1) sum += rows[k + 1];
              bias_part[(at - output) / kLanes] += sum;
            });
      }
      for (int64_t v = 0; v * kLanes < outputs; ++v) bias[v] += bias_part[v];
      for (int k = 0; k < M::kPlanes; ++k)
        multiply(M::kOperands, {out + k * out_plane, out_row}, {of_x + k * x_plane, 1, x_row},
                 {of_grad + k * grad_plane, panels.depth, outputs}, inputs, start > first);
    }

    float* own = sums + split * split_size() + output;
    for (int64_t row = 0; row < inputs; ++row)
      for (int64_t at = 0; at < outputs; at += kLanes) {
        Floats planes[M::kPlanes], taps[kTaps];
        FS_EACH(k, M::kPlanes) planes[k] = load_vector(out + k * out_plane + row * out_row + at, outputs - at);
        apply<WeightGradient<M>>(planes, taps);
        FS_EACH(tap, kTaps)
          store_vector(own + (tap * x.channels + input + row) * grad.channels + at, outputs - at, taps[tap]);
      }
    for (int64_t at = 0; input == 0 && at < outputs; at += kLanes)
      store_vector(own + weights() + at, outputs - at, bias[at / kLanes]);
  }

  void add_up(typename M::Parameter* target, int64_t offset, int64_t size) const {
    const int64_t count = splits(), apart = split_size();
    run_parts(size, 4 * kMinParallel, [&](int64_t first, int64_t end) {
      for (int64_t at = first; at < end; at += kLanes) {
        Floats sum = {};
        for (int64_t split = 0; split < count; ++split)
          sum += load_vector(sums + split * apart + offset + at, end - at);
        store_vector(target + at, end - at, sum);
      }
    });
  }
};

// Call `kernel` with a value of the `Method` to use. `pairs` is for bf16 rows and fp32 parameters.
template <typename Kernel>
int dispatch_method(int64_t dtype, int64_t tile, bool pairs, Kernel kernel) {
  if (pairs) {
    if (dtype != kBFloat16) return kUnsupportedType;
    return kernel(Method<F43Balanced, BFloat16, float, kBf16Pairs>{}), kOk;
  }
  return dispatch(dtype, [&](auto zero) -> int {
    using T = decltype(zero);
    if constexpr (std::is_same_v<T, double>) return kUnsupportedType;
    else if (tile == 6) return kernel(Method<F63, T, T, kFloats>{}), kOk;
    else return kernel(Method<F43Balanced, T, T, kFloats>{}), kOk;
  });
}

}  // namespace

// Convolve x [rows, inputs] to y [rows, outputs]. Rows where mask [rows] is false read as zeros.
// Results above zero are multiplied by `scale` and the others by `slope`; then dropout zeroes some.
FS_API int fs_fused_conv(int64_t dtype, int64_t tile, int64_t pairs, void* y, const void* x,
                         const void* weight, const void* bias, const bool* mask, int64_t rows,
                         int64_t inputs, int64_t outputs, double slope, const int64_t* seed,
                         int64_t threshold, double scale) {
  return dispatch_method(dtype, tile, pairs, [&](auto method) {
    using M = decltype(method);
    using T = typename M::Row;
    using P = typename M::Parameter;
    const std::vector<T> zeros(inputs);
    std::vector<float> wide_bias(round_up(outputs, kLanes));
    for (int64_t i = 0; i < outputs; ++i) wide_bias[i] = widen(((const P*)bias)[i]);
    WeightPlanes<M> weights{(const P*)weight, inputs, outputs, false};
    weights.data = scratch(kPerCall, M::kPlanes * weights.stride());
    weights.fill();
    const Convolution<M> forward{{(const T*)x, rows, inputs, zeros.data(), mask}, weights,
                                 {(T*)y, rows, outputs, wide_bias.data(), nullptr,
                                  {float(slope), float(scale)}, threshold ? uint64_t(*seed) : 0,
                                  uint32_t(threshold)}};
    const int64_t job_tiles = forward.job_tiles();
    run_jobs(forward.jobs(), [&](int64_t job) { forward.run(job, job_tiles); });
  });
}

// `x_grad` may be null, and so may `weight_grad` and `bias_grad` together. `y` is the forward
// output, or null if no activation followed.
FS_API int fs_fused_conv_backward(int64_t dtype, int64_t tile, int64_t pairs, void* x_grad,
                                  void* weight_grad, void* bias_grad, const void* grad, const void* x,
                                  const void* weight, const bool* mask, const void* y, int64_t rows,
                                  int64_t inputs, int64_t outputs, double slope, double scale) {
  return dispatch_method(dtype, tile, pairs, [&](auto method) {
    using M = decltype(method);
    using T = typename M::Row;
    using P = typename M::Parameter;
    const std::vector<T> zeros(std::max(inputs, outputs));
    const std::vector<float> no_bias(round_up(inputs, kLanes));
    const Source<T> grads{(const T*)grad, rows, outputs, zeros.data(), nullptr, (const T*)y,
                          {float(slope), float(scale)}};
    Convolution<M> backward{grads, {(const P*)weight, inputs, outputs, true},
                            {(T*)x_grad, rows, inputs, no_bias.data(), mask}};
    WeightGradients<M> gradients{{(const T*)x, rows, inputs, zeros.data(), mask}, grads};
    const int64_t planes = M::kPlanes * backward.weights.stride();
    backward.weights.data = scratch(kPerCall, planes + gradients.splits() * gradients.split_size());
    gradients.sums = backward.weights.data + planes;
    if (x_grad) backward.weights.fill();

    // The long jobs go first, and the short ones fill the gaps.
    const int64_t long_jobs = weight_grad ? gradients.jobs() : 0, job_tiles = backward.job_tiles();
    run_jobs(long_jobs + (x_grad ? backward.jobs() : 0), [&](int64_t job) {
      job < long_jobs ? gradients.run(job) : backward.run(job - long_jobs, job_tiles);
    });
    if (!weight_grad) return;
    gradients.add_up((P*)weight_grad, 0, gradients.weights());
    gradients.add_up((P*)bias_grad, gradients.weights(), outputs);
  });
}

}  // namespace fastspeech
