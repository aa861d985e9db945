// The compute kernel: turns input slots into output slots.
void kernel_main() {
    using namespace frnet;
    compute_kernel_hw_startup<SrcOrder::Reverse>(kLeft, kRight, kPacked);
    widen_format_buffers();
    // Untilizing needs this addressing of the accumulator, and nothing else minds it. The public
    // wrapper of this call does not compile with the LLK sanitiser.
    MATH((_llk_math_reconfig_remap_(true)));
    MATH((share_accumulator()));

    cb_wait_front(kComputeMayStart, 1);
    shared_word(get_arg_val<uint32_t>(kScriptAddress));
    cb_pop_front(kComputeMayStart, 1);
    Script& script = own_script();
    Engine engine(script);
    walk(
        script,
        [](const Block&) {},
        [&](const Op& op, const Block& block) {
            switch (op.kind) {
                case Kind::Load: engine.load(op.transfer); break;
                case Kind::Window: load_window(engine, op.window, block); break;
                case Kind::Product: engine.multiply(op.product, ring_offset(op.product, block) / kTileBytes); break;
                case Kind::Activate: engine.lend([&] { PACK((activate(op.activate, engine.first_tile()))); }); break;
                case Kind::Scale:
                    engine.lend([&] { engine.combine(Combination::Multiply, op.scale.high, op.scale.low, op.scale.width); });
                    break;
                case Kind::Blend: engine.lend([&] { PACK((blend(op.blend, block, engine.first_tile()))); }); break;
                case Kind::Classify:
                    engine.lend([&] { PACK((define_scratch_tiles(engine.first_tile()))); });
                    [[fallthrough]];
                case Kind::Pack: engine.set_aside(op); break;
                case Kind::Maximum: reduce_rounds(engine, op.maximum); break;
                case Kind::Clear: break;
            }
        });
    engine.finish(0);

#ifdef TRISC_PACK
    script.sample.tile_products = engine.tile_products;
    script.sample.matrix_phases = engine.matrix_phases;
    script.sample.compute_end = cycles();
    asm volatile("fence" ::: "memory");
#endif
    cb_reserve_back(kComputeDone, 1);
    cb_push_back(kComputeDone, 1);
}
