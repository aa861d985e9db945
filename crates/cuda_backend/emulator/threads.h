// Runs a kernel's blocks one after another, with each thread as a fiber. A fiber runs until it reaches
// an operation of its warp or block. Every access is checked against a shadow, so a race fails
// whatever the order of the threads.
#pragma once

#include <string>
#include <vector>

#include "memory.h"

struct alignas(16) Quad {
  u32 word[4];
};

namespace emulator {

struct Kernel {
  const char* name;
  bool is_precise;  // which of the two modules it is in
  void (*body)(const void* arguments);
  int threads, shared_bytes, argument_bytes;
};

// Every module's. Each adds its own as it is loaded.
std::vector<Kernel>& kernels();

// Gives the first fault, or else an empty text.
std::string launch(const Kernel& kernel, int blocks, const void* arguments);
std::string copy(void (*work)(const void*), const void* arguments);

// Sixteen bytes of shared memory. Times count the block's barriers.
struct Granule {
  Quad value;
  int written = -1, read = -1;
  bool in_flight = false;
};

struct PendingCopy {
  Quad value;
  int to, group;
};

struct Fiber {
  void* stack_top;
  std::vector<PendingCopy> copies;  // started and not yet awaited
  int groups;                       // committed so far
  const void* brought[3];           // to its warp's operation
};

constexpr int MOST_THREADS = 256;
inline Fiber fibers[MOST_THREADS];
inline std::vector<Granule> shared;
inline int thread, block, barriers;

enum Meeting { EXIT, BARRIER, EXCHANGE, MATRICES, MULTIPLY };

// The lanes of a warp arrive in turn, and the last one calls `work` on all 32.
void meet(Meeting meeting, void (*work)(Fiber* lanes) = nullptr);

}  // namespace emulator
