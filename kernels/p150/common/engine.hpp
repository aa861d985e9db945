// Tile work that every family shares. The unpack, math and pack threads each run all of it.
namespace frnet {

enum class Combination { Multiply, Maximum, Replace };

#ifdef TRISC_MATH
// Leaves the high terms of `function` of the first half there, and any low ones in the second.
template <class Function>
sfpi_inline void split_after(Function function, uint32_t width, bool two_terms) {
    if (two_terms) {
        each_vector(0, width, [=] {
            const vFloat value = function(dst_reg[0]), high = rounded(value);
            dst_reg[0] = high;
            dst_reg[kSecondHalf * kVectorsPerTile] = rounded(mad(high, -1.0f, value));
        });
    } else {
        each_vector(0, width, [=] { dst_reg[0] = rounded(function(dst_reg[0])); });
    }
}

// No layer ends in a sigmoid.
static void split(Activation activation, uint32_t width, bool two_terms) {
    if (activation == Activation::Relu) {
        split_after([](vFloat x) __attribute__((always_inline)) { return relu(x); }, width, two_terms);
    } else if (activation == Activation::HardSwish) {
        split_after([](vFloat x) __attribute__((always_inline)) { return hard_swish(x); }, width, two_terms);
    } else {
        split_after([](vFloat x) __attribute__((always_inline)) { return x; }, width, two_terms);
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
        case Combination::Multiply: each_vector(tile, 1, [=] { dst_reg[0] = mad(dst_reg[0], operand(), 0.0f); }); break;
        case Combination::Maximum: each_vector(tile, 1, [=] { dst_reg[0] = larger(dst_reg[0], operand()); }); break;
        case Combination::Replace: each_vector(tile, 1, [=] { dst_reg[0] = operand(); }); break;
    }
}

static void activate(Activation activation, uint32_t width) {
    switch (activation) {
        case Activation::None: break;
        case Activation::Relu: each_vector(0, width, [] { dst_reg[0] = relu(dst_reg[0]); }); break;
        case Activation::HardSwish: each_vector(0, width, [] { dst_reg[0] = hard_swish(dst_reg[0]); }); break;
        case Activation::Sigmoid: each_vector(0, width, [] { dst_reg[0] = sigmoid(dst_reg[0]); }); break;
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

    uint32_t tile_products = 0, matrix_phases = 0;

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

    // Between these two, `tilize` turns 32 rows, `pitch` tiles' widths apart, into a row of tiles.
    __attribute__((noinline)) void begin_tilizing(uint32_t pitch) {
        tilize_init(kLeft, pitch, kPacked);
        product_shape_ = 0;
    }
    __attribute__((noinline)) void end_tilizing() {
        tilize_uninit(kLeft, kPacked);
        unsettled_ = true;
    }

    // Unlike `tilize_block`, this hands the accumulator to the packer once, and not for each tile.
    __attribute__((noinline)) void tilize(uint32_t from, uint32_t width, uint32_t to) {
        unpack_from(kLeft, from);
        UNPACK((llk_unpack_tilize_block(kLeft, width)));
        tile_regs_acquire();
        for (uint32_t tile = 0; tile < width; tile++) {
            MATH((llk_math_eltwise_unary_datacopy<DataCopyType::A2D, DST_ACCUM_MODE, BroadcastType::NONE, UnpackToDestEn>(
                tile, kLeft)));
        }
        tile_regs_commit();
        tile_regs_wait();
        pack_tiles(0, width, to);
        tile_regs_release();
    }

    void load(const Transfer& op) {
        begin_tilizing(op.plane.width);
        tilize(take_input(), op.plane.width, op.tiles);
        free_input();
        end_tilizing();
    }

    void multiply(const Product& op, uint32_t left) {
        const uint32_t width = op.width, depth = op.depth, transposed = op.transposed;
        settle();
        hold();
        if (const uint32_t shape = 2 * width + transposed; shape != product_shape_) {
            UNPACK((llk_unpack_AB_matmul_init(kLeft, kRight, transposed, width, 1, 1)));
            product_shape_ = shape;
            MATH((matrix_unit_.forget()));
        }
        unpack_from(kLeft, left);
        unpack_from(kRight, op.right);
        for (uint32_t k = 0; k < depth; k++) {
            UNPACK((llk_unpack_AB_matmul(kLeft, kRight, k, k * width, width, 1, 1)));
        }
        MATH((matrix_unit_.multiply(op)));
        tile_products += depth * width;
        matrix_phases += depth * width * op.phases;
    }

    // Copies each of some tiles in turn to the start of the second half, with its low term after it,
    // and calls `use(tile, terms)`. Only a maximum may have no low term.
    template <class Use>
    void for_each_operand(uint32_t high, uint32_t low, uint32_t tiles, Use use) {
        settle();
        hold();
        copy_init(kLeft);
        product_shape_ = 0;
        const uint32_t terms = low != 0 ? 2 : 1;
        for (uint32_t tile = 0; tile < tiles; tile++) {
            for (uint32_t term = 0; term < terms; term++) {
                unpack_from(kLeft, term ? low : high);
                copy_tile(kLeft, tile, kSecondHalf + term);
            }
            use(tile, terms);
        }
    }

    __attribute__((noinline)) void combine(Combination combination, uint32_t high, uint32_t low, uint32_t width) {
        for_each_operand(high, low, width, [=](uint32_t tile, uint32_t terms) {
            MATH((combine_tile(combination, tile, terms)));
        });
    }

    // Between these two, `pack_tiles` copies tiles of the accumulator to L1.
    __attribute__((noinline)) void begin_packing(Activation activation, uint32_t width, bool two_terms) {
        MATH((split(activation, width, two_terms)));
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
        const uint32_t width = op.plane.width, kept = op.kept, stored = op.stored;
        begin_packing(op.activation, width, kept == 2 || stored == 2);
        for (uint32_t term = 0; term < kept; term++) {
            pack_tiles(term * kSecondHalf, width, op.tiles[term]);
        }
        if (stored != 0) {
            switch (width) {
                case 1: store<1>(stored); break;
                case 2: store<2>(stored); break;
                default: store<4>(stored); break;
            }
            pack_untilize_uninit(kPacked);
        }
        end_packing();
    }

private:
    // Fills an output slot with the rows of each term, straight from the accumulator.
    template <uint32_t width>
    void store(uint32_t terms) {
        constexpr bool kNarrow = false, kDense = false, kSetsAddressing = false;
        pack_untilize_dest_init<width, width, kNarrow, kTile, kDense, kSetsAddressing>(kPacked);
        for (uint32_t term = 0; term < terms; term++) {
            pack_to(take_output());
            pack_untilize_dest<width, width>(kPacked, 1, 0, term * kSecondHalf);
            send_output();
        }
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
#ifdef TRISC_MATH
    MatrixUnit matrix_unit_;
#endif
    // What shape of product the units are set up for, or zero after any other use of them.
    uint32_t product_shape_ = 0;
    bool holding_ = false, unsettled_ = false;
};

}  // namespace frnet
