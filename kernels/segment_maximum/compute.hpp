namespace frnet {

// The slots hold plain rows. They pass for tiles, since each value only meets its counterparts.
inline void reduce_rounds(Engine& engine, const Maximum& op) {
    const uint32_t width = op.from.width, terms = op.to_low != 0 ? 2 : 1;
    const uint32_t rounds = shared_word(engine.take_input());
    engine.free_input();
    for (uint32_t round = 0; round < rounds; round++) {
        const uint32_t high = engine.take_input(), low = terms == 2 ? engine.take_input(2) : 0;
        engine.combine(round ? Combination::Maximum : Combination::Replace, high, low, width);
        for (uint32_t term = 0; term < terms; term++) {
            engine.free_input();
        }
    }
    engine.begin_packing(width, terms == 2);
    for (uint32_t term = 0; term < terms; term++) {
        engine.pack_tiles(term * kSecondHalf, width, engine.take_output());
        engine.send_output();
    }
    engine.end_packing();
}

}  // namespace frnet
