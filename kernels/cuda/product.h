// Convolutions and linear layers, with all that follows them fused. An output's sum has the same
// order in every tile, so the host's choice of tile changes no bit.
#pragma once

#include "staging.h"

#ifdef PRECISE

// In plain fp32. Its range is what `precise` is for, and three fp16 products would lack that.
template <class T, class Rows>
DEVICE void multiply(Pipeline<T, Rows>& pipeline, typename T::Sums& sums) {
  static_assert(T::N == 1, "more sums would not fit in the registers");
  int lane = thread_index() % 32;
  ROLLED for (u32 round = 0; round < pipeline.rounds(); round++) {
    UNROLL for (u32 index = 0; index < Rows::PERIOD; index++) {
      pipeline.advance();
      pipeline.fetch({round, index + T::STAGES - 1});
      int a_at = Rows::address({round, index}, T::warp_row() + lane / 4);
      int b_at = pipeline.weights_at({round, index}) + 64 * T::warp_output() + lane % 4 * 32;
      ROLLED for (int part = 0; part < 4; part++) {
        Quad a[2 * T::M];
        UNROLL for (int r = 0; r < 2 * T::M; r++)
          a[r] = load_shared(a_at + r / 2 * Rows::GROUP_BYTES + r % 2 * 8 * PITCH + 16 * part);
        UNROLL for (int i = 0; i < PART; i++) {
          int at = b_at + (PART * part + i) * 128;
          float b[8];
          unpack({{load_shared(at), load_shared(at + 16)}}, b);
          UNROLL for (int r = 0; r < 2 * T::M; r++)
            UNROLL for (int k = 0; k < 8; k++)
              T::sum(sums, r, 0, k) = fmaf(float_of(a[r].word[i]), b[k], T::sum(sums, r, 0, k));
        }
      }
    }
  }
}

#else

// On the tensor cores. A step has two halves of 16 channels, and one's fragments load while the
// other's multiply.
template <class T, class Rows>
DEVICE void multiply(Pipeline<T, Rows>& pipeline, typename T::Sums& sums) {
  int lane = thread_index() % 32;
  u32 a[2][T::M][4], b[2][2 * T::N][4];
  auto read = [&](Step step, int half) {
    load_matrices(a[half], Rows::address(step, T::warp_row() + lane % 16) + lane / 16 * 16 + 32 * half, Rows::GROUP_BYTES);
    load_matrices(b[half], pipeline.weights_at(step) + 64 * T::warp_output() + 16 * lane + 512 * half, 1024);
  };
  pipeline.advance();
  read({0, 0}, 0);
  ROLLED for (u32 round = 0; round < pipeline.rounds(); round++) {
    UNROLL for (u32 index = 0; index < Rows::PERIOD; index++) {
      read({round, index}, 1);
      pipeline.fetch({round, index + T::STAGES - 1});
      multiply_tiles(sums, a[0], b[0]);
      pipeline.advance();
      read({round, index + 1}, 0);
      multiply_tiles(sums, a[1], b[1]);
    }
  }
}

#endif

