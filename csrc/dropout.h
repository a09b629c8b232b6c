// Dropout's formulas. The mask is a pure function of a seed and an element's index, so the
// backward pass draws it again and nothing is stored.
//
// On both back ends, fs_dropout gives out = residual + where(gate > 0, dropout(x), 0). All are
// [size]; `gate` and `residual` may be null, and `out` may be `x`. `seed` is [1], and is not
// read when `threshold` is 0.
#pragma once

#include "common.h"

namespace fastspeech {

// Element i takes the (i % 8)th 16 bits, from the low end, of Philox block i / 8.
constexpr int kRandomsPerBlock = 8;

// Multiply a word's low 32 bits by `factor`.
FS_FORMULA uint64_t multiply_low(uint64_t word, uint32_t factor) {
  return uint64_t(uint32_t(word)) * factor;
}

// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): a counter to 128 bits. `Word` is uint64_t,
// or a vector of them that has its own multiply_low. Only the low half of a to d is meaningful.
template <typename Word>
FS_FORMULA void philox(uint64_t seed, Word counter, Word& low, Word& high) {
  Word a = counter, b = counter >> 32, c = Word{}, d = Word{};
  uint64_t key0 = seed, key1 = seed >> 32;
  for (int round = 0; round < 10; ++round) {
    const Word first = multiply_low(a, 0xD2511F53u), second = multiply_low(c, 0xCD9E8D57u);
    a = second >> 32 ^ b ^ key0, b = second;
    c = first >> 32 ^ d ^ key1, d = first;
    key0 += 0x9E3779B9u, key1 += 0xBB67AE85u;
  }
  low = (a & 0xFFFFFFFFu) | b << 32, high = (c & 0xFFFFFFFFu) | d << 32;
}

// Apply dropout to one element, given 16 random bits. `threshold` is p * 65536.
template <typename T>
FS_FORMULA T drop(T x, int32_t random, int32_t threshold, T scale) {
  return random >= threshold ? x * scale : T(0);
}

// ReLU when `gate` is `x`, and its gradient when `gate` is its output. NaN passes, as in torch.
template <typename T>
FS_FORMULA T where_positive(T x, T gate) {
  return gate <= T(0) ? T(0) : x;
}

}  // namespace fastspeech
