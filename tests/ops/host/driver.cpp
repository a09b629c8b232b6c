// Runs calls of the CUDA kernels that come in on standard input. A sanitizer needs a process of its
// own, and each buffer a block of exactly its size. All numbers are 64 bits.
//
//   in:   kernel; buffer count, then each one's misalignment, size and bytes;
//         argument count, then each one's buffer (or -1) and value
//   out:  status, then each buffer's bytes
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <span>

#include "cuda/dropout.cu"
#include "cuda/gates.cu"
#include "cuda/gru.cu"
#include "cuda/norm.cu"
#include "cuda/bias_relu.cu"
#include "cuda/direct_conv.cu"

int64_t next() {
  int64_t value;
  if (std::fread(&value, sizeof value, 1, stdin) != 1) std::exit(0);
  return value;
}

template <typename... Parameters>
int invoke(int (*function)(Parameters...), const std::vector<int64_t>& words) {
  assert(words.size() == sizeof...(Parameters));
  return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return function(fastspeech::same_bits<Parameters>(words[kIndex])...);
  }(std::index_sequence_for<Parameters...>{});
}

int main() {
  using namespace fastspeech;
  while (true) {
    const int64_t kernel = next();
    std::vector<std::unique_ptr<char[]>> blocks;
    std::vector<std::span<char>> buffers(next());
    for (auto& buffer : buffers) {
      const size_t shift = next(), size = next();
      buffer = {blocks.emplace_back(new char[shift + size]).get() + shift, size};
      if (std::fread(buffer.data(), 1, size, stdin) != size) return 1;
    }
    std::vector<int64_t> words(next());
    for (auto& word : words) {
      const int64_t buffer = next(), value = next();
      word = buffer < 0 ? value : int64_t(buffers[buffer].data());
    }
    const int64_t status = kernel == 0   ? invoke(fs_dropout, words)
                           : kernel == 1 ? invoke(fs_gate, words)
                           : kernel == 2 ? invoke(fs_gru_forward, words)
                           : kernel == 3 ? invoke(fs_gru_backward, words)
                           : kernel == 4 ? invoke(fs_add_norm, words)
                           : kernel == 5 ? invoke(fs_add_norm_backward, words)
                           : kernel == 6 ? invoke(fs_bias_relu, words)
                           : kernel == 7 ? invoke(fs_bias_relu_backward, words)
                           : kernel == 8 ? invoke(fs_spread, words)
                                         : invoke(fs_gather, words);
    std::fwrite(&status, sizeof status, 1, stdout);
    for (const auto& buffer : buffers) std::fwrite(buffer.data(), 1, buffer.size(), stdout);
    std::fflush(stdout);
  }
}
