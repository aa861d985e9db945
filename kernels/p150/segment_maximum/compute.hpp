namespace frnet {

#ifdef TRISC_PACK
// The operand is a tile of a slot that has two rows of each entry, side by side.
// So it meets half a tile of the maxima. A row is `width` vectors.
static void reduce_pairs(bool is_first, uint32_t width, uint32_t first_tile, uint32_t tile, uint32_t high, uint32_t terms) {
    constexpr uint32_t kMaxima = kVectorsPerTile / 2;
    const auto operand = [=](uint32_t vector) __attribute__((always_inline)) {
        vFloat value = dst_reg[high * kVectorsPerTile + vector];
        if (terms == 2) {
            value = mad(value, 1.0f, dst_reg[(high + 1) * kVectorsPerTile + vector]);
        }
        return value;
    };
    at_tile(0, [&]() __attribute__((always_inline)) {
        for (uint32_t row = 0; row < kMaxima; row += width) {
            for (uint32_t vector = 0; vector < width; vector++) {
                const uint32_t from = 2 * row + vector, to = first_tile * kVectorsPerTile + tile * kMaxima + row + vector;
                vFloat maximum = larger(operand(from), operand(from + width));
                if (!is_first) {
                    maximum = larger(maximum, dst_reg[to]);
                }
                dst_reg[to] = maximum;
            }
        }
    });
}
#endif

// The slots hold plain rows. They pass for tiles, since each value only meets its counterparts.
// A program of maxima has no products, so the half that holds them stays with the pack thread.
inline void reduce_rounds(Engine& engine, const Maximum& op) {
    const uint32_t width = op.from.width, terms = op.to_low != 0 ? 2 : 1;
    const uint32_t rounds = shared_word(engine.take_input());
    engine.free_input();
    for (uint32_t round = 0; round < rounds;) {
        const uint32_t high = engine.take_input(), low = terms == 2 ? engine.take_input(2) : 0;
        if (takes_two_rounds(op, rounds - round)) {
            engine.for_each_operand(high, low, 2 * width, [&](uint32_t tile, uint32_t operand, uint32_t terms) {
                PACK((reduce_pairs(round == 0, width, engine.first_tile(), tile, operand, terms)));
            });
            round += 2;
        } else {
            engine.combine(round ? Combination::Maximum : Combination::Replace, high, low, width);
            round += 1;
        }
        for (uint32_t term = 0; term < terms; term++) {
            engine.free_input();
        }
    }
#ifdef TRISC_PACK
    each_term(Activation::None, engine.first_tile(), width, terms, [&](uint32_t) {
        engine.finisher.output([&](uint32_t slot) { pack_tiles(engine.first_tile(), width, slot); });
    });
#endif
}

}  // namespace frnet
