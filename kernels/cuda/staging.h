// Brings a product's inputs and weights into shared memory, some steps ahead of their use.
#pragma once

#include "tensor.h"

enum Activation { NONE, RELU, HARD_SWISH, GATE };

// A tensor to add. Without data it is left out.
struct Addend {
  Tensor tensor;
  int is_sampled, shift;  // if so, a point reads its pixel of this image
};

// out = activation(W window(in) + bias + residual) + skip, where GATE is a sigmoid times `factor`.
struct Product {
  Tensor in, out, factor;
  Addend residual, skip;
  RowList rows;            // of `out`; a patch takes every pixel
  const Element* weights;  // in the order of crates/cuda_backend/src/weights.rs
  const float* bias;
  const int* pixels;  // of each point
  u32* overflow;
  // With clearances, a patch skips the first `painted` channels where they hold only zeros. Farther
  // than `reach` from every cell and from the border, it writes `background`.
  Clearances clearances;
  const float* background;
  int reach, painted;
  int height, width;  // of `in`
  int columns;        // of `out`, or of the grid if its rows are points
  int size, stride, activation;
};

// A step of the pipeline takes 64 bytes of each row, in four parts.
constexpr int PART = 16 / sizeof(Element), DEPTH = 4 * PART;
constexpr int PITCH = 64 + 16;  // bytes of a staged row; the padding avoids bank conflicts

// A block has WARPS_M x WARPS_N warps, and a warp 16 * M rows and 32 * N outputs. A lane holds
// eight neighbouring outputs of every 32, for one row of every eight.
template <int WARPS_M, int WARPS_N, int M_, int N_, int STAGES_>
struct Tile {
  static constexpr int M = M_, N = N_, STAGES = STAGES_;
  static constexpr int THREADS = 32 * WARPS_M * WARPS_N, ROWS = 16 * M * WARPS_M;
  static constexpr int OUTPUTS = 32 * N * WARPS_N, WEIGHT_BYTES = 64 * OUTPUTS;
  typedef float Sums[M][4 * N][4];

  DEVICE static int warp_row() { return thread_index() / 32 / WARPS_N * 16 * M; }
  DEVICE static int warp_output() { return thread_index() / 32 % WARPS_N * 32 * N; }
  // The i-th of the rows that this thread stages a part of.
  DEVICE static int staged(int i) { return thread_index() / 4 + i * THREADS / 4; }
  // The lane's sum for its row r, and the k-th of its outputs in the n-th 32.
  DEVICE static float& sum(Sums& sums, int r, int n, int k) { return sums[r / 2][4 * n + k / 2][r % 2 * 2 + k % 2]; }
};

// The main loop runs in rounds of PERIOD unrolled steps, so that most addresses are constants.
// It has no branch: past the last step, it stages zeros.
struct Step {
  u32 round, index;
};

// Stages any list of rows, one tap at a time: linear layers, strided and sparse convolutions.
template <class T>
struct Gathered {
  static constexpr bool IS_PATCH = false;
  static constexpr int PERIOD = 1, GROUP_BYTES = 16 * PITCH, BYTES = T::STAGES * T::ROWS * PITCH;
  static constexpr int SHARE = 4 * T::ROWS / T::THREADS, first_channel = 0;
  const Product& p;
  int first, count, channel = 0, tap = 0;
  int offsets[SHARE];  // of this thread's part of each of its rows
  int inside[SHARE];   // a bit for each tap inside the image

  DEVICE Gathered(const Product& p, int tile) : p(p), first(tile * T::ROWS), count(p.rows.size()) {
    UNROLL for (int i = 0; i < SHARE; i++) {
      int centre = row(T::staged(i));
      inside[i] = centre >= 0;
      if (centre >= 0 && p.size * p.stride > 1) {
        int y = u32(centre) / p.columns * p.stride, x = u32(centre) % p.columns * p.stride;
        int across = (x > 0) | 2 | (x + 1 < p.width) << 2;
        if (p.size > 1) inside[i] = (y > 0) * across | across << 3 | (y + 1 < p.height) * across << 6;
        centre = y * p.width + x;
      }
      offsets[i] = centre * p.in.pitch + thread_index() % 4 * PART;
    }
  }
  DEVICE bool is_idle() const { return first >= count; }
  DEVICE int row(int local) const { return first + local < count ? p.rows[first + local] : -1; }
  DEVICE static int address(Step step, int local) {
    return ((step.round + step.index) % T::STAGES * T::ROWS + local) * PITCH;
  }

  DEVICE void fetch(Step step, bool live) {
    int neighbour = p.size == 1 ? 0 : (tap / 3 - 1) * p.width + tap % 3 - 1;
    const Element* from = p.in.at(neighbour, channel);
    UNROLL for (int i = 0; i < SHARE; i++)
      copy_async(address(step, T::staged(i)) + thread_index() % 4 * 16, from + offsets[i], inside[i] & live << tap);
    bool is_last = tap + 1 == p.size * p.size;
    tap = is_last ? 0 : tap + 1, channel += is_last ? DEPTH : 0;
  }
};