// Applies what follows the product, and stores eight outputs at a time.
template <class T, class Rows>
DEVICE void finish(const Product& p, const Rows& rows, typename T::Sums& sums, int first_output) {
  constexpr int R = 2 * T::M;
  int lane = thread_index() % 32, row[R];
  UNROLL for (int r = 0; r < R; r++) row[r] = rows.row(T::warp_row() + 8 * r + lane / 4);
  UNROLL for (int n = 0; n < T::N; n++) {
    int output = first_output + T::warp_output() + 32 * n + lane % 4 * 8;
    float v[R][8], bias[8];
    auto each = [&](auto change) {
      UNROLL for (int r = 0; r < R; r++)
        UNROLL for (int k = 0; k < 8; k++) v[r][k] = change(v[r][k]);
    };
    auto combine = [&](const Addend& other, auto change) {
      Eight loaded[R];  // all loads first, so that their latencies overlap
      UNROLL for (int r = 0; r < R; r++) {
        int from = row[r];
        if (!Rows::IS_PATCH && other.is_sampled && from >= 0) {
          u32 pixel = load(p.pixels + from), y = pixel / p.columns, x = pixel - y * p.columns;
          from = (y >> other.shift) * (p.columns >> other.shift) + (x >> other.shift);
        }
        loaded[r] = from < 0 ? Eight{} : load_eight(other.tensor.at(from, output));
      }
      UNROLL for (int r = 0; r < R; r++) {
        float values[8];
        unpack(loaded[r], values);
        UNROLL for (int k = 0; k < 8; k++) v[r][k] = change(v[r][k], values[k]);
      }
    };
    auto add = [](float a, float b) { return a + b; };
    load_floats(p.bias + output, bias);
    UNROLL for (int r = 0; r < R; r++)
      UNROLL for (int k = 0; k < 8; k++) v[r][k] = T::sum(sums, r, n, k) + bias[k];
    if (p.residual.tensor.data) combine(p.residual, add);
    if (p.activation == RELU) each([](float x) { return relu(x); });
    if (p.activation == HARD_SWISH) each([](float x) { return x * fminf(fmaxf(fmaf(x, 1.f / 6, .5f), 0.f), 1.f); });
    if (Rows::IS_PATCH && p.activation == GATE)
      combine({p.factor, false, 0}, [](float x, float m) { return quotient(m, 1.f + exponential(-x)); });
    if (p.skip.tensor.data) combine(p.skip, add);
    UNROLL for (int r = 0; r < R; r++)
      if (row[r] >= 0) store_checked(p.out.at(row[r], output), v[r], p.overflow);
  }
}

template <class T>
DEVICE void fill_background(const Product& p, const Patch<T>& rows, int first_output) {
  constexpr int PARTS = T::OUTPUTS / 8;
  int output = first_output + thread_index() % PARTS * 8;
  float values[8];
  load_floats(p.background + output, values);
  ROLLED for (int local = thread_index() / PARTS; local < T::ROWS; local += T::THREADS / PARTS)
    store_checked(p.out.at(rows.row(local), output), values, p.overflow);
}

template <class T, class Rows>
DEVICE void product(const Product& p) {
  int across = p.out.channels / T::OUTPUTS, first_output = block_index() % across * T::OUTPUTS;
  Rows rows(p, block_index() / across);
  if (rows.is_idle()) return;
  if constexpr (Rows::IS_PATCH)
    if (rows.is_background()) return fill_background(p, rows, first_output);
  typename T::Sums sums = {};
  Pipeline<T, Rows> pipeline(p, rows, first_output);
  multiply(pipeline, sums);
  await_copies<0>();
  finish<T>(p, rows, sums, first_output);
}

// The name gives the tile's rows and outputs, which the host chooses by.
#define PRODUCT(name, Rows, rows, outputs, ...)                                                     \
  using name##rows##x##outputs##_tile = Tile<__VA_ARGS__>;                                          \
  PRODUCT_OF(name##_##rows##x##outputs, name##rows##x##outputs##_tile, Rows, rows, outputs)
#define PRODUCT_OF(name, T, Rows, rows, outputs)                                                    \
  static_assert(T::ROWS == rows && T::OUTPUTS == outputs, "the name must give the tile's size");    \
  KERNEL_OF_SHAPE(name, Product, T::THREADS, (Pipeline<T, Rows<T>>::BYTES), 256 / T::THREADS) {     \
    product<T, Rows<T>>(args);                                                                      \
  }

// fp32 and Turing's copies need more registers, so they spread a wide tile over more warps.
#if defined(PRECISE) || (defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800)
PRODUCT(patch, Patch, 128, 128, 2, 4, 4, 1, 3)
PRODUCT(gather, Gathered, 128, 128, 2, 4, 4, 1, 3)
PRODUCT(gather, Gathered, 64, 128, 1, 4, 4, 1, 4)
#else
PRODUCT(patch, Patch, 128, 128, 2, 2, 4, 2, 3)
PRODUCT(gather, Gathered, 128, 128, 2, 2, 4, 2, 3)
PRODUCT(gather, Gathered, 64, 128, 2, 2, 2, 2, 4)
#endif
PRODUCT(patch, Patch, 128, 64, 2, 2, 4, 1, 3)
PRODUCT(patch, Patch, 64, 64, 2, 2, 2, 1, 9)
PRODUCT(patch, Patch, 128, 32, 4, 1, 2, 1, 3)
PRODUCT(gather, Gathered, 64, 64, 2, 2, 2, 1, 4)
PRODUCT(gather, Gathered, 128, 32, 4, 1, 2, 1, 3)
