namespace frnet {

// Sends the number of rounds, then for each round and term a slot with one row of every entry.
// An entry that has run out repeats its last row, which leaves its maximum as it is.
static void fetch_rounds(const Script& script, const Maximum& op, Slots& slots) {
    const uint32_t rounds = script.reader_table.entries[0].count, bytes = row_bytes(op.from);
    fill_slot(slots, [&](uint32_t slot) {
        // Reading the word back makes sure that it is in L1 before the slot is handed over.
        volatile uint32_t* word = reinterpret_cast<volatile uint32_t*>(slot);
        *word = rounds;
        while (*word != rounds) {
        }
    });
    for (uint32_t step = 0; step < 2 * rounds; step += op.from_low != 0 ? 1 : 2) {
        const Plane plane = step % 2 ? moved(op.from, op.from_low) : op.from;
        const uint32_t round = step / 2;
        fill_slot(slots, [&](uint32_t slot) {
            for (const Entry& entry : script.reader_table.entries) {
                const uint32_t row = entry.first + (round < entry.count ? round : entry.count - 1);
                fetch(plane_row(script, plane, row), slot, bytes);
                slot += bytes;
            }
        });
    }
}

}  // namespace frnet