// Stages a patch 16 pixels wide with its border, once for all nine taps: dense 3 x 3, stride 1.
template <class T>
struct Patch {
  static constexpr bool IS_PATCH = true;
  static constexpr int HEIGHT = T::ROWS / 16, PIXELS = (HEIGHT + 2) * 18;
  static constexpr int SHARE = (4 * PIXELS + T::THREADS - 1) / T::THREADS, ROOM = SHARE * T::THREADS / 4;
  static constexpr int PERIOD = 9, GROUP_BYTES = 18 * PITCH, BYTES = 2 * ROOM * PITCH;
  static_assert(Clearances::HEIGHT % HEIGHT == 0 && Clearances::WIDTH == 16, "a patch lies in one block");
  const Product& p;
  int top, left, clearance, first_channel;
  int offsets[SHARE];  // of this thread's parts; negative outside the image

  DEVICE Patch(const Product& p, int tile) : p(p) {
    int across = (p.width + 15) / 16;
    top = tile / across * HEIGHT, left = tile % across * 16;
    clearance = p.clearances.table ? p.clearances.at(top, left, p.width) : 0;
    first_channel = clearance > 1 ? p.painted : 0;
    UNROLL for (int i = 0; i < SHARE; i++) {
      int y = top + T::staged(i) / 18 - 1, x = left + T::staged(i) % 18 - 1;
      bool inside = T::staged(i) < PIXELS && y >= 0 && y < p.height && x >= 0 && x < p.width;
      offsets[i] = inside ? (y * p.width + x) * p.in.pitch + first_channel + thread_index() % 4 * PART : -PART;
    }
  }
  DEVICE bool is_idle() const { return false; }
  // It is decided for the whole block of the grid, so that the tile's height changes no bit.
  DEVICE bool is_background() const {
    int y = top / Clearances::HEIGHT * Clearances::HEIGHT;
    return p.background && clearance > p.reach && y >= p.reach && left >= p.reach &&
           y + Clearances::HEIGHT + p.reach <= p.height && left + Clearances::WIDTH + p.reach <= p.width;
  }
  DEVICE int row(int local) const {
    int y = top + local / 16, x = left + local % 16;
    return y < p.height && x < p.width ? y * p.width + x : -1;
  }
  DEVICE static int address(Step step, int local) {
    int buffer = (step.round + step.index / 9) % 2, tap = step.index % 9;
    return (buffer * ROOM + local / 16 * 18 + local % 16) * PITCH + (tap / 3 * 18 + tap % 3) * PITCH;
  }

  DEVICE void fetch(Step step, bool live) {
    if (step.index % 9) return;
    const Element* from = p.in.at(0, (step.round + step.index / 9) * DEPTH);
    UNROLL for (int i = 0; i < SHARE; i++)
      copy_async(address(step, 0) + T::staged(i) * PITCH + thread_index() % 4 * 16, from + offsets[i],
                 live && offsets[i] >= 0);
  }
};

// The rows and the weights of each step in turn. Steps run over the inputs, and within them over the taps.
template <class T, class Rows>
struct Pipeline {
  static constexpr int BYTES = Rows::BYTES + T::STAGES * T::WEIGHT_BYTES;
  static_assert(BYTES <= 64 * 1024, "Turing has no more shared memory");
  Rows& rows;
  u32 steps;
  int step_weights;
  const Element* weights;

  DEVICE Pipeline(const Product& p, Rows& rows, int first_output) : rows(rows), step_weights(p.out.channels * DEPTH) {
    int taps = p.size * p.size;
    steps = (p.in.channels - rows.first_channel) / DEPTH * taps;
    weights = p.weights + rows.first_channel * taps * p.out.channels + first_output * DEPTH + PART * thread_index();
    UNROLL for (u32 index = 0; index < T::STAGES - 1; index++) fetch({0, index});
  }
  DEVICE u32 rounds() const { return steps / Rows::PERIOD; }
  DEVICE static int weights_at(Step step) {
    return Rows::BYTES + (step.round * (Rows::PERIOD % T::STAGES) + step.index) % T::STAGES * T::WEIGHT_BYTES;
  }

  DEVICE void fetch(Step step) {
    bool live = step.round * Rows::PERIOD + step.index < steps;
    rows.fetch(step, live);
    UNROLL for (int at = 0; at < T::WEIGHT_BYTES; at += 16 * T::THREADS)
      copy_async(weights_at(step) + 16 * thread_index() + at, weights + at / 16 * PART, live);
    weights += step_weights;
    commit_copies();
  }

  // Waits until the oldest stage has arrived, and the one before it may be overwritten.
  DEVICE void advance() {
    await_copies<T::STAGES - 2>();
    barrier();
  }
};
