// Tile work that every family shares. The unpack, math and pack threads each run all of it.
// tt_backend/src/planner/cost/threads.rs follows the same steps.
//
// Results take the accumulator's halves in turn. A complete one waits in its half while the next
// one's rows are tilized through the other. The pack thread finishes it once the next one's products
// begin, so the vector unit and the packer work while the matrix unit does.
namespace frnet {

// The runtime's asserts check each tile against its buffer's end, and these roam over all of L1.
inline void widen_format_buffers() {
    UNPACK((get_local_cb_interface(kLeft).fifo_limit = MEM_L1_SIZE >> 4));
    UNPACK((get_local_cb_interface(kRight).fifo_limit = MEM_L1_SIZE >> 4));
}

inline void unpack_from(uint32_t cb, uint32_t address) {
    UNPACK((get_local_cb_interface(cb).fifo_rd_ptr = address >> 4));
}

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
    explicit Engine(const Script& script) :
#ifdef TRISC_PACK
        finisher(script),
#endif
        inputs_(script.inputs) {}

#ifdef TRISC_PACK
    Finisher finisher;
#endif
    uint32_t tile_products = 0, matrix_phases = 0;

    // Where the result in the making lies.
    uint32_t first_tile() const { return half_.first_tile; }

    // `held` counts the slots that are taken and not yet freed, this one included.
    uint32_t take_input(uint32_t held = 1) {
        cb_wait_front(kInputSlots, held);
        return inputs_.next();
    }
    void free_input() { cb_pop_front(kInputSlots, 1); }

    // After this, `tilize` turns 32 rows, `pitch` tiles' widths apart, into a row of tiles. The units
    // stay set up for that until the next product.
    __attribute__((noinline)) void begin_tilizing(uint32_t pitch) {
        if (pitch != tilize_pitch_) {
            end_tilizing();
            tilize_init(kLeft, pitch, kPacked);
            tilize_pitch_ = pitch;
            product_shape_ = 0;
            unsettled_ = true;
        }
    }

    // The packer empties one quarter while the next tiles are copied into the other.
    __attribute__((noinline)) void tilize(uint32_t from, uint32_t width, uint32_t to) {
        unpack_from(kLeft, from);
        UNPACK((llk_unpack_tilize_block(kLeft, width)));
        const uint32_t count = width < kQuarterTiles ? width : kQuarterTiles;
        for (uint32_t done = 0; done < width; done += count) {
            const Part quarter = next_quarter(half_);
            MATH((claim(quarter)));
            for (uint32_t tile = 0; tile < count; tile++) {
                MATH((llk_math_eltwise_unary_datacopy<DataCopyType::A2D, DST_ACCUM_MODE, BroadcastType::NONE, UnpackToDestEn>(
                    quarter.first_tile + tile, kLeft)));
            }
            hand_over(quarter);
            PACK((pack_tiles(quarter.first_tile, count, to + done * kTileBytes)));
            PACK((give_back(quarter)));
        }
    }

    void load(const Transfer& op) {
        begin_tilizing(op.plane.width);
        tilize(take_input(), op.plane.width, op.tiles);
        free_input();
    }

    // The left operand's tiles are a ring, which starts at tile `first`.
    void multiply(const Product& op, uint32_t first) {
        const uint32_t width = op.width, depth = op.depth, transposed = op.transposed;
        end_tilizing();
        if (const uint32_t shape = 2 * width + transposed; shape != product_shape_) {
            UNPACK((llk_unpack_AB_matmul_init(kLeft, kRight, transposed, width, 1, 1)));
            product_shape_ = shape;
            MATH((matrix_unit_.forget()));
        }
        MATH((matrix_unit_.multiply(op, 0, 0)));
        if (op.awaited_terms != 0 && waiting_ == nullptr) {
            settle();
        } else if (!has_begun_) {
            finish(op.awaited_terms);
        }
        hold();
        if (op.in_other_half && !holds_other_) {
            MATH((claim(other_half(half_)), fill_with_zeros(other_half(half_))));
            holds_other_ = true;
        }
        unpack_from(kLeft, op.left);
        unpack_from(kRight, op.right);
        for (uint32_t k = 0, tile = first; k < depth; k++, tile = tile + 1 == depth ? 0 : tile + 1) {
            UNPACK((llk_unpack_AB_matmul(kLeft, kRight, tile, k * width, width, 1, 1)));
        }
        MATH((matrix_unit_.multiply(op, (op.in_other_half ? other_half(half_) : half_).first_tile, depth)));
        tile_products += depth * width;
        matrix_phases += depth * width * op.phases;
    }

