// The compute kernel: turns input slots into output slots.
void kernel_main() {
    using namespace frnet;
    compute_kernel_hw_startup<SrcOrder::Reverse>(kLeft, kRight, kPacked);
    widen_format_buffers();
    // Untilizing needs this addressing of the accumulator, and nothing else minds it. The public
    // wrapper of this call does not compile with the LLK sanitiser.
    MATH((_llk_math_reconfig_remap_(true)));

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
                case Kind::Product: engine.multiply(op.product, op.product.left + ring_offset(op.product, block)); break;
                case Kind::Activate: MATH((activate(op.activate.activation, op.activate.width))); break;
                case Kind::Scale: engine.combine(Combination::Multiply, op.scale.high, op.scale.low, op.scale.width); break;
                case Kind::Blend: MATH((blend(op.blend, block))); break;
                case Kind::Pack: engine.pack(op.pack); break;
                case Kind::Maximum: reduce_rounds(engine, op.maximum); break;
                case Kind::Classify: classify(engine, script.frame); break;
                case Kind::Clear: break;
            }
        });

#ifdef TRISC_PACK
    script.sample.tile_products = engine.tile_products;
    script.sample.matrix_phases = engine.matrix_phases;
    script.sample.compute_end = cycles();
    asm volatile("fence" ::: "memory");
#endif
    cb_reserve_back(kComputeDone, 1);
    cb_push_back(kComputeDone, 1);
}
