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

// Blanks this core's share of a canvas, which a later program paints. It goes a page at a time, so
// that the program's own results need not wait behind it.
class Clearing {
public:
    explicit Clearing(const Script& script) : script_(script), page_(get_arg_val<uint32_t>(kCoreIndex)) {
        if (script.clear_count != 0) {
            // No plane is wider than the first.
            const Clear& first = script.ops[0].clear;
            fetch_zeros(script, first.zeros, first.plane.width * kTileBytes);
            await_fetches();
            pages_ = first.pages;
        }
    }

    // Gives false if no page was left.
    bool next_page() {
        if (page_ >= pages_) {
            return false;
        }
        for (uint32_t i = 0; i < script_.clear_count; i++) {
            const Clear& op = script_.ops[i].clear;
            send(op.zeros, plane_row(script_, op.plane, page_ * kTile), op.plane.width * kTileBytes);
        }
        page_ += script_.cores;
        return true;
    }

private:
    const Script& script_;
    uint32_t page_, pages_ = 0;
};

}  // namespace frnet
