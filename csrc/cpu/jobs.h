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

// The thread count of kernels that this thread starts. 0 follows torch's count.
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

// Call `job(first, end)` for each slice of `part` indices in a range of `size`.
template <typename Job>
void run_parts(int64_t size, int64_t part, Job job) {
  run_jobs((size + part - 1) / part, [&](int64_t index) {
    job(index * part, std::min(size, (index + 1) * part));
  });
}

// Scratch memory is either shared by a call's jobs, or private to one job.
enum Scratch { kPerCall, kPerJob };

// Return this thread's scratch memory, aligned to a cache line. Reusing it keeps it in the cache.
inline float* scratch(Scratch which, int64_t floats) {
  struct alignas(64) Line {
    float at[16];
  };
  static thread_local std::vector<Line> lines[2];
  if (int64_t(lines[which].size()) <= floats / 16) lines[which] = std::vector<Line>(floats / 16 + 1);
  return lines[which].data()->at;
}

}  // namespace fastspeech
