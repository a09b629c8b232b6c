// Muon's whole update of a list of weights. A job takes one weight, which stays in the cache.
// fastspeech/engine/optim/muon.py has the same in PyTorch, and says why it takes this form.
#include <cmath>

#include "jobs.h"
#include "matmul.h"

namespace fastspeech {
namespace {

struct Hyperparameters {
  float momentum, step_size, shrink, a, b, c;
  int64_t iterations;
};

// [taps, inputs, outputs] is a matrix of [short side, taps * long side], in a piece for each tap.
struct Shape {
  int64_t taps, inputs, outputs;

  int64_t size() const { return taps * inputs * outputs; }
  int64_t side() const { return std::min(inputs, outputs); }
  int64_t length() const { return std::max(inputs, outputs); }
  bool is_wide() const { return inputs <= outputs; }

  Matrix<const float> piece(const float* data, int64_t tap) const {
    const Matrix<const float> own{data + tap * inputs * outputs, outputs};
    return is_wide() ? own : own.transposed();
  }
};

// Update the momentum, write Nesterov's look-ahead, and return the look-ahead's sum of squares.
double look_ahead(float* ahead, float* momentum, const float* gradient, int64_t size, float beta) {
  double squares = 0;
  for (int64_t first = 0; first < size; first += kChunk) {
    Floats part = {};
    for (int64_t at = first; at < std::min(size, first + kChunk); at += kLanes) {
      const Floats given = load_vector(gradient + at, size - at);
      const Floats finite = given - given == 0 ? given : Floats{};
      Floats moved = load_vector(momentum + at, size - at);
      moved += (1 - beta) * (finite - moved);
      const Floats result = finite + beta * (moved - finite);
      store_vector(momentum + at, size - at, moved), store_vector(ahead + at, size - at, result);
      part += result * result;
    }
    squares += sum_of(part);
  }
  return squares;
}

// Copy the upper triangle to the lower.
void mirror(Matrix<float> matrix, int64_t side) {
  for (int64_t row = 0; row < side; row += kLanes) {
    const int64_t rows = std::min<int64_t>(kLanes, side - row);
    for (int64_t column = 0; column < row; column += kLanes) {
      Floats square[kLanes];
      for (int i = 0; i < kLanes; ++i) square[i] = load_vector(matrix.at(column + i, row), rows);
      transpose(square);
      for (int i = 0; i < rows; ++i) write(matrix.at(row + i, column), square[i]);
    }
    for (int64_t i = row; i < row + rows; ++i)
      for (int64_t j = row; j < i; ++j) *matrix.at(i, j) = *matrix.at(j, i);
  }
}

void update(float* weight, float* momentum, const float* gradient, Shape shape, Hyperparameters hyper) {
  const int64_t N = shape.side(), row = staggered(N), size = staggered(shape.size());
  const int64_t panels_size = staggered(N) * staggered(shape.length());
  float *x = scratch(kPerJob, size + 2 * panels_size + 4 * N * row), *workspace = x + size;
  float *result = workspace + panels_size, *squares = result + panels_size;
  Matrix<float> gram{squares, row}, factor = gram.from(N, 0), whole = gram.from(2 * N, 0), spare = gram.from(3 * N, 0);
  const auto product = [&](Matrix<float> out, Matrix<const float> left, Matrix<const float> right,
                           int64_t rows, int64_t depth, int64_t columns) {
    const Panels panels{workspace, depth, columns};
    pack(panels, right);
    multiply(kFloats, out, left, panels, rows);
  };
  // Every [N, N] matrix here is a polynomial in the Gram matrix, so half of it gives the rest.
  const auto symmetric = [&](Matrix<float> out, Matrix<const float> left, Matrix<const float> right,
                             int64_t depth, bool add = false) {
    for (int64_t column = 0; column < N; column += kPanel) {
      const Panels panel{workspace, depth, std::min<int64_t>(kPanel, N - column)};
      pack(panel, right.from(0, column));
      multiply(kFloats, out.from(0, column), left, panel, column + panel.columns, add);
    }
    mirror(out, N);
  };

  const double norm = std::sqrt(look_ahead(x, momentum, gradient, shape.size(), hyper.momentum));
  const float inverse = float(1 / (norm + 1e-12));
  for (int64_t i = 0; i < shape.size(); ++i) x[i] *= inverse;
  for (int64_t tap = 0; tap < shape.taps; ++tap)
    symmetric(gram, shape.piece(x, tap), shape.piece(x, tap).transposed(), shape.length(), tap > 0);

  for (int64_t iteration = 0; iteration < hyper.iterations; ++iteration) {
    symmetric(factor, gram, gram, N);
    for (int64_t i = 0; i < N; ++i) {
      float *own = factor.at(i, 0), *of_gram = gram.at(i, 0);
      for (int64_t j = 0; j < N; ++j) own[j] = hyper.c * own[j] + hyper.b * of_gram[j];
      own[i] += hyper.a;
    }
    if (iteration + 1 < hyper.iterations) symmetric(spare, factor, gram, N), symmetric(gram, spare, factor, N);
    if (iteration == 0) std::swap(whole, factor);
    else symmetric(spare, factor, whole, N), std::swap(whole, spare);
  }

  const int64_t count = shape.inputs * shape.outputs;
  for (int64_t tap = 0; tap < shape.taps; ++tap) {
    const Matrix<const float> own{x + tap * count, shape.outputs};
    if (shape.is_wide()) product({result, shape.outputs}, whole, own, N, N, shape.outputs);
    else product({result, N}, own, whole.transposed(), shape.inputs, N, N);
    float* target = weight + tap * count;
    for (int64_t i = 0; i < count; ++i) target[i] = hyper.shrink * target[i] - hyper.step_size * result[i];
  }
}

}  // namespace

// `addresses` is [count, 3]: of each weight, its momentum and its gradient. `shapes` is [count, 3].
// A weight loses `decay` of itself, and moves by `rate` times the root of its matrix's longer side.
FS_API int fs_muon(int64_t dtype, float* const* addresses, const int64_t* shapes, int64_t count,
                   double momentum, double rate, double decay, double a, double b, double c,
                   int64_t iterations) {
  if (dtype != kFloat32) return kUnsupportedType;
  run_jobs(count, [&](int64_t job) {
    const Shape shape{shapes[3 * job], shapes[3 * job + 1], shapes[3 * job + 2]};
    const float step_size = float(rate * std::sqrt(double(shape.taps * shape.length())));
    update(addresses[3 * job], addresses[3 * job + 1], addresses[3 * job + 2], shape,
           {float(momentum), step_size, float(1 - decay), float(a), float(b), float(c), iterations});
  });
  return kOk;
}

}  // namespace fastspeech
