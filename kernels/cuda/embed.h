// Each point's eight features, and the first layer on them.
// It stays in fp32, because fp16 resolves only 12 cm at a range of 200 m.
#pragma once

#include "tensor.h"

struct Embed {
  Tensor out;
  const Quad *points, *means;
  const float* weights;  // [8 features][outputs], with the input norm folded in
  const float* bias;
  const int *point_count, *pixels;
  u32* overflow;
};

// It loads all its weights at once, which takes more registers than the other kernels may have.
KERNEL_OF_SHAPE(embed, Embed, BLOCK, 0, 2) {
  Share own(args.out);
  if (own.index >= load(args.point_count)) return;
  Quad point = load_quad(args.points + own.index);
  Quad mean = load_quad(args.means + load(args.pixels + own.index));
  float f[8], sums[8], weights[8];
  UNROLL for (int k = 0; k < 4; k++) f[k] = float_of(point.word[k]);
  f[4] = sqrtf(f[0] * f[0] + f[1] * f[1] + f[2] * f[2]);
  UNROLL for (int k = 0; k < 3; k++) f[5 + k] = f[k] - float_of(mean.word[k]);
  load_floats(args.bias + own.channel, sums);
  UNROLL for (int i = 0; i < 8; i++) {
    load_floats(args.weights + i * args.out.channels + own.channel, weights);
    UNROLL for (int k = 0; k < 8; k++) sums[k] = fmaf(f[i], weights[k], sums[k]);
  }
  UNROLL for (int k = 0; k < 8; k++) sums[k] = relu(sums[k]);
  store_checked(args.out.at(own.index, own.channel), sums, args.overflow);
}
