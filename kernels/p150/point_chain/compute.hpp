// Softmax, argmax, entropy and the filter test. The logits are a tile with a class a row and a point
// a column. A vector is four classes of eight points, so a quarter of the points is eight vectors.
#ifdef TRISC_PACK
namespace frnet {

// Tiles after the logits'.
constexpr uint32_t kResultTile = 1, kSpareTile = 2;
constexpr uint32_t kClassGroups = 8;

// A cleared row stays undefined if its first write meets the clearing of the other half. So these
// get theirs while the math thread waits.
inline void define_scratch_tiles(uint32_t first_tile) {
    each_vector(first_tile + kResultTile, 2, [](int at) __attribute__((always_inline)) { dst_reg[at] = 0.0f; });
}

inline uint32_t class_group(uint32_t quarter, uint32_t group) {
    return group / 4 * 16 + quarter / 2 * 8 + group % 4 * 2 + quarter % 2;
}

// Which of its vector's four classes a lane holds.
sfpi_inline vInt class_in_group() { return shifted_down(sfpi::vConstTileId, 4); }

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
// four rows, the fields of each point's result, which tt_backend/src/answer.rs describes.
__attribute__((noinline)) static void classify_quarter(uint32_t quarter, uint32_t classes, uint32_t threshold) {
    const uint32_t result = kResultTile * kVectorsPerTile + quarter;
    const uint32_t score = result + 4, label = result + 8, entropy = result + 12;
    const auto spare = [=](uint32_t group) { return kSpareTile * kVectorsPerTile + class_group(quarter, group); };
    const auto value = [=](uint32_t group) -> vFloat { return dst_reg[class_group(quarter, group)]; };
    const auto maximum = [](vFloat a, vFloat b) { return larger(a, b); };
    const auto minimum = [](vFloat a, vFloat b) { return smaller(a, b); };
    const auto sum = [](vFloat a, vFloat b) { return mad(a, 1.0f, b); };

    dst_reg[score] = over_classes(-3e38f, value, maximum);
    const auto raise = [=](uint32_t group) {
        const vFloat power = larger(mad(dst_reg[score], -1.0f, value(group)), -80.0f), raised = exponential(power);
        dst_reg[spare(group)] = mad(raised, power, 0.0f);
        dst_reg[class_group(quarter, group)] = raised;
        return raised;
    };
    dst_reg[entropy] = over_classes(0.0f, raise, sum);
    dst_reg[score] = reciprocal<vFloat>(dst_reg[entropy]);
    // The entropy is the logarithm of the sum, less the powers' mean under the probabilities.
    dst_reg[entropy] = logarithm(dst_reg[entropy]);
    const vFloat weighted = over_classes(0.0f, [=](uint32_t group) -> vFloat { return dst_reg[spare(group)]; }, sum);
    dst_reg[entropy] = larger(mad(-weighted, dst_reg[score], dst_reg[entropy]), 0.0f);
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
    dst_reg[label] = over_classes(3e38f, if_best, minimum);
    const auto if_filtered = [=](uint32_t group) {
        vFloat flag = 0.0f;
        const vInt chosen = vInt(classes >> 4 * group & 15) & sfpi::as<vInt>(sfpi::shft(sfpi::vUInt(1), class_in_group()));
        v_if(chosen != 0 && bits_of(value(group)) - vInt(threshold) >= 0) { flag = 32.0f; }
        v_endif;
        return flag;
    };
    const vFloat flag = over_classes(0.0f, if_filtered, maximum);

    // Adding 32 leaves the entropy in the low 20 bits.
    vInt word = bits_of(mad(dst_reg[entropy], 1.0f, 32.0f)) & vInt(0xFFFFF);
    word = word | (bits_of(mad(flag, 1.0f, dst_reg[label])) << 20);
    const vInt best = bits_of(dst_reg[score]), field = class_in_group();
    v_if(field < 2) { word = best; }
    v_endif;
    v_if(shifted_down(best, 26) != 15) { word = 0; }
    v_endif;
    v_if((field & vInt(1)) != 0) { word = shifted_down(word, 13); }
    v_endif;
    dst_reg[result] = from_bits(((word & vInt(0x1FFF)) | vInt(0x2000)) << 16);
}

// Fills a slot with the two terms of the probabilities, then the results.
inline void Finisher::classify(uint32_t first_tile) {
    at_tile(first_tile, [&] {
        for (uint32_t quarter = 0; quarter < 4; quarter++) {
            classify_quarter(quarter, frame_.filter_classes, frame_.filter_threshold);
        }
    });
    output([=](uint32_t slot) {
        each_term(Activation::None, first_tile, 1, 2,
                  [=](uint32_t term) { pack_tiles(first_tile, 1, slot + term * kTileBytes); });
        pack_tiles(first_tile + kResultTile, 1, slot + 2 * kTileBytes);
    });
}

}  // namespace frnet
#endif
