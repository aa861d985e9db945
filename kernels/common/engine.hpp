// Tile work that every family shares. The unpack, math and pack threads each run all of it.
namespace frnet {

#ifdef TRISC_MATH
static void split(uint32_t width, bool two_terms) {
    if (two_terms) {
        each_vector(0, width, [] {
            const vFloat value = dst_reg[0], high = rounded(value);
            dst_reg[0] = high;
            dst_reg[kSecondHalf * kVectorsPerTile] = rounded(mad(high, -1.0f, value));
        });
    } else {
        each_vector(0, width, [] { dst_reg[0] = rounded(dst_reg[0]); });
    }
}

// Combines a tile with the sum of the first one or two tiles of the second half.
static void combine_tile(Combination combination, uint32_t tile, uint32_t terms) {
    const uint32_t high = (kSecondHalf - tile) * kVectorsPerTile, low = high + kVectorsPerTile;
    if (terms == 1) {
        if (combination == Combination::Replace) {
            each_vector(tile, 1, [=] { dst_reg[0] = vFloat(dst_reg[high]); });
        } else {
            each_vector(tile, 1, [=] { dst_reg[0] = larger(dst_reg[0], dst_reg[high]); });
        }
        return;
    }
    const auto operand = [=]() __attribute__((always_inline)) { return mad(dst_reg[high], 1.0f, dst_reg[low]); };
    switch (combination) {
        case Combination::Add: each_vector(tile, 1, [=] { dst_reg[0] = mad(dst_reg[0], 1.0f, operand()); }); break;
        case Combination::Multiply: each_vector(tile, 1, [=] { dst_reg[0] = mad(dst_reg[0], operand(), 0.0f); }); break;
        case Combination::Maximum: each_vector(tile, 1, [=] { dst_reg[0] = larger(dst_reg[0], operand()); }); break;
        case Combination::Replace: each_vector(tile, 1, [=] { dst_reg[0] = operand(); }); break;
    }
}

static void activate(Activation activation, uint32_t width) {
    switch (activation) {
        case Activation::Relu: each_vector(0, width, [] { dst_reg[0] = larger(dst_reg[0], 0.0f); }); break;
        case Activation::HardSwish:
            each_vector(0, width, [] {
                const vFloat value = dst_reg[0];
                dst_reg[0] = mad(value, smaller(larger(mad(value, 1.0f / 6, 0.5f), 0.0f), 1.0f), 0.0f);
            });
            break;
        case Activation::Sigmoid:
            each_vector(0, width, [] {
                const vFloat value = dst_reg[0];
                dst_reg[0] = reciprocal(mad(exponential(-larger(value, -80.0f)), 1.0f, 1.0f));
            });
            break;
    }
}
#endif

// The runtime's asserts check each tile against its buffer's end, and these roam over all of L1.
inline void widen_format_buffers() {
    UNPACK((get_local_cb_interface(kLeft).fifo_limit = MEM_L1_SIZE >> 4));
    UNPACK((get_local_cb_interface(kRight).fifo_limit = MEM_L1_SIZE >> 4));
}

inline void unpack_from(uint32_t cb, uint32_t address) {
    UNPACK((get_local_cb_interface(cb).fifo_rd_ptr = address >> 4));
}

inline void pack_to(uint32_t address) { PACK((get_local_cb_interface(kPacked).fifo_wr_ptr = address >> 4)); }

// Only the unpack thread waits for the reader, so it tells the others what arrived.
inline uint32_t shared_word(uint32_t address) {
    unpack_from(kLeft, address);
    const uint32_t word = read_tile_value(kLeft, 0, 0);
    // Before tt-metal 0.81 the mailbox is read by a plain load, which later loads may overtake.
    asm volatile("fence" ::: "memory");
    return word;
}

class Engine {
public:
    explicit Engine(const Script& script) : inputs_(script.inputs), outputs_(script.outputs) {}

    uint32_t tile_products = 0;

    // `held` counts the slots that are taken and not yet freed, this one included.
    uint32_t take_input(uint32_t held = 1) {
        cb_wait_front(kInputSlots, held);
        return inputs_.next();
    }
    void free_input() { cb_pop_front(kInputSlots, 1); }

    uint32_t take_output() {
        cb_reserve_back(kOutputSlots, 1);
        return outputs_.next();
    }
    void send_output() { cb_push_back(kOutputSlots, 1); }

