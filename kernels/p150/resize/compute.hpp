// The matrix unit has widened the upper source row into one half of the accumulator, and the lower
// one into the other. This is the vertical step.
#ifdef TRISC_PACK
namespace frnet {

static void blend(const Blend& op, const Block& block, uint32_t first_tile) {
    const int32_t fraction = reinterpret_cast<const int32_t*>(op.fractions)[block.y];
    const uint32_t own = first_tile * kVectorsPerTile, other = (first_tile ^ kHalfTiles) * kVectorsPerTile;
    each_vector(0, op.width, [=](int at) __attribute__((always_inline)) {
        const vFloat upper = dst_reg[own + at];
        dst_reg[own + at] = mad(mad(upper, -1.0f, dst_reg[other + at]), from_bits(fraction), upper);
    });
}

}  // namespace frnet
#endif
