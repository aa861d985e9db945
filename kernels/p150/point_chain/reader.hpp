namespace frnet {

// Gathers the pixel under each point of the block. Points are sorted by cell, so most have the
// pixel of the one before. Such a pixel is fetched once, and then copied within the slot.
static void fetch_sampled(const Script& script, const Transfer& op, uint32_t slot) {
    const Plane plane = op.plane;
    const uint32_t bytes = row_bytes(plane), shift = op.shift, height = op.height;
    const uint32_t within_pixel = ((1u << shift) - 1) * 0x10001;
    uint32_t repeats = 0, previous = 0;
    for (uint32_t point = 0; point < kTile; point++) {
        const uint32_t pixel = script.reader_table.pixels[point] & ~within_pixel;
        if (point != 0 && pixel == previous) {
            repeats |= 1u << point;
        } else {
            const uint32_t row = pixel_row(height, (pixel >> 16) >> shift, (pixel & 0xFFFF) >> shift);
            fetch(plane_row(script, plane, row), slot + point * bytes, bytes);
        }
        previous = pixel;
    }
    if (repeats == 0) {
        return;
    }
    await_fetches();
    for (uint32_t original = slot; repeats != 0; repeats >>= 1, slot += bytes) {
        if (repeats & 1) {
            fetch({get_noc_addr(original), false}, slot, bytes);
        } else {
            original = slot;
        }
    }
}

}  // namespace frnet
