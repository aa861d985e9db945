// The writer: drains the output slots, and saves the core's sample.
namespace frnet {

static void save_sample(Script& script) {
    Sample& sample = script.sample;
    sample.writer_end = cycles();
    sample.dram_read_bytes += reads.dram_bytes;
    sample.read_commands += reads.commands;
    sample.dram_written_bytes = writes.dram_bytes;
    sample.l1_written_bytes += writes.l1_bytes;
    sample.write_commands += writes.commands;
    asm volatile("fence" ::: "memory");
    const Place page = dram_page(script.samples, script.samples_page_bytes, script.program);
    send(address_of(&sample), page + get_arg_val<uint32_t>(kCoreIndex) * sizeof sample, sizeof sample);
    noc_async_write_barrier();
}

}  // namespace frnet

void kernel_main() {
    using namespace frnet;
    reads = writes = {};
    await_signal(kWriterMayStart);
    Script& script = own_script();
    if (sends_weights(script)) {
        fetch_weights(script, 0, script.weights_pages / 2);
        signal(kWeightsFetched);
    }
    Clearing clearing(script);
    Slots slots(script.outputs);
    walk(
        script,
        [&](const Block& block) {
            clearing.next_page();
            if (script.table != kNoTable && !walks_points(script)) {
                fetch_table(script, block, script.writer_table);
            }
        },
        [&](const Op& op, const Block& block) {
            if (op.kind == Kind::Pack) {
                for (uint32_t term = 0; term < op.pack.stored; term++) {
                    send_rows(script, moved(op.pack.plane, op.pack.planes[term]), op.pack.rows, block, slots);
                }
            } else if (op.kind == Kind::Maximum) {
                const Maximum& maximum = op.maximum;
                send_rows(script, maximum.to, maximum.rows, block, slots);
                if (maximum.to_low != 0) {
                    send_rows(script, moved(maximum.to, maximum.to_low), maximum.rows, block, slots);
                }
            } else if (op.kind == Kind::Classify) {
                drain_slot(slots, [&](uint32_t slot) { send_results(script, block, slot); });
            }
        });
    while (clearing.next_page()) {
    }
    noc_async_write_barrier();

    await_signal(kReaderDone);
    await_signal(kComputeDone);
    if (script.samples != 0) {
        save_sample(script);
    }
}