    // Between these two, `tilize` turns 32 rows into a row of tiles.
    __attribute__((noinline)) void begin_tilizing(uint32_t width) {
        tilize_init(kLeft, width, kPacked);
        product_shape_ = 0;
    }
    __attribute__((noinline)) void end_tilizing() {
        tilize_uninit(kLeft, kPacked);
        unsettled_ = true;
    }

    __attribute__((noinline)) void tilize(uint32_t from, uint32_t width, uint32_t to) {
        unpack_from(kLeft, from);
        pack_to(to);
        tilize_block(kLeft, width, kPacked);
    }

    void load(const Transfer& op) {
        begin_tilizing(op.plane.width);
        tilize(take_input(), op.plane.width, op.tiles);
        free_input();
        end_tilizing();
    }

    void multiply(const Product& op, uint32_t left) {
        const uint32_t width = op.width, depth = op.depth, transposed = op.transposed, first = op.first_tile;
        settle();
        hold();
        if (const uint32_t shape = 2 * width + transposed; shape != product_shape_) {
            matmul_block_init(kLeft, kRight, transposed, width, 1, 1);
            product_shape_ = shape;
        }
        unpack_from(kLeft, left);
        unpack_from(kRight, op.right);
        for (uint32_t k = 0; k < depth; k++) {
            matmul_block(kLeft, kRight, k, k * width, first, transposed, width, 1, 1);
        }
        tile_products += depth * width;
    }

    // Only the steps of a maximum may have no low term.
    __attribute__((noinline)) void combine(Combination combination, uint32_t high, uint32_t low, uint32_t width) {
        settle();
        hold();
        copy_init(kLeft);
        product_shape_ = 0;
        const uint32_t terms = low != 0 ? 2 : 1;
        for (uint32_t tile = 0; tile < width; tile++) {
            for (uint32_t term = 0; term < terms; term++) {
                unpack_from(kLeft, term ? low : high);
                copy_tile(kLeft, tile, kSecondHalf + term);
            }
            MATH((combine_tile(combination, tile, terms)));
        }
    }

    // Between these two, `pack_tiles` copies tiles of the accumulator to L1.
    __attribute__((noinline)) void begin_packing(uint32_t width, bool two_terms) {
        MATH((split(width, two_terms)));
        tile_regs_commit();
        tile_regs_wait();
    }
    __attribute__((noinline)) void end_packing() {
        tile_regs_release();
        holding_ = false;
        unsettled_ = true;
    }

    __attribute__((noinline)) void pack_tiles(uint32_t first, uint32_t count, uint32_t to) {
        pack_to(to);
        for (uint32_t tile = 0; tile < count; tile++) {
            pack_tile<true>(first + tile, kPacked, tile);
        }
    }

    void pack(const Pack& op) {
        begin_packing(op.width, op.low != 0);
        pack_tiles(0, op.width, op.high);
        if (op.low != 0) {
            pack_tiles(kSecondHalf, op.width, op.low);
        }
        end_packing();
    }

    void store(const Transfer& op) {
        settle();
        unpack_from(kLeft, op.tiles);
        pack_to(take_output());
        switch (op.plane.width) {
            case 1: untilize<1>(); break;
            case 2: untilize<2>(); break;
            default: untilize<4>(); break;
        }
        pack_untilize_uninit(kPacked);
        product_shape_ = 0;
        send_output();
    }

private:
    template <uint32_t width>
    static void untilize() {
        pack_untilize_init_skip_remap<width, width>(kLeft, kPacked);
        pack_untilize_block<width, width>(kLeft, 1, kPacked);
    }

    // Keeps the unpacker from reading tiles that the packer is still writing.
    __attribute__((noinline)) void settle() {
        if (unsettled_) {
            cb_reserve_back(kSettled, 1);
            cb_push_back(kSettled, 1);
            cb_wait_front(kSettled, 1);
            cb_pop_front(kSettled, 1);
            unsettled_ = false;
        }
    }

    void hold() {
        if (!holding_) {
            tile_regs_acquire();
            holding_ = true;
        }
    }

    Slots inputs_, outputs_;
    // What the matrix unit is set up for, or zero after any other use of it.
    uint32_t product_shape_ = 0;
    bool holding_ = false, unsettled_ = false;
};

}  // namespace frnet
