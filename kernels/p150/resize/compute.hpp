// The matrix unit has widened the upper source row into the first half of the accumulator, and the
// lower one into the second. This is the vertical step.
#ifdef TRISC_MATH
namespace frnet {

static void blend(const Blend& op, const Block& block) {
    const int32_t fraction = reinterpret_cast<const int32_t*>(op.fractions)[block.y];
    each_vector(0, op.width, [=] {
        const vFloat upper = dst_reg[0];
        dst_reg[0] = mad(mad(upper, -1.0f, dst_reg[kSecondHalf * kVectorsPerTile]), from_bits(fraction), upper);
    });
}

}  // namespace frnet
#endif
