// The operations of kernels/cuda/hardware.h on an x86-64 CPU, so that the kernels are tested as they ship.
// The fragments' layouts are those of NVIDIA's PTX manual, for mma.m16n8k16 and ldmatrix.
#pragma once

#include <immintrin.h>
#include <math.h>
#include <string.h>

#include "threads.h"

#define DEVICE inline
#define UNROLL
#define ROLLED
#define KERNEL_OF_SHAPE(name, Arguments, threads, shared_bytes, resident)                            \
  static void name(const Arguments& args);                                                           \
  static const auto& name##_entry = emulator::kernels().emplace_back(emulator::Kernel{               \
      #name, IS_PRECISE, [](const void* args) { name(*static_cast<const Arguments*>(args)); },       \
      threads, shared_bytes, sizeof(Arguments)});                                                    \
  static void name(const Arguments& args)

namespace emulator {

inline Granule& granule(int offset) {
  require(offset >= 0 && size_t(offset / 16) < shared.size(), "shared access out of bounds");
  require(offset % 16 == 0, "misaligned shared access");
  return shared[offset / 16];
}

inline const Quad& read_shared(int offset) {
  Granule& from = granule(offset);
  require(!from.in_flight, "shared read before its copy was awaited");
  require(from.written >= 0, "read of shared memory that nothing wrote");
  require(from.written < barriers, "no barrier between a shared write and a read");
  from.read = barriers;
  return from.value;
}

template <class T>
T& brought(Fiber& lane, int index) {
  return *static_cast<T*>(const_cast<void*>(lane.brought[index]));
}

template <int COUNT>
void load_warp_matrices(Fiber* lanes) {
  for (int set = 0; set < COUNT; set++)
    for (int matrix = 0; matrix < 4; matrix++) {
      int banks = 0;
      for (int row = 0; row < 8; row++) {
        Fiber& naming = lanes[8 * matrix + row];
        int offset = brought<int>(naming, 1) + set * brought<int>(naming, 2);
        Quad values = read_shared(offset);
        banks |= 1 << offset / 16 % 8;
        for (int k = 0; k < 4; k++) brought<u32[COUNT][4]>(lanes[4 * row + k], 0)[set][matrix] = values.word[k];
      }
      // A card would only be slower, but nothing else here would show it.
      require(banks == 255, "a bank conflict");
    }
}

// Four neighbouring lanes hold a row of `a` or a column of `b`: in each register, eight values of k.
template <int COUNT>
void widen(Fiber* four_lanes, int index, float (&to)[COUNT][4][8]) {
  for (int set = 0; set < COUNT; set++)
    for (int word = 0; word < 4; word++) {
      auto of = [&](int lane) { return brought<u32[COUNT][4]>(four_lanes[lane], index)[set][word]; };
      _mm256_storeu_ps(to[set][word], _mm256_cvtph_ps(_mm_setr_epi32(of(0), of(1), of(2), of(3))));
    }
}

template <int M, int N>
void multiply_warp_tiles(Fiber* lanes) {
  float columns[N][4][8], a[M][4][8];
  alignas(32) float b[16][2 * N][8];
  for (int group = 0; group < 8; group++) {
    widen(lanes + 4 * group, 2, columns);
    for (int n = 0; n < 2 * N; n++)
      for (int k = 0; k < 16; k++) b[k][n][group] = columns[n / 2][n % 2 * 2 + k / 8][k % 8];
  }
  for (int group = 0; group < 8; group++) {
    widen(lanes + 4 * group, 1, a);
    for (int m = 0; m < M; m++)
      for (int n = 0; n < 2 * N; n++) {
        __m256 upper = {}, lower = {};  // rows `group` and `group + 8`
#pragma GCC unroll 16
        for (int k = 0; k < 16; k++) {
          upper = _mm256_fmadd_ps(_mm256_set1_ps(a[m][k / 8 * 2][k % 8]), _mm256_load_ps(b[k][n]), upper);
          lower = _mm256_fmadd_ps(_mm256_set1_ps(a[m][k / 8 * 2 + 1][k % 8]), _mm256_load_ps(b[k][n]), lower);
        }
#pragma GCC unroll 4
        for (int lane = 0; lane < 4; lane++) {
          float* sums = brought<float[M][2 * N][4]>(lanes[4 * group + lane], 0)[m][n];
          __m128 products = {upper[2 * lane], upper[2 * lane + 1], lower[2 * lane], lower[2 * lane + 1]};
          _mm_storeu_ps(sums, _mm_loadu_ps(sums) + products);
        }
      }
  }
}

inline void meet_with(Meeting meeting, void (*work)(Fiber*), const void* first, const void* second, const void* third) {
  Fiber& own = fibers[thread];
  own.brought[0] = first, own.brought[1] = second, own.brought[2] = third;
  meet(meeting, work);
}

}  // namespace emulator

