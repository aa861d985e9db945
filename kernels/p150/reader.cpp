// The reader: brings the script and the weights, then fills the input slots.
namespace frnet {

static void load_weights(Script& script) {
    const uint32_t arrived = get_semaphore(0);
    if (sends_weights(script)) {
        fetch_weights(script, script.weights_pages / 2, script.weights_pages);
        await_signal(kWeightsFetched);
        multicast_weights(script, arrived);
    } else if (script.rectangle_count != 0) {
        noc_semaphore_wait(reinterpret_cast<volatile tt_l1_ptr uint32_t*>(arrived), 1);
    } else {
        fetch_weights(script, 0, script.weights_pages);
    }
}

static void fetch_share_of_needed_blocks(const Script& script) {
    const Share share = own_share(script);
    if (share.first >= share.end) {
        return;
    }
    const uint32_t table = script.frame.tables[script.needed_table].offset;
    const uint32_t end = (share.end + kAlignedWords - 1) / kAlignedWords * kAlignedWords * sizeof(uint32_t);
    uint32_t to = script.needed_address;
    for (uint32_t offset = share.copied_from * sizeof(uint32_t); offset < end;) {
        const uint32_t bytes = std::min(end - offset, kPageBytes - offset % kPageBytes);
        fetch(dram_byte(script.tables, table + offset), to, bytes);
        offset += bytes;
        to += bytes;
    }
    await_fetches();
}

static void fetch_rows(const Script& script, const Transfer& op, const Block& block, uint32_t slot) {
    if (op.rows == Rows::Sampled) {
        fetch_sampled(script, op, slot);
    } else if (op.rows == Rows::Span) {
        fetch_span(script, op, block, slot);
    } else {
        const uint32_t first = op.rows == Rows::Uploaded ? script.frame.first_feature_page : 0;
        const uint32_t page = op.rows == Rows::Stripe ? block.stripe : first + block.index;
        fetch(plane_row(script, op.plane, page * kTile), slot, op.plane.width * kTileBytes);
    }
}

}  // namespace frnet

void kernel_main() {
    using namespace frnet;
    const uint32_t start = cycles(), script_bytes = get_arg_val<uint32_t>(kScriptBytes);
    reads = writes = {};
    fetch(dram_page(get_arg_val<uint32_t>(kScriptSource), script_bytes, 0), get_arg_val<uint32_t>(kScriptAddress),
          script_bytes);
    await_fetches();
    Script& script = own_script();
    if (script.table != kNoTable || script.needed_table != kNoTable) {
        fetch(dram_byte(script.tables, 0), address_of(&script.frame), sizeof(Frame));
        await_fetches();
    }
    if (script.needed_table != kNoTable) {
        fetch_share_of_needed_blocks(script);
    }
    signal(kWriterMayStart);
    load_weights(script);
    signal(kComputeMayStart);

    Sample& sample = script.sample;
    sample.start = start;
    sample.loaded = cycles();
    Slots slots(script.inputs);
    walk(
        script,
        [&](const Block& block) {
            sample.blocks++;
            if (script.table != kNoTable) {
                fetch_table(script, block, &script.reader_table);
            }
        },
        [&](const Op& op, const Block& block) {
            if (op.kind == Kind::Load) {
                fill_slot(slots, [&](uint32_t slot) { fetch_rows(script, op.transfer, block, slot); });
            } else if (op.kind == Kind::Window) {
                fill_slot(slots, [&](uint32_t slot) { fetch_window(script, op.window, block, slot); });
            } else if (op.kind == Kind::Maximum) {
                fetch_rounds(script, op.maximum, slots);
            }
        });

    sample.reader_end = cycles();
    sample.dram_read_bytes = reads.dram_bytes;
    sample.l1_read_bytes = reads.l1_bytes;
    sample.read_commands = reads.commands;
    sample.l1_written_bytes = writes.l1_bytes;
    sample.write_commands = writes.commands;
    signal(kReaderDone);
}
