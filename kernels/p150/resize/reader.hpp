namespace frnet {

// The source index at or before a target index, with the corners aligned.
inline uint32_t source_index(uint32_t index, uint32_t source, uint32_t target) {
    return target > 1 ? index * (source - 1) / (target - 1) : 0;
}

// Fetches the pixels of the upper or lower source row that the block's stripe is made from.
static void fetch_span(const Script& script, const Transfer& op, const Block& block, uint32_t slot) {
    const uint32_t y = std::min(source_index(block.y, op.height, script.height) + op.lower, op.height - 1);
    const uint32_t x = source_index(block.stripe * kTile, op.width, script.width), bytes = row_bytes(op.plane);
    fetch_pixels(script, op.plane, op.height, op.width, y, x, op.pixels, slot);
    fetch_zeros(script, slot + op.pixels * bytes, (kTile - op.pixels) * bytes);
}

}  // namespace frnet
