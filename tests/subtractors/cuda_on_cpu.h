// What the kernels use of CUDA, for g++. The threads of a launch run one after another.

#include <cmath>
#include <cstddef>
#include <utility>
#ifdef __SSE__
#include <xmmintrin.h>
#endif

#define __global__
#define __device__
#define __forceinline__ inline

static struct { unsigned x; } blockIdx, blockDim, threadIdx;

// CuPy compiles every kernel with -ftz=true, which flushes subnormal numbers to zero.
struct FlushToZero {
#ifdef __SSE__
  const unsigned former = _mm_getcsr();
  FlushToZero() { _mm_setcsr(former | 0x8040); }
  ~FlushToZero() { _mm_setcsr(former); }
#endif
};

template <typename... Parameter, size_t... place>
void call(void (*kernel)(Parameter...), void** arguments, std::index_sequence<place...>) {
  kernel(*static_cast<Parameter*>(arguments[place])...);
}

// Takes arguments as cuLaunchKernel does, but refuses any of the wrong number or size.
template <typename... Parameter>
bool launch(void (*kernel)(Parameter...), unsigned blocks, unsigned threads, void** arguments,
            const size_t* sizes, size_t count) {
  size_t place = 0;
  if (count != sizeof...(Parameter) || !((sizes[place++] == sizeof(Parameter)) && ...)) return false;
  FlushToZero during_the_launch;
  blockDim.x = threads;
  for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) {
    for (threadIdx.x = 0; threadIdx.x < threads; threadIdx.x++) {
      call(kernel, arguments, std::index_sequence_for<Parameter...>());
    }
  }
  return true;
}

#define LAUNCHER(kernel)                                                               \
  extern "C" bool launch_##kernel(unsigned blocks, unsigned threads, void** arguments, \
                                  const size_t* sizes, size_t count) {                 \
    return launch(kernel, blocks, threads, arguments, sizes, count);                   \
  }
