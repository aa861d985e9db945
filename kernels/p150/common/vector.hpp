// Arithmetic on the vector unit. tt_backend/src/emulator/vector_unit.rs repeats it bit for bit, so
// every fused multiply-add is written out and none is left to the compiler.
#ifdef TRISC_PACK
namespace frnet {

using sfpi::dst_reg;
using sfpi::vFloat;
using sfpi::vInt;

constexpr uint32_t kVectorsPerTile = 32;

sfpi_inline vFloat mad(vFloat a, vFloat b, vFloat c) {
    return vFloat(__builtin_rvtt_sfpmad(a.get(), b.get(), c.get(), sfpi::SFPMAD_MOD1_OFFSET_NONE));
}

sfpi_inline vFloat larger(vFloat a, vFloat b) { return sfpi::max(a, b); }
sfpi_inline vFloat smaller(vFloat a, vFloat b) { return sfpi::min(a, b); }
sfpi_inline vInt bits_of(vFloat v) { return sfpi::as<vInt>(v); }
sfpi_inline vFloat from_bits(vInt v) { return sfpi::as<vFloat>(v); }
sfpi_inline vInt shifted_down(vInt v, int bits) { return sfpi::as<vInt>(sfpi::as<sfpi::vUInt>(v) >> bits); }

// To the nearest bf16, ties away from zero. The packer would round alike, but Wolfpine's truncates.
sfpi_inline vFloat rounded(vFloat v) { return sfpi::convert<sfpi::vFloat16b>(v, sfpi::RoundMode::Nearest); }

// e^x for x of at most 80.
sfpi_inline vFloat exponential(vFloat x) {
    const vFloat power = mad(larger(x, -80.0f), 1.442695f, 0.0f);
    // Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
    const vFloat shifted = mad(power, 1.0f, 12582912.0f);
    const vFloat fraction = mad(mad(shifted, 1.0f, -12582912.0f), -1.0f, power);
    vFloat series = mad(fraction, 0.0013400432f, 0.009676037f);
    series = mad(series, fraction, 0.05550327f);
    series = mad(series, fraction, 0.24022107f);
    series = mad(series, fraction, 0.6931472f);
    series = mad(series, fraction, 1.0f);
    return from_bits(bits_of(series) + (bits_of(shifted) << 23));
}

// 1 / x for positive x: a guess from its bits, and three Newton steps.
sfpi_inline vFloat reciprocal(vFloat x) {
    vFloat guess = from_bits(vInt(0x7EF311C7) - bits_of(x));
    const vFloat negated = -x;
    for (int step = 0; step < 3; step++) {
        guess = mad(mad(negated, guess, 1.0f), guess, guess);
    }
    return guess;
}

// ln x for x from 1 to 256: a guess from its bits, and two Newton steps.
sfpi_inline vFloat logarithm(vFloat x) {
    const vInt one = 0x3F800000;
    vFloat guess = mad(mad(from_bits(shifted_down(bits_of(x) - one, 3) | one), 1.0f, -1.0f), 5.5451775f, 0.0f);
#pragma GCC unroll 0
    for (int step = 0; step < 2; step++) {
        const vFloat inverse = exponential(-guess);
        guess = mad(x, inverse, mad(guess, 1.0f, -1.0f));
    }
    return guess;
}

sfpi_inline vFloat relu(vFloat x) { return larger(x, 0.0f); }

sfpi_inline vFloat hard_swish(vFloat x) { return mad(x, smaller(larger(mad(x, 1.0f / 6, 0.5f), 0.0f), 1.0f), 0.0f); }

sfpi_inline vFloat sigmoid(vFloat x) { return reciprocal(mad(exponential(-larger(x, -80.0f)), 1.0f, 1.0f)); }

// Runs `body` with dst_reg[0] at the first vector of a tile.
template <class Body>
sfpi_inline void at_tile(uint32_t tile, Body body) {
    _llk_math_eltwise_unary_sfpu_init_<SfpuType::unused>();
    _llk_math_eltwise_sfpu_start_(tile);
    // The packer may still be reading these tiles, and may be the next to do so.
    TTI_STALLWAIT(p_stall::STALL_SFPU, p_stall::PACK);
    body();
    _llk_math_eltwise_sfpu_done_();
    TTI_STALLWAIT(p_stall::STALL_PACK, p_stall::WAIT_SFPU);
}

// Runs `body(at)` with dst_reg[at] at each vector of some tiles in turn. Moving dst_reg takes a cycle
// from the matrix unit, so it moves by several vectors at once.
template <class Body>
sfpi_inline void each_vector(uint32_t first_tile, uint32_t tiles, Body body) {
    constexpr int kAtOnce = 4;
    at_tile(first_tile, [&]() __attribute__((always_inline)) {
#pragma GCC unroll 0
        for (uint32_t vector = 0; vector < tiles * kVectorsPerTile; vector += kAtOnce) {
#pragma GCC unroll 4
            for (int at = 0; at < kAtOnce; at++) {
                body(at);
            }
            math::inc_dst_addr<2 * kAtOnce>();  // It counts two for a vector.
        }
    });
}

}  // namespace frnet
#endif
