// Stands in for CUDA's header, so that a host compiler and its sanitizers can run csrc/cuda. Each
// CUDA thread is a host thread. Blocks run one after another, so shared memory can be static.
#pragma once

#include <barrier>
#include <deque>
#include <thread>
#include <vector>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static
#define __align__(bytes) __attribute__((aligned(bytes)))

struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};
using cudaStream_t = void*;
enum cudaError_t { cudaSuccess, cudaErrorInvalidValue, cudaErrorInvalidConfiguration = 9 };
struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  cudaStream_t stream;
};

inline thread_local dim3 threadIdx, blockIdx, blockDim;
inline std::barrier<>* block_barrier;
inline thread_local std::barrier<>* warp_barrier;

inline void __syncthreads() { block_barrier->arrive_and_wait(); }

// It orders the threads of one warp and no others, so a missing __syncthreads is still a race.
template <typename T>
T __shfl_xor_sync(unsigned, T value, int apart) {
  static T lanes[1024];
  const unsigned index = threadIdx.x + blockDim.x * threadIdx.y;
  lanes[index] = value;
  warp_barrier->arrive_and_wait();
  value = lanes[index ^ apart];
  warp_barrier->arrive_and_wait();
  return value;
}

template <typename... Parameters, typename... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments... arguments) {
  const dim3 shape = config->blockDim;
  const unsigned count = shape.x * shape.y * shape.z;
  if (count == 0 || count > 1024 || config->gridDim.x == 0) return cudaErrorInvalidConfiguration;
  std::barrier<> within(count), between(count);
  block_barrier = &within;
  std::deque<std::barrier<>> warps;
  for (unsigned first = 0; first < count; first += 32) warps.emplace_back(32);
  std::vector<std::jthread> threads;
  for (unsigned index = 0; index < count; ++index) {
    threads.emplace_back([=, &between, &warps] {
      blockDim = shape, warp_barrier = &warps[index / 32];
      threadIdx = {index % shape.x, index / shape.x % shape.y, index / shape.x / shape.y};
      for (blockIdx.x = 0; blockIdx.x < config->gridDim.x; ++blockIdx.x) {
        kernel(arguments...);
        between.arrive_and_wait();
      }
    });
  }
  return cudaSuccess;
}
