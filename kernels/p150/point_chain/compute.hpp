// Softmax, argmax and the filter test. The logits are a tile with a class a row and a point a
// column. A vector is four classes of eight points, so a quarter of the points is eight vectors.
namespace frnet {

constexpr uint32_t kResultTile = 1;

#ifdef TRISC_MATH
constexpr uint32_t kClassGroups = 8;

inline uint32_t class_group(uint32_t quarter, uint32_t group) {
    return group / 4 * 16 + quarter / 2 * 8 + group % 4 * 2 + quarter % 2;
}

// Which of its vector's four classes a lane holds.
sfpi_inline vInt class_in_group() { return sfpi::as<vInt>(sfpi::as<sfpi::vUInt>(vInt(sfpi::vConstTileId)) >> 4); }

// Folds `term(group)` over all 32 classes, and gives the result to every lane of the point.
// The transposition moves all eight registers, so no other vector may be live across a call.
template <class Term, class Fold>
sfpi_inline vFloat over_classes(float start, Term term, Fold fold) {
    vFloat a = start;
#pragma GCC unroll 0
    for (uint32_t group = 0; group < kClassGroups; group++) {
        a = fold(a, term(group));
    }
    vFloat b = a, c = a, d = a;
    sfpi::subvec_transp(a, b, c, d);
    return fold(fold(a, b), fold(c, d));
}

// Leaves the probabilities in place of the logits. Vector `quarter` of the result tile gets, in its
// four rows, the score as three bf16 terms, and the label plus 32 if the filter removes the point.
__attribute__((noinline)) static void classify_quarter(uint32_t quarter, uint32_t classes, uint32_t threshold) {
    const uint32_t result = kResultTile * kVectorsPerTile + quarter;
    const uint32_t score = result + 4, label = result + 8;
    const auto value = [=](uint32_t group) -> vFloat { return dst_reg[class_group(quarter, group)]; };
    const auto maximum = [](vFloat a, vFloat b) { return larger(a, b); };
    const auto minimum = [](vFloat a, vFloat b) { return smaller(a, b); };
    const auto sum = [](vFloat a, vFloat b) { return mad(a, 1.0f, b); };

    dst_reg[score] = over_classes(-3e38f, value, maximum);
    const auto raise = [=](uint32_t group) {
        const vFloat raised = exponential(mad(dst_reg[score], -1.0f, value(group)));
        dst_reg[class_group(quarter, group)] = raised;
        return raised;
    };
    dst_reg[score] = reciprocal(over_classes(0.0f, raise, sum));
    const auto normalise = [=](uint32_t group) {
        const vFloat probability = mad(value(group), dst_reg[score], 0.0f);
        dst_reg[class_group(quarter, group)] = probability;
        return probability;
    };
    dst_reg[score] = over_classes(0.0f, normalise, maximum);

    // Small integers are carried in the low bits of 2^23, where they order as floats do.
    const auto if_best = [=](uint32_t group) {
        vInt candidate = 31;
        v_if(bits_of(value(group)) == bits_of(dst_reg[score])) { candidate = class_in_group() + vInt(4 * group); }
        v_endif;
        return from_bits(candidate | vInt(0x4B000000));
    };
    dst_reg[label] = mad(over_classes(3e38f, if_best, minimum), 1.0f, -8388608.0f);
    const auto if_filtered = [=](uint32_t group) {
        vFloat flag = 0.0f;
        const vInt chosen = vInt(classes >> 4 * group & 15) & sfpi::as<vInt>(sfpi::shft(sfpi::vUInt(1), class_in_group()));
        v_if(chosen != 0 && bits_of(value(group)) - vInt(threshold) >= 0) { flag = 32.0f; }
        v_endif;
        return flag;
    };
    vFloat packed = over_classes(0.0f, if_filtered, maximum);
    packed = mad(packed, 1.0f, dst_reg[label]);

    vFloat rest = dst_reg[score];
    for (int term = 0; term < 3; term++) {
        const vFloat part = rounded(rest);
        v_if(class_in_group() == term) { packed = part; }
        v_endif;
        rest = mad(part, -1.0f, rest);
    }
    dst_reg[result] = packed;
}

inline void classify_tile(const Frame& frame) {
    at_tile(0, [&] {
        for (uint32_t quarter = 0; quarter < 4; quarter++) {
            classify_quarter(quarter, frame.filter_classes, frame.filter_threshold);
        }
    });
}
#endif

// Fills a slot with the two terms of the probabilities, then the results.
inline void classify(Engine& engine, const Frame& frame) {
    MATH((classify_tile(frame)));
    engine.begin_packing(Activation::None, 1, true);
    const uint32_t slot = engine.take_output();
    engine.pack_tiles(0, 1, slot);
    engine.pack_tiles(kSecondHalf, 1, slot + kTileBytes);
    engine.pack_tiles(kResultTile, 1, slot + 2 * kTileBytes);
    engine.end_packing();
    engine.send_output();
}

}  // namespace frnet
