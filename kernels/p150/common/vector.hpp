// Arithmetic on the vector unit. tt_backend/src/emulator/vector_unit.rs repeats it bit for bit, so
// every fused multiply-add is written out and none is left to the compiler.
#ifdef TRISC_MATH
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

sfpi_inline vFloat relu(vFloat x) { return larger(x, 0.0f); }

sfpi_inline vFloat hard_swish(vFloat x) { return mad(x, smaller(larger(mad(x, 1.0f / 6, 0.5f), 0.0f), 1.0f), 0.0f); }

sfpi_inline vFloat sigmoid(vFloat x) { return reciprocal(mad(exponential(-larger(x, -80.0f)), 1.0f, 1.0f)); }

// Runs `body` with dst_reg[0] at the first vector of a tile.
template <class Body>
sfpi_inline void at_tile(uint32_t tile, Body body) {
    _llk_math_eltwise_unary_sfpu_init_<SfpuType::unused>();
    _llk_math_eltwise_sfpu_start_(tile);
    body();
    _llk_math_eltwise_sfpu_done_();
    // The matrix unit may go on to add to these tiles, or to overwrite them.
    TTI_STALLWAIT(p_stall::STALL_MATH, p_stall::WAIT_SFPU);
}

// Runs `body` with dst_reg[0] at each vector of some tiles in turn.
template <class Body>
sfpi_inline void each_vector(uint32_t first_tile, uint32_t tiles, Body body) {
    at_tile(first_tile, [&]() __attribute__((always_inline)) {
#pragma GCC unroll 2
        for (uint32_t vector = 0; vector < tiles * kVectorsPerTile; vector++) {
            body();
            dst_reg++;
        }
    });
}

}  // namespace frnet
#endif
