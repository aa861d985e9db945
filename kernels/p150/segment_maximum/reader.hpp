namespace frnet {

// Fills a slot with every entry's row of one round, or with its rows of two. An entry that has run
// out repeats its last row, which leaves its maximum as it is.
static void fetch_round(const Script& script, Plane plane, uint32_t round, bool with_next, uint32_t slot) {
    const uint32_t bytes = row_bytes(plane);
    for (const Entry& entry : script.reader_table.entries) {
        const uint32_t last = entry.count - 1, row = entry.row(std::min(round, last));
        if (!with_next) {
            fetch(plane_row(script, plane, row), slot, bytes);
        } else if (const uint32_t next = entry.row(std::min(round + 1, last)); next == row + 1 && next % kTile != 0) {
            fetch(plane_row(script, plane, row), slot, 2 * bytes);
        } else {
            fetch(plane_row(script, plane, row), slot, bytes);
            fetch(plane_row(script, plane, next), slot + bytes, bytes);
        }
        slot += with_next ? 2 * bytes : bytes;
    }
}

// Sends the number of rounds, and then their rows in a slot for each term.
static void fetch_rounds(const Script& script, const Maximum& op, Slots& slots) {
    const uint32_t rounds = script.reader_table.entries[0].count;
    fill_slot(slots, [&](uint32_t slot) {
        // Reading the word back makes sure that it is in L1 before the slot is handed over.
        volatile uint32_t* word = reinterpret_cast<volatile uint32_t*>(slot);
        *word = rounds;
        while (*word != rounds) {
        }
    });
    for (uint32_t round = 0; round < rounds;) {
        const bool with_next = takes_two_rounds(op, rounds - round);
        for (uint32_t term = 0; term < (op.from_low != 0 ? 2 : 1); term++) {
            const Plane plane = term ? moved(op.from, op.from_low) : op.from;
            fill_slot(slots, [&](uint32_t slot) { fetch_round(script, plane, round, with_next, slot); });
        }
        round += with_next ? 2 : 1;
    }
}

}  // namespace frnet
