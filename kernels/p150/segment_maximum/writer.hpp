namespace frnet {

// Writes a slot to the block's own page, or paints each row where its table entry says.
static void send_rows(const Script& script, Plane plane, Rows rows, const Block& block, Slots& slots) {
    const uint32_t bytes = row_bytes(plane);
    drain_slot(slots, [&](uint32_t slot) {
        if (rows == Rows::Own) {
            send(slot, plane_row(script, plane, block.index * kTile), kTile * bytes);
            return;
        }
        for (const Entry& entry : script.writer_table) {
            send(slot, plane_row(script, plane, entry.target), bytes);
            slot += bytes;
        }
    });
}

// Blanks this core's share of a canvas, which a later program paints.
inline void clear(const Script& script, const Clear& op) {
    const uint32_t bytes = op.plane.width * kTileBytes;
    fetch_zeros(script, op.zeros, bytes);
    await_fetches();
    for (uint32_t page = get_arg_val<uint32_t>(kCoreIndex); page < op.pages; page += script.cores) {
        send(op.zeros, plane_row(script, op.plane, page * kTile), bytes);
    }
    noc_async_writes_flushed();
}

}  // namespace frnet
