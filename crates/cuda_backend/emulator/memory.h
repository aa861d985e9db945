// Global memory, with a shadow that knows which words were written, and by which launch.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <vector>

typedef unsigned int u32;

namespace emulator {

// Ends the running kernel or copy, and with it the context, as a fault on a card does.
[[noreturn]] void fault(const char* what);

inline void require(bool fine, const char* what) {
  if (__builtin_expect(!fine, 0)) fault(what);
}

struct Allocation {
  size_t bytes = 0;  // 0 once it is freed
  u32* words = nullptr;
  // For each word: 0 if never written, or else twice the last launch to touch it, plus 1 for a write.
  u32* touched = nullptr;
  bool holds_results = false;  // whether a kernel has written to it
};

// An address is an allocation's number and an offset. It is no host address, so code that follows
// one by itself crashes, and an index that runs off one allocation never reaches the next.
constexpr uintptr_t SPAN = uintptr_t(1) << 40, ORIGIN = uintptr_t(1) << 62;

inline std::vector<Allocation> allocations;
inline u32 launches = 0;  // copies count too

inline uintptr_t allocate(size_t bytes) {
  auto zeros = [&] { return static_cast<u32*>(calloc(bytes / 4 + 1, 4)); };
  allocations.push_back({bytes, zeros(), zeros()});
  return ORIGIN + (allocations.size() - 1) * SPAN;
}

// The allocation that holds all of these bytes, if one does.
inline Allocation* holder_of(uintptr_t address, size_t bytes) {
  uintptr_t number = (address - ORIGIN) / SPAN;
  return number < allocations.size() && address % SPAN + bytes <= allocations[number].bytes ? &allocations[number] : nullptr;
}

inline void release(Allocation& allocation) {
  free(allocation.words), free(allocation.touched);
  allocation = {};
}

// Stricter than a card: a frame must not read what the frame before it left.
inline void forget_results(Allocation& allocation) {
  if (!allocation.holds_results) return;
  free(allocation.touched);
  allocation.touched = static_cast<u32*>(calloc(allocation.bytes / 4 + 1, 4));
}

enum Access { READ, WRITE, RAISE, UPLOAD };

template <Access ACCESS>
[[gnu::always_inline]] inline u32* access(uintptr_t address, size_t bytes, size_t alignment) {
  Allocation* holder = holder_of(address, bytes);
  require(holder, "global access out of bounds");
  require(address % alignment == 0, "misaligned global access");
  if (ACCESS == WRITE) holder->holds_results = true;
  u32 *touched = holder->touched + address % SPAN / 4, now = 2 * launches, unwritten = 0, raced = 0;
  for (size_t k = 0; k < bytes / 4; k++) {
    if (ACCESS == READ) unwritten |= touched[k] == 0, raced |= touched[k] == now + 1;
    if (ACCESS == WRITE) raced |= touched[k] >= now;
    touched[k] = now + (ACCESS != READ);
  }
  require(!unwritten, "read of global memory that nothing wrote");
  require(!raced, "race on global memory");
  return holder->words + address % SPAN / 4;
}

}  // namespace emulator