    // Lends the result in the making to the pack thread for `change`. More products may follow.
    template <class Change>
    void lend(Change change) {
        hold();
        hand_over(half_);
        if (holds_other_) {
            hand_over(other_half(half_));
        }
        change();
        PACK((give_back(half_)));
        if (holds_other_) {
            PACK((give_back(other_half(half_))));
        }
        holds_ = holds_other_ = false;
    }

    // Copies each of some tiles in turn to a quarter of the other half, with its low term after it,
    // and calls `use(tile, operand, terms)` with its place there. Only a maximum may have no low term.
    template <class Use>
    void for_each_operand(uint32_t high, uint32_t low, uint32_t tiles, Use use) {
        settle();
        copy_init(kLeft);
        product_shape_ = 0;
        const uint32_t terms = low != 0 ? 2 : 1;
        for (uint32_t tile = 0; tile < tiles; tile++) {
            const Part quarter = next_quarter(other_half(half_));
            MATH((claim(quarter)));
            for (uint32_t term = 0; term < terms; term++) {
                unpack_from(kLeft, term ? low : high);
                copy_tile(kLeft, tile, quarter.first_tile + term);
            }
            hand_over(quarter);
            use(tile, quarter.first_tile, terms);
            PACK((give_back(quarter)));
        }
    }

    __attribute__((noinline)) void combine(Combination combination, uint32_t high, uint32_t low, uint32_t width) {
        for_each_operand(high, low, width, [&](uint32_t tile, uint32_t operand, uint32_t terms) {
            PACK((combine_tile(combination, first_tile() + tile, operand, terms)));
        });
    }

    // The result is complete. `op`, which packs or classifies it, waits for `finish`.
    void set_aside(const Op& op) {
        hold();
        MATH((pass_on(half_)));
        waiting_ = &op;
        half_ = other_half(half_);
        has_begun_ = holds_ = false;
    }

    // Finishes the result that waits, if one does. The unpacker is held back until all earlier tiles
    // are in L1, and `awaited_terms` of this result.
    __attribute__((noinline)) void finish(uint32_t awaited_terms) {
        if (awaited_terms == 0) {
            settle();
        }
        if (waiting_ == nullptr) {
            return;
        }
        const bool is_packed = waiting_->kind == Kind::Pack;
        const auto after_keeping = [&](uint32_t term) {
            unsettled_ = true;
            if (term + 1 == awaited_terms) {
                settle();
            }
        };
#ifdef TRISC_PACK
        const Part half = other_half(half_);
        receive(half);
        if (is_packed) {
            finisher.pack(waiting_->pack, half.first_tile, after_keeping);
        } else {
            finisher.classify(half.first_tile);
        }
        give_back(half);
#else
        for (uint32_t term = 0; is_packed && term < waiting_->pack.kept; term++) {
            after_keeping(term);
        }
#endif
        waiting_ = nullptr;
    }

private:
    void end_tilizing() {
        if (tilize_pitch_ != 0) {
            tilize_uninit(kLeft, kPacked);
            tilize_pitch_ = 0;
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
        if (!holds_) {
            MATH((claim(half_)));
        }
        if (!has_begun_) {
            MATH((fill_with_zeros(half_)));
        }
        has_begun_ = holds_ = true;
    }

    static void hand_over(Part part) {
        MATH((pass_on(part)));
        PACK((receive(part)));
    }

    Part next_quarter(Part half) {
        turn_ ^= kQuarterTiles;
        return {half.first_tile + turn_, kQuarterTiles};
    }

    Slots inputs_;
#ifdef TRISC_MATH
    MatrixUnit matrix_unit_;
#endif
    // What shape of product the units are set up for, or zero after any other use of them.
    uint32_t product_shape_ = 0;
    // The same for tilizing.
    uint32_t tilize_pitch_ = 0;
    Part half_{0, kHalfTiles};
    uint32_t turn_ = 0;
    // What is still to be done with the result in the other half.
    const Op* waiting_ = nullptr;
    bool has_begun_ = false, holds_ = false, holds_other_ = false, unsettled_ = false;
};

}  // namespace frnet
