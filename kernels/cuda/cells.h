// Means and maxima over each cell's points. The plan makes those contiguous, so nothing is atomic.
#pragma once

#include "tensor.h"

struct IndexCells {
  const int *cells, *starts;  // the plan's: each occupied cell's pixel, and its first row
  const int *cell_count, *point_count;
  u32* pixels;      // [point]: its pixel
  u32* first_rows;  // [pixel, and one more]: the rows of pixel k are first_rows[k] to first_rows[k + 1]
  u32* overflow;
  int area;
};

// How many of these ascending values are at most `bound`.
DEVICE int count_up_to(const int* values, int count, int bound) {
  int low = 0;
  while (low < count) {
    int middle = (low + count) / 2;
    if (load(values + middle) <= bound) low = middle + 1; else count = middle;
  }
  return low;
}

// A frame's first launch. It spares the host two large tables, and lowers the flag.
KERNEL(index_cells, IndexCells) {
  int index = global_index(), cells = load(args.cell_count);
  if (index == 0) store(args.overflow, 0);
  if (index < load(args.point_count))
    store(args.pixels + index, load(args.cells + count_up_to(args.starts, cells, index) - 1));
  if (index <= args.area)
    store(args.first_rows + index, load(args.starts + count_up_to(args.cells, cells, index - 1)));
}

// One thread walks a cell. So that a crowded cell cannot hold up the frame, each aligned *piece* of
// this many rows that lies within one cell is first reduced by a thread of its own.
constexpr int PIECE = 128;

struct Cells {
  const int *pixels, *first_rows, *point_count;

  DEVICE bool is_whole(int piece) const {
    int last = piece * PIECE + PIECE - 1;
    return last < load(point_count) && load(pixels + piece * PIECE) == load(pixels + last);
  }
};

// Calls take(are_pieces, begin, end) for the runs of rows and of pieces that make up a cell.
template <class Take>
DEVICE void walk_cell(int begin, int end, Take take) {
  int first = (begin + PIECE - 1) / PIECE, last = end / PIECE;
  if (first < last) {
    take(false, begin, first * PIECE);
    take(true, first, last);
    begin = last * PIECE;
  }
  take(false, begin, end);
}

struct CellMean {
  Cells cells;
  RowList occupied;
  const Quad* points;
  Quad* pieces;  // [piece]: its sum
  Quad* means;   // [pixel]
};

// Adds in the plan's order, as the CPU does.
DEVICE void add_positions(const Quad* from, int begin, int end, float (&sum)[3]) {
  ROLLED for (; begin < end; begin++) {
    Quad point = load_quad(from + begin);
    UNROLL for (int k = 0; k < 3; k++) sum[k] += float_of(point.word[k]);
  }
}

KERNEL(piece_sum, CellMean) {
  int piece = global_index();
  if (!args.cells.is_whole(piece)) return;
  float sum[3] = {};
  add_positions(args.points, piece * PIECE, (piece + 1) * PIECE, sum);
  store_quad(args.pieces + piece, {{bits_of(sum[0]), bits_of(sum[1]), bits_of(sum[2]), 0}});
}

KERNEL(cell_mean, CellMean) {
  if (global_index() >= args.occupied.size()) return;
  int pixel = args.occupied[global_index()];
  int begin = load(args.cells.first_rows + pixel), end = load(args.cells.first_rows + pixel + 1);
  float sum[3] = {}, n = end - begin;
  walk_cell(begin, end, [&](bool are_pieces, int from, int to) {
    add_positions(are_pieces ? args.pieces : args.points, from, to, sum);
  });
  store_quad(args.means + pixel, {{bits_of(sum[0] / n), bits_of(sum[1] / n), bits_of(sum[2] / n), 0}});
}

struct CellMax {
  Cells cells;
  RowList rows;  // pixels of `out`
  Tensor points, pieces, out;
  int columns, shift;  // of the grid, and from it to `out`
};

DEVICE void take_maximum(const Tensor& from, int channel, int begin, int end, float (&best)[8]) {
  constexpr int AT_ONCE = 4;  // loads whose latencies overlap
  ROLLED for (; begin < end; begin += AT_ONCE) {
    Eight loaded[AT_ONCE];
    UNROLL for (int i = 0; i < AT_ONCE; i++)
      loaded[i] = load_eight(from.at(begin + i < end ? begin + i : begin, channel));
    UNROLL for (int i = 0; i < AT_ONCE; i++) {
      float values[8];
      unpack(loaded[i], values);
      UNROLL for (int k = 0; k < 8; k++) best[k] = fmaxf(best[k], values[k]);
    }
  }
}

KERNEL(piece_max, CellMax) {
  Share own(args.out);
  if (!args.cells.is_whole(own.index)) return;
  float best[8];
  UNROLL for (int k = 0; k < 8; k++) best[k] = -LARGEST;
  take_maximum(args.points, own.channel, own.index * PIECE, (own.index + 1) * PIECE, best);
  store_eight(args.pieces.at(own.index, own.channel), best);
}

// The maximum over the points of the last occupied cell in each pixel, or zero.
KERNEL(cell_max, CellMax) {
  Share own(args.out);
  if (own.index >= args.rows.size()) return;
  int pixel = args.rows[own.index], side = 1 << args.shift, across = args.columns >> args.shift;
  const int* corner = args.cells.first_rows + (pixel / across * args.columns + pixel % across) * side;
  int begin = 0, end = 0;
  for (int y = side - 1; y >= 0 && begin == end; y--) {
    const int* line = corner + y * args.columns;
    begin = end = load(line + side);
    if (load(line) == end) continue;
    for (int x = side - 1; begin == end; x--) begin = load(line + x);
  }
  float best[8];
  UNROLL for (int k = 0; k < 8; k++) best[k] = begin < end ? -LARGEST : 0.f;
  walk_cell(begin, end, [&](bool are_pieces, int from, int to) {
    take_maximum(are_pieces ? args.pieces : args.points, own.channel, from, to, best);
  });
  store_eight(args.out.at(pixel, own.channel), best);
}

struct Clear {
  Tensor out;
  RowList rows;
};

// Zeros, for a layer that then writes only the occupied pixels.
KERNEL(clear, Clear) {
  Share own(args.out);
  const float zeros[8] = {};
  if (own.index < args.rows.size()) store_eight(args.out.at(args.rows[own.index], own.channel), zeros);
}
