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

// Two vectors that take each step in turn. They share its constant, and neither waits for its own
// multiply-add, which takes two cycles.
struct Pair {
    vFloat a, b;
    sfpi_inline Pair(vFloat a, vFloat b) : a(a), b(b) {}
    sfpi_inline Pair(float both) : a(both), b(a) {}
    sfpi_inline Pair operator-() const { return {-a, -b}; }
};

sfpi_inline Pair mad(Pair x, Pair y, Pair z) { return {mad(x.a, y.a, z.a), mad(x.b, y.b, z.b)}; }
sfpi_inline Pair larger(Pair x, float y) { return {larger(x.a, y), larger(x.b, y)}; }

// x * 2^n, where n is in the low bits of `shifted`.
sfpi_inline vFloat doubled(vFloat x, vFloat shifted) { return from_bits(bits_of(x) + (bits_of(shifted) << 23)); }
sfpi_inline Pair doubled(Pair x, Pair shifted) { return {doubled(x.a, shifted.a), doubled(x.b, shifted.b)}; }

sfpi_inline vFloat rough_reciprocal(vFloat x) { return from_bits(vInt(0x7EF311C7) - bits_of(x)); }
sfpi_inline Pair rough_reciprocal(Pair x) { return {rough_reciprocal(x.a), rough_reciprocal(x.b)}; }

// e^x for x of at most 80.
template <class Vectors>
sfpi_inline Vectors exponential(Vectors x) {
    const Vectors power = mad(larger(x, -80.0f), 1.442695f, 0.0f);
    // Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
    const Vectors shifted = mad(power, 1.0f, 12582912.0f);
    const Vectors fraction = mad(mad(shifted, 1.0f, -12582912.0f), -1.0f, power);
    Vectors series = mad(fraction, 0.0013400432f, 0.009676037f);
    series = mad(series, fraction, 0.05550327f);
    series = mad(series, fraction, 0.24022107f);
    series = mad(series, fraction, 0.6931472f);
    series = mad(series, fraction, 1.0f);
    return doubled(series, shifted);
}

// 1 / x for positive x: a guess from its bits, and three Newton steps.
template <class Vectors>
sfpi_inline Vectors reciprocal(Vectors x) {
    Vectors guess = rough_reciprocal(x);
    const Vectors negated = -x;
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

sfpi_inline Pair sigmoid(Pair x) { return reciprocal(mad(exponential(-larger(x, -80.0f)), 1.0f, 1.0f)); }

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
