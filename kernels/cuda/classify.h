// The last layer and the softmax in fp32, and from them each point's label, filter flag and entropy,
// and the probability of its label's group of classes.
#pragma once

#include "tensor.h"

// What the host asks of one frame.
struct Wishes {
  int probabilities[2];  // the address for [wanted point][class], or zero
  int threshold;         // the bits of the filter's
  int filtered[8];       // a bit for each class of the filter
  int has_groups;
  int groups[64];        // a byte for each class
};

struct Classify {
  Tensor points;
  RowList rows;
  const float* weights;  // [input][class], padded to a multiple of 32 classes
  const float* bias;     // so low for the padding that the softmax gives it nothing
  const Wishes* wishes;
  u32* labels;  // [wanted point]: the score's bits, then the class, the filter's flag and the entropy
                // and behind all those, if there are groups, [wanted point]: the bits of the group's probability
  u32* overflow;
  int classes;
};

constexpr int KEEP_BIT = 8, ENTROPY_BIT = 9;
constexpr float ENTROPY_SCALE = (1 << (32 - ENTROPY_BIT)) - 1;

DEVICE void take_logits(const Classify& args, int row, int first_class, float (&logits)[8]) {
  int pitch = (args.classes + 31) / 32 * 32;
  load_floats(args.bias + first_class, logits);
  ROLLED for (int channel = 0; channel < args.points.channels; channel += 8) {
    float values[8], weights[8];
    unpack(load_eight(args.points.at(row, channel)), values);
    UNROLL for (int i = 0; i < 8; i++) {
      load_floats(args.weights + (channel + i) * pitch + first_class, weights);
      UNROLL for (int k = 0; k < 8; k++) logits[k] = fmaf(values[i], weights[k], logits[k]);
    }
  }
}

DEVICE float exchange_float(float value, int lane_xor) { return float_of(exchange(bits_of(value), lane_xor)); }

// Four lanes share a point, and take eight of every 32 classes each.
KERNEL(classify, Classify) {
  int count = args.rows.size(), index = global_index() / 4, own = global_index() % 4 * 8;
  if (block_index() * (BLOCK / 4) >= count) return;
  // Spare lanes repeat the last point, since a whole warp must take part in an exchange.
  int row = args.rows[index < count ? index : count - 1];
  float logits[8];
  // Up to 32 classes stay in registers. More are computed again for each pass.
  auto each_logit = [&](bool is_first_pass, auto visit) {
    ROLLED for (int chunk = 0; chunk < args.classes; chunk += 32) {
      if (is_first_pass || args.classes > 32) take_logits(args, row, chunk + own, logits);
      u32 filtered = is_first_pass ? u32(load(args.wishes->filtered + chunk / 32)) >> own : 0;
      UNROLL for (int k = 0; k < 8; k++) visit(chunk + own + k, logits[k], filtered >> k & 1);
    }
  };

  float top = -LARGEST_FLOAT, top_filtered = -LARGEST_FLOAT;
  u32 best = 0;
  bool is_finite = true;
  each_logit(true, [&](int id, float logit, bool is_filtered) {
    is_finite &= fabsf(logit) <= LARGEST_FLOAT;
    if (logit > top) top = logit, best = id;
    if (is_filtered) top_filtered = fmaxf(top_filtered, logit);
  });
  if (!is_finite) raise_flag(args.overflow);
  UNROLL for (int step = 1; step < 4; step *= 2) {
    float other = exchange_float(top, step);
    u32 its = exchange(best, step);
    if (other > top || (other == top && its < best)) top = other, best = its;
    top_filtered = fmaxf(top_filtered, exchange_float(top_filtered, step));
  }

  float total = 0, weighted = 0;
  each_logit(false, [&](int id, float logit, bool) {
    if (id >= args.classes) return;
    float share = exponential(logit - top);
    total += share, weighted = fmaf(share, top - logit, weighted);
  });
  UNROLL for (int step = 1; step < 4; step *= 2)
    total += exchange_float(total, step), weighted += exchange_float(weighted, step);
  if (load(&args.wishes->has_groups)) {
    auto group_of = [&](u32 id) { return u32(load(args.wishes->groups + id / 4)) >> id % 4 * 8 & 255; };
    u32 group = group_of(best);
    float sum = 0;
    each_logit(false, [&](int id, float logit, bool) {
      if (id < args.classes && group_of(id) == group) sum += exponential(logit - top);
    });
    UNROLL for (int step = 1; step < 4; step *= 2) sum += exchange_float(sum, step);
    if (index < count && own == 0) store(args.labels + 2 * count + index, bits_of(fminf(sum * (1 / total), 1.f)));
  }
  if (index >= count) return;

  float score = 1 / total, threshold = float_of(load(&args.wishes->threshold));
  bool is_removed = top_filtered > -LARGEST_FLOAT && exponential(top_filtered - top) * score >= threshold;
  float entropy = fmaf(weighted, score, logarithm(total)) / logarithm(args.classes < 2 ? 2 : args.classes);
  u32 steps = u32(fminf(fmaxf(entropy, 0.f), 1.f) * ENTROPY_SCALE);
  if (own == 0) store(args.labels + 2 * index, bits_of(score));
  if (own == 8) store(args.labels + 2 * index + 1, best | u32(!is_removed) << KEEP_BIT | steps << ENTROPY_BIT);

  unsigned long long high = u32(load(args.wishes->probabilities + 1));
  u32* probabilities = reinterpret_cast<u32*>(high << 32 | u32(load(args.wishes->probabilities)));
  if (!probabilities) return;
  each_logit(false, [&](int id, float logit, bool) {
    if (id < args.classes)
      store(probabilities + (long long)index * args.classes + id, bits_of(exponential(logit - top) * score));
  });
}
