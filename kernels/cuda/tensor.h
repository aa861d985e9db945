// Tensors, and the lists of their rows. A thread moves eight neighbouring channels at a time.
#pragma once

constexpr float LARGEST_FLOAT = 3.4028234e38f;

#ifdef PRECISE
typedef float Element;
constexpr float LARGEST = LARGEST_FLOAT;
#else
typedef unsigned short Element;  // fp16, which is only ever moved, or converted in pairs
constexpr float LARGEST = 65504.f;
#endif

// Some columns of a table with a row for each point or pixel. Layers that write beside each other
// need no concatenation. Channels come in multiples of 32.
struct Tensor {
  Element* data;
  int pitch, channels;
  DEVICE Element* at(int row, int channel) const { return data + (long long)row * pitch + channel; }
};

// The rows that a launch covers.
struct RowList {
  const int* count;  // how many there are in this frame
  const int* ids;    // without it, they are the first ones
  DEVICE int size() const { return load(count); }
  DEVICE int operator[](int index) const { return ids ? load(ids + index) : index; }
};

// For each block of 8 x 16 pixels of the grid, the distance from it to the nearest occupied cell.
struct Clearances {
  static constexpr int HEIGHT = 8, WIDTH = 16;
  const int* table;
  DEVICE int at(int y, int x, int columns) const {
    return load(table + y / HEIGHT * ((columns + WIDTH - 1) / WIDTH) + x / WIDTH);
  }
};

struct Eight {
  Quad quad[sizeof(Element) / 2];
};

DEVICE Eight load_eight(const Element* from) {
  Eight loaded;
  UNROLL for (u32 i = 0; i < sizeof(Element) / 2; i++) loaded.quad[i] = load_quad(from + 4 * i);
  return loaded;
}

DEVICE void unpack(const Eight& from, float (&to)[8]) {
#ifdef PRECISE
  UNROLL for (int k = 0; k < 8; k++) to[k] = float_of(from.quad[k / 4].word[k % 4]);
#else
  UNROLL for (int k = 0; k < 4; k++) unpack_halves(from.quad[0].word[k], to[2 * k], to[2 * k + 1]);
#endif
}

DEVICE void store_eight(Element* to, const float (&v)[8]) {
#ifdef PRECISE
  UNROLL for (int k = 0; k < 8; k += 4)
    store_quad(to + k, {{bits_of(v[k]), bits_of(v[k + 1]), bits_of(v[k + 2]), bits_of(v[k + 3])}});
#else
  store_quad(to, {{pack_halves(v[0], v[1]), pack_halves(v[2], v[3]), pack_halves(v[4], v[5]),
                   pack_halves(v[6], v[7])}});
#endif
}

// As store_eight, for values that may be too large for the element, or NaN. The host refuses a frame
// whose flag is raised, since a later maximum or activation could hide them.
DEVICE void store_checked(Element* to, const float (&v)[8], u32* overflow) {
  bool fits = true;
  UNROLL for (int k = 0; k < 8; k++) fits &= fabsf(v[k]) <= LARGEST;
  if (!fits) raise_flag(overflow);
  store_eight(to, v);
}

DEVICE void load_floats(const float* from, float (&to)[8]) {
  Quad low = load_quad(from), high = load_quad(from + 4);
  UNROLL for (int k = 0; k < 4; k++) to[k] = float_of(low.word[k]), to[k + 4] = float_of(high.word[k]);
}

// Unlike fmaxf, it keeps a NaN.
DEVICE float relu(float x) { return x < 0.f ? 0.f : x; }

// Every kernel but the products has blocks of this many threads.
constexpr int BLOCK = 256;
#define KERNEL(name, Arguments) KERNEL_OF_SHAPE(name, Arguments, BLOCK, 0, 3)
DEVICE int global_index() { return block_index() * BLOCK + thread_index(); }

// This thread's eight channels, of the index-th row of a launch.
struct Share {
  int index, channel;
  DEVICE explicit Share(const Tensor& out) {
    u32 parts = out.channels / 8;
    index = global_index() / parts, channel = global_index() % parts * 8;
  }
};
