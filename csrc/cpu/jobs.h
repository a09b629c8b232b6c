// Sharing work among threads. Each takes the next job when it is free, so a thread that has lost
// its core holds up little. No result depends on which thread does a job, or on how many there are.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace fastspeech {

// For kernels that this thread starts. 0 is as many as torch has.
inline thread_local int chosen_threads = 0;

inline int threads() {
#ifdef _OPENMP
  return chosen_threads ? chosen_threads : omp_get_max_threads();
#else
  return 1;
#endif
}

template <typename Job>
void run_jobs(int64_t count, Job job) {
#pragma omp parallel for schedule(dynamic) num_threads(threads()) if (count > 1)
  for (int64_t index = 0; index < count; ++index) job(index);
}

// `job(first, end)` for each run of `part` in a range of `size`.
template <typename Job>
void run_parts(int64_t size, int64_t part, Job job) {
  run_jobs((size + part - 1) / part, [&](int64_t index) {
    job(index * part, std::min(size, (index + 1) * part));
  });
}

// What a call shares among its jobs, and what a job has to itself.
enum Scratch { kPerCall, kPerJob };

// This thread's, on a cache line's boundary. It is kept, so a later call finds it in the cache.
inline float* scratch(Scratch which, int64_t floats) {
  struct alignas(64) Line {
    float at[16];
  };
  static thread_local std::vector<Line> lines[2];
  if (int64_t(lines[which].size()) <= floats / 16) lines[which] = std::vector<Line>(floats / 16 + 1);
  return lines[which].data()->at;
}

}  // namespace fastspeech