DEVICE int thread_index() { return emulator::thread; }
DEVICE int block_index() { return emulator::block; }
DEVICE void barrier() { emulator::meet(emulator::BARRIER); }

DEVICE u32 exchange(u32 value, int lane_xor) {
  using namespace emulator;
  u32 result;
  auto swap = [](Fiber* lanes) {
    for (int k = 0; k < 32; k++) brought<u32>(lanes[k], 0) = brought<u32>(lanes[k ^ brought<int>(lanes[k], 2)], 1);
  };
  meet_with(EXCHANGE, swap, &result, &value, &lane_xor);
  return result;
}

DEVICE u32 bits_of(float value) { return __builtin_bit_cast(u32, value); }
DEVICE float float_of(u32 bits) { return __builtin_bit_cast(float, bits); }
DEVICE float exponential(float x) { return expf(x); }
DEVICE float logarithm(float x) { return logf(x); }
DEVICE float quotient(float a, float b) { return a / b; }
DEVICE u32 pack_halves(float low, float high) { return _cvtss_sh(low, 0) | u32(_cvtss_sh(high, 0)) << 16; }
DEVICE void unpack_halves(u32 pair, float& low, float& high) { low = _cvtsh_ss(pair), high = _cvtsh_ss(pair >> 16); }

DEVICE int load(const int* from) { return *emulator::access<emulator::READ>(uintptr_t(from), 4, 4); }
DEVICE void store(u32* to, u32 value) { *emulator::access<emulator::WRITE>(uintptr_t(to), 4, 4) = value; }
DEVICE void raise_flag(u32* flag) { *emulator::access<emulator::RAISE>(uintptr_t(flag), 4, 4) = 1; }
DEVICE void store_quad(void* to, Quad value) { memcpy(emulator::access<emulator::WRITE>(uintptr_t(to), 16, 16), &value, 16); }
DEVICE Quad load_quad(const void* from) {
  Quad value;
  memcpy(&value, emulator::access<emulator::READ>(uintptr_t(from), 16, 16), 16);
  return value;
}

// A copy owns its target from its start, and lands as late as it may.
DEVICE void copy_async(int to, const void* from, bool valid) {
  using namespace emulator;
  Granule& target = granule(to);
  require(uintptr_t(from) % 16 == 0, "misaligned global access");
  require(target.read < barriers, "no barrier between a shared read and a write");
  require(!target.in_flight && target.written < barriers, "two shared writes race");
  target.in_flight = true;
  fibers[thread].copies.push_back({valid ? load_quad(from) : Quad{}, to, fibers[thread].groups});
}

DEVICE void commit_copies() { emulator::fibers[emulator::thread].groups++; }

template <int PENDING>
DEVICE void await_copies() {
  using namespace emulator;
  Fiber& own = fibers[thread];
  auto copy = own.copies.begin();
  for (; copy != own.copies.end() && copy->group < own.groups - PENDING; ++copy) granule(copy->to) = {copy->value, barriers};
  own.copies.erase(own.copies.begin(), copy);
}

DEVICE Quad load_shared(int from) { return emulator::read_shared(from); }

template <int COUNT>
DEVICE void load_matrices(u32 (&to)[COUNT][4], int row, int step) {
  emulator::meet_with(emulator::MATRICES, emulator::load_warp_matrices<COUNT>, to, &row, &step);
}

template <int M, int N>
DEVICE void multiply_tiles(float (&sums)[M][2 * N][4], const u32 (&a)[M][4], const u32 (&b)[N][4]) {
  emulator::meet_with(emulator::MULTIPLY, emulator::multiply_warp_tiles<M, N>, sums, a, b);
}
