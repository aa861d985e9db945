// The only hardware that the kernels may touch. The emulator gives the same names on a CPU.
// No CUDA header is needed, so NVRTC compiles this without a toolkit.
#pragma once

typedef unsigned int u32;

struct alignas(16) Quad {
  u32 word[4];
};

#define DEVICE __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
// The host reads NAME_shape, so that it need not restate what a kernel's template works out.
// `resident` blocks must fit on a multiprocessor. Left to guess, ptxas spills to fit one more.
#define KERNEL_OF_SHAPE(name, Arguments, threads, shared_bytes, resident)                       \
  extern "C" __device__ const int name##_shape[3] = {threads, shared_bytes, sizeof(Arguments)}; \
  extern "C" __global__ __launch_bounds__(threads, resident) void name(const Arguments args)

DEVICE int thread_index() { return threadIdx.x; }
DEVICE int block_index() { return blockIdx.x; }
DEVICE void barrier() { __syncthreads(); }
DEVICE u32 exchange(u32 value, int lane_xor) { return __shfl_xor_sync(~0u, value, lane_xor); }

DEVICE u32 bits_of(float value) { return __float_as_uint(value); }
DEVICE float float_of(u32 bits) { return __uint_as_float(bits); }
DEVICE float exponential(float x) { return __expf(x); }
DEVICE float logarithm(float x) { return __logf(x); }
DEVICE float quotient(float a, float b) { return __fdividef(a, b); }

DEVICE u32 pack_halves(float low, float high) {
  u32 pair;
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
#else
  asm("{.reg .f16 a, b; cvt.rn.f16.f32 a, %1; cvt.rn.f16.f32 b, %2; mov.b32 %0, {a, b};}"
      : "=r"(pair) : "f"(low), "f"(high));
#endif
  return pair;
}

DEVICE void unpack_halves(u32 pair, float& low, float& high) {
  asm("{.reg .f16 a, b; mov.b32 {a, b}, %2; cvt.f32.f16 %0, a; cvt.f32.f16 %1, b;}"
      : "=f"(low), "=f"(high) : "r"(pair));
}

// Global memory. A launch may read a word or write it once, never both.
DEVICE int load(const int* from) { return __ldg(from); }
DEVICE Quad load_quad(const void* from) {
  uint4 value = __ldg(static_cast<const uint4*>(from));
  return {{value.x, value.y, value.z, value.w}};
}
DEVICE void store(u32* to, u32 value) { *to = value; }
DEVICE void store_quad(void* to, Quad value) {
  *static_cast<uint4*>(to) = make_uint4(value.word[0], value.word[1], value.word[2], value.word[3]);
}
// The exception: any number of threads may raise a flag, since all write the same.
DEVICE void raise_flag(u32* flag) { *flag = 1; }

// Shared memory is addressed by byte offsets.
DEVICE u32 shared_address(int offset) {
  extern __shared__ Quad shared_memory[];
  return u32(__cvta_generic_to_shared(shared_memory)) + offset;
}

// Starts to copy 16 bytes to shared memory, or zeros if not `valid`. Turing copies at once.
// `from` must be aligned either way.
DEVICE void copy_async(int to, const void* from, bool valid) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;"
               :: "r"(shared_address(to)), "l"(from), "r"(valid ? 16 : 0));
#else
  Quad value = valid ? load_quad(from) : Quad{};
  asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" :: "r"(shared_address(to)),
               "r"(value.word[0]), "r"(value.word[1]), "r"(value.word[2]), "r"(value.word[3]));
#endif
}

DEVICE void commit_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;");
#endif
}

// Waits until at most PENDING of this thread's committed groups are unfinished.
template <int PENDING>
DEVICE void await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" :: "n"(PENDING) : "memory");
#endif
}

DEVICE Quad load_shared(int from) {
  Quad value;
  asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(value.word[0]), "=r"(value.word[1]), "=r"(value.word[2]), "=r"(value.word[3])
               : "r"(shared_address(from)));
  return value;
}

// Loads COUNT sets of four 8 x 8 matrices, `step` bytes apart. Lane l names row l % 8 of matrix l / 8.
template <int COUNT>
DEVICE void load_matrices(u32 (&to)[COUNT][4], int row, int step) {
  UNROLL for (int i = 0; i < COUNT; i++)
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[i][0]), "=r"(to[i][1]), "=r"(to[i][2]), "=r"(to[i][3])
                 : "r"(shared_address(row + i * step)));
}

// sums (16 x 8, fp32) += a (16 x 16, fp16) * b (16 x 8, fp16), across a warp.
DEVICE void multiply_tile(float (&sums)[4], const u32 (&a)[4], u32 b0, u32 b1) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#else
  UNROLL for (int k = 0; k < 2; k++)
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
        " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[2 * k]), "r"(a[2 * k + 1]), "r"(k ? b1 : b0));
#endif
}

// Multiplies each of M tiles of `a` by each of 2 * N tiles of `b`, which come in pairs.
template <int M, int N>
DEVICE void multiply_tiles(float (&sums)[M][2 * N][4], const u32 (&a)[M][4], const u32 (&b)[N][4]) {
  UNROLL for (int m = 0; m < M; m++)
    UNROLL for (int n = 0; n < 2 * N; n++)
      multiply_tile(sums[m][n], a[m], b[n / 2][n % 2 * 2], b[n / 2][n % 2 * 2 + 1]);
}
