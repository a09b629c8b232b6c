// Dropout's random numbers on a CPU, several Philox blocks at a time where vectors allow.
#pragma once

#include "storage.h"

namespace fastspeech {

// Compilers do not find the one instruction for multiply_low. It must be declared before philox.
#if defined(__AVX512F__)
using Words = uint64_t __attribute__((vector_size(64)));
constexpr Words kBlockOfLane = {0, 1, 2, 3, 4, 5, 6, 7};
FS_FORMULA Words multiply_low(Words words, uint32_t factor) {
  return Words(_mm512_mul_epu32(__m512i(words), _mm512_set1_epi64(factor)));
}
#elif defined(__AVX2__)
using Words = uint64_t __attribute__((vector_size(32)));
constexpr Words kBlockOfLane = {0, 1, 2, 3};
FS_FORMULA Words multiply_low(Words words, uint32_t factor) {
  return Words(_mm256_mul_epu32(__m256i(words), _mm256_set1_epi64x(factor)));
}
#else
using Words = uint64_t;
constexpr Words kBlockOfLane = 0;
#endif

}  // namespace fastspeech

#include "../dropout.h"

namespace fastspeech {

// The 16-bit random numbers of up to kChunk elements, starting at element `first`.
class Rng {
 public:
  Rng() {}
  Rng(uint64_t seed, int64_t first, int64_t count) { generate(seed, first, count); }

  void generate(uint64_t seed, int64_t first, int64_t count) {
    skipped_ = first % kRandomsPerBlock;
    for (int block = 0; block * kRandomsPerBlock < skipped_ + count; block += kWidth) {
      Words low, high;
      philox(seed, kBlockOfLane + uint64_t(first / kRandomsPerBlock + block), low, high);
      for (int lane = 0; lane < kWidth; ++lane) {  // little-endian, as on x86-64 and aarch64
        uint16_t* target = randoms_ + (block + lane) * kRandomsPerBlock;
        std::memcpy(target, (const char*)&low + 8 * lane, 8);
        std::memcpy(target + 4, (const char*)&high + 8 * lane, 8);
      }
    }
  }

  int32_t operator[](int64_t i) const { return randoms_[skipped_ + i]; }
  const uint16_t* from(int64_t i) const { return randoms_ + skipped_ + i; }

 private:
  static constexpr int kWidth = sizeof(Words) / sizeof(uint64_t);
  int64_t skipped_;
  uint16_t randoms_[kChunk + kWidth * kRandomsPerBlock];
};

}  // namespace fastspeech
