// Bilinear enlargement to the network's grid, with aligned corners.
#pragma once

#include "tensor.h"

struct SmallImage {
  Tensor tensor;
  int height, width;
  float down, across;  // its steps for one of the grid's

  // Adds eight channels of the enlarged image's pixel (y, x) to `sums`.
  DEVICE void add_enlarged(int y, int x, int channel, float (&sums)[8]) const {
    int top = int(y * down), left = int(x * across);
    float lower = y * down - top, right = x * across - left;
    Eight corners[4];
    UNROLL for (int i = 0; i < 4; i++) {
      int row = top + (i / 2 && top + 1 < height), column = left + (i % 2 && left + 1 < width);
      corners[i] = load_eight(tensor.at(row * width + column, channel));
    }
    UNROLL for (int i = 0; i < 4; i++) {
      float share = (i / 2 ? lower : 1 - lower) * (i % 2 ? right : 1 - right), values[8];
      unpack(corners[i], values);
      UNROLL for (int k = 0; k < 8; k++) sums[k] = fmaf(share, values[k], sums[k]);
    }
  }
};

struct Enlarge {
  SmallImage image;
  Tensor out;
  Clearances clearances;
  int height, width;  // of `out`
  int reach;          // nothing reads a pixel that is farther than this from every occupied cell
};

KERNEL(enlarge, Enlarge) {
  Share own(args.out);
  int y = own.index / args.width, x = own.index % args.width;
  if (y >= args.height || args.clearances.at(y, x, args.width) > args.reach) return;
  float sums[8] = {};
  args.image.add_enlarged(y, x, own.channel, sums);
  store_eight(args.out.at(own.index, own.channel), sums);
}

struct SumTaps {
  SmallImage images[2];  // [pixel][tap][channel]; the second may have no data
  Tensor out;
  RowList rows;
  u32* overflow;
  int height, width;  // of `out`
};

// A 3 x 3 convolution of enlarged images, from each tap's product with the small ones.
KERNEL(sum_taps, SumTaps) {
  Share own(args.out);
  if (own.index >= args.rows.size()) return;
  int pixel = args.rows[own.index], top = pixel / args.width - 1, left = pixel % args.width - 1;
  float sums[8] = {};
  ROLLED for (int tap = 0; tap < 9; tap++) {
    int y = top + tap / 3, x = left + tap % 3;
    if (y < 0 || y >= args.height || x < 0 || x >= args.width) continue;
    UNROLL for (int i = 0; i < 2; i++)
      if (args.images[i].tensor.data)
        args.images[i].add_enlarged(y, x, tap * args.out.channels + own.channel, sums);
  }
  store_checked(args.out.at(pixel, own.channel), sums, args.overflow);
}
