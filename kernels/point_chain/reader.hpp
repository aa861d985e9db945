namespace frnet {

// Gathers the pixel under each point of the block.
static void fetch_sampled(const Script& script, const Transfer& op, uint32_t slot) {
    const Plane plane = op.plane;
    const uint32_t bytes = row_bytes(plane), shift = op.shift, height = op.height;
    for (const uint32_t pixel : script.reader_table.pixels) {
        const uint32_t row = pixel_row(height, (pixel >> 16) >> shift, (pixel & 0xFFFF) >> shift);
        fetch(plane_row(script, plane, row), slot, bytes);
        slot += bytes;
    }
}

}  // namespace frnet
