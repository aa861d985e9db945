// The pack thread's side of a result: its passes of the vector unit, and its way out to L1.
// No other thread uses the vector unit, whose registers all threads would share.
namespace frnet {

enum class Combination { Multiply, Maximum, Replace };

#ifdef TRISC_PACK
// A result can fill its half, so each low term waits in the spare bits of its high one. It gives up
// its last bit for that, so that the first spare bit stays clear and the packer rounds nothing up.
constexpr int kLowTermShift = 17;

template <class Function>
sfpi_inline void split_after(Function function, uint32_t first_tile, uint32_t width, bool two_terms) {
    if (two_terms) {
        each_vector(first_tile, width, [=](int at) __attribute__((always_inline)) {
            const vFloat value = function(dst_reg[at]), high = rounded(value);
            const vInt low = shifted_down(bits_of(rounded(mad(high, -1.0f, value))), kLowTermShift);
            dst_reg[at] = from_bits(bits_of(high) | low);
        });
    } else {
        each_vector(first_tile, width,
                    [=](int at) __attribute__((always_inline)) { dst_reg[at] = rounded(function(dst_reg[at])); });
    }
}

// No layer ends in a sigmoid.
__attribute__((noinline)) static void split(Activation activation, uint32_t first_tile, uint32_t width, bool two_terms) {
    if (activation == Activation::Relu) {
        split_after([](vFloat x) __attribute__((always_inline)) { return relu(x); }, first_tile, width, two_terms);
    } else if (activation == Activation::HardSwish) {
        split_after([](vFloat x) __attribute__((always_inline)) { return hard_swish(x); }, first_tile, width, two_terms);
    } else {
        split_after([](vFloat x) __attribute__((always_inline)) { return x; }, first_tile, width, two_terms);
    }
}

__attribute__((noinline)) static void raise_low_terms(uint32_t first_tile, uint32_t width) {
    each_vector(first_tile, width, [](int at) __attribute__((always_inline)) {
        dst_reg[at] = from_bits(bits_of(dst_reg[at]) << kLowTermShift);
    });
}

// Calls `pack(term)` for each term of the activated result, while the tiles hold that term.
template <class PackTerm>
inline void each_term(Activation activation, uint32_t first_tile, uint32_t width, uint32_t terms, PackTerm pack) {
    split(activation, first_tile, width, terms == 2);
    for (uint32_t term = 0; term < terms; term++) {
        if (term != 0) {
            raise_low_terms(first_tile, width);
        }
        pack(term);
    }
}

// Combines a tile with the sum of the one or two tiles from `operand` on.
static void combine_tile(Combination combination, uint32_t tile, uint32_t operand, uint32_t terms) {
    const uint32_t own = tile * kVectorsPerTile, high = operand * kVectorsPerTile, low = high + kVectorsPerTile;
    const auto update = [=](auto function) __attribute__((always_inline)) {
        each_vector(0, 1, [=](int at) __attribute__((always_inline)) { dst_reg[own + at] = function(at); });
    };
    const auto sum = [=](int at) __attribute__((always_inline)) { return mad(dst_reg[high + at], 1.0f, dst_reg[low + at]); };
    if (terms == 1 && combination == Combination::Replace) {
        update([=](int at) __attribute__((always_inline)) { return vFloat(dst_reg[high + at]); });
    } else if (terms == 1) {
        update([=](int at) __attribute__((always_inline)) { return larger(dst_reg[own + at], dst_reg[high + at]); });
    } else if (combination == Combination::Replace) {
        update(sum);
    } else if (combination == Combination::Maximum) {
        update([=](int at) __attribute__((always_inline)) { return larger(dst_reg[own + at], sum(at)); });
    } else {
        update([=](int at) __attribute__((always_inline)) { return mad(dst_reg[own + at], sum(at), 0.0f); });
    }
}

static void activate(const Activate& op, uint32_t first_tile) {
    const auto apply = [&](auto function) __attribute__((always_inline)) {
        each_vector(first_tile, op.width,
                    [=](int at) __attribute__((always_inline)) { dst_reg[at] = function(dst_reg[at]); });
    };
    switch (op.activation) {
        case Activation::None: break;
        case Activation::Relu: apply([](vFloat x) __attribute__((always_inline)) { return relu(x); }); break;
        case Activation::HardSwish: apply([](vFloat x) __attribute__((always_inline)) { return hard_swish(x); }); break;
        case Activation::Sigmoid:
            each_vector(first_tile, op.width, [](int at) __attribute__((always_inline)) {
                if (at % 2 == 0) {
                    const Pair result = sigmoid({dst_reg[at], dst_reg[at + 1]});
                    dst_reg[at] = result.a;
                    dst_reg[at + 1] = result.b;
                }
            });
            break;
    }
}

inline void pack_to(uint32_t address) { get_local_cb_interface(kPacked).fifo_wr_ptr = address >> 4; }

__attribute__((noinline)) static void pack_tiles(uint32_t first_tile, uint32_t count, uint32_t to) {
    pack_to(to);
    for (uint32_t tile = 0; tile < count; tile++) {
        pack_tile<true>(first_tile + tile, kPacked, tile);
    }
}

class Finisher {
public:
    explicit Finisher(const Script& script) : frame_(script.frame), outputs_(script.outputs) {}

    // Lets `fill` pack into the next output slot, and hands it to the writer.
    template <class Fill>
    void output(Fill fill) {
        cb_reserve_back(kOutputSlots, 1);
        fill(outputs_.next());
        cb_push_back(kOutputSlots, 1);
    }

    template <class AfterKeeping>
    void pack(const Pack& op, uint32_t first_tile, AfterKeeping after_keeping) {
        const uint32_t width = op.plane.width, kept = op.kept, stored = op.stored;
        each_term(op.activation, first_tile, width, kept == 2 || stored == 2 ? 2 : 1, [&](uint32_t term) {
            if (term < kept) {
                pack_tiles(first_tile, width, op.tiles[term]);
                after_keeping(term);
            }
            if (term < stored) {
                switch (width) {
                    case 1: store<1>(first_tile); break;
                    case 2: store<2>(first_tile); break;
                    default: store<4>(first_tile); break;
                }
                pack_untilize_uninit(kPacked);
            }
        });
    }

    // In point_chain/compute.hpp.
    void classify(uint32_t first_tile);

private:
    // Fills an output slot with rows, straight from the accumulator.
    template <uint32_t width>
    void store(uint32_t first_tile) {
        constexpr bool kNarrow = false, kDense = false, kSetsAddressing = false;
        pack_untilize_dest_init<width, width, kNarrow, kTile, kDense, kSetsAddressing>(kPacked);
        output([=](uint32_t slot) {
            pack_to(slot);
            pack_untilize_dest<width, width>(kPacked, 1, 0, first_tile);
        });
    }

    const Frame& frame_;
    Slots outputs_;
};
#endif

}  // namespace frnet
