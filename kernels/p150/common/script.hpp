// A program as the three kernels of a core see it. tt_backend/src/card/words.rs mirrors it.
// The host joins a kernel's files into one source, so they do not include each other.
#include <cstdint>

namespace frnet {

constexpr uint32_t kTile = 32;
constexpr uint32_t kTileBytes = 2048;
constexpr uint32_t kTileRowBytes = 64;
constexpr uint32_t kPageBytes = 8192;
// Reads from DRAM start at multiples of this many words.
constexpr uint32_t kAlignedWords = 16;
constexpr uint32_t kNoTable = 0xFFFFFFFF;
// The tables that hold a pixel for each point: for all points, and for those whose labels are wanted.
constexpr uint32_t kPointsTable = 0, kWantedTable = 17;

// Circular buffers. The first three only give formats, and are pointed at the tiles of the moment.
// The others only count: their data is wherever the plan placed it.
constexpr uint32_t kLeft = 0, kRight = 1, kPacked = 2;
constexpr uint32_t kInputSlots = 3, kOutputSlots = 4, kSettled = 5;
constexpr uint32_t kComputeMayStart = 6, kWriterMayStart = 7, kReaderDone = 8, kComputeDone = 9, kWeightsFetched = 10;

enum Argument { kScriptSource, kScriptBytes, kScriptAddress, kCoreIndex };

// In DRAM if `cores` is zero, and otherwise dealt to the cores' L1 in runs of pages.
struct Plane {
    uint32_t address, width, cores, run;
};

enum class Rows : uint32_t { Own, Stripe, Sampled, Scattered, Span, Uploaded };
enum class Activation : uint32_t { None, Relu, HardSwish, Sigmoid };
enum class Kind : uint32_t { Load, Window, Product, Activate, Scale, Blend, Pack, Maximum, Classify, Clear };

struct Transfer {
    Plane plane;
    uint32_t tiles;
    Rows rows;
    uint32_t height, width, shift, lower, pixels;
};
struct Window {
    Plane plane;
    uint32_t height, width, stride;
    int32_t dy;
    uint32_t taps, to, tap_pitch, ring_pitch;
};
struct Product {
    uint32_t left, right, depth, width, in_other_half, transposed, stride;
    int32_t dy;
    uint32_t ring_pitch, phases, awaited_terms;
};
struct Activate {
    Activation activation;
    uint32_t width;
};
struct Scale {
    uint32_t high, low, width;
};
struct Blend {
    uint32_t fractions, width;
};
// The first `kept` terms go to tiles of the workspace, and the first `stored` to planes.
struct Pack {
    Activation activation;
    uint32_t kept, tiles[2];
    uint32_t stored, planes[2];
    // The result's width, and where the planes lie but for their addresses.
    Plane plane;
    Rows rows;
};
// An address of zero means that there is no low term.
struct Maximum {
    Plane from;
    uint32_t from_low;
    Plane to;
    uint32_t to_low;
    Rows rows;
};
// A maximum takes two rounds at a time, since a DRAM bank serves a request for two rows as fast as
// one for a single row. Rows one tile wide share their vectors, and so cannot be told apart.
inline bool takes_two_rounds(const Maximum& op, uint32_t rounds_left) { return op.from.width > 1 && rounds_left > 1; }

struct Clear {
    Plane plane;
    uint32_t pages, zeros;
};

struct Op {
    Kind kind;
    union {
        Transfer transfer;
        Window window;
        Product product;
        Activate activate;
        Scale scale;
        Blend blend;
        Pack pack;
        Maximum maximum;
        Clear clear;
        uint32_t words[15];
    };
};

// `count` rows, and the row to which their maximum goes. The `leading` ones follow on from `first`,
// and the others from `second`.
struct Entry {
    uint32_t first, second;
    uint16_t leading, count;
    uint32_t target;

    uint32_t row(uint32_t index) const { return index < leading ? first + index : second + index - leading; }
};

struct Frame {
    uint32_t wants_probabilities, filter_classes, filter_threshold, first_feature_page;
    struct {
        uint32_t offset, blocks;
    } tables[22];
};

struct Sample {
    uint32_t start, loaded, reader_end, compute_end, writer_end, blocks, tile_products;
    uint32_t dram_read_bytes, dram_written_bytes, l1_read_bytes, l1_written_bytes;
    uint32_t read_commands, write_commands, matrix_phases, linked_commands, unused;
};

struct Ring {
    uint32_t address, slot_bytes, slots;
};

struct Rectangle {
    uint32_t x0, y0, x1, y1, receivers;
};

struct Script {
    // Room that the kernels fill, aligned for reads from DRAM.
    Frame frame;
    union {
        uint32_t pixels[kTile];
        Entry entries[kTile];
    } reader_table;
    Entry writer_table[kTile];
    Sample sample;
    uint8_t zeros[512];

    uint32_t table, image_blocks, height, width, cores, run;
    // The table that lists the image's needed blocks, and where this core's share of it goes.
    uint32_t needed_table, needed_address;
    uint32_t clear_count, warm_up_count, op_count;
    Ring inputs, outputs;
    uint32_t weights_source, weights_address, weights_pages;
    uint32_t tables, results, probabilities;
    uint32_t samples, samples_page_bytes, program;
    uint32_t rectangle_count;
    Rectangle rectangles[2];
    struct {
        uint8_t x, y;
    } places[160];
    Op ops[];
};

inline bool walks_points(const Script& script) { return script.table == kPointsTable || script.table == kWantedTable; }

struct Block {
    uint32_t index, stripe, y;
};

// Hands out a ring's slots in turn.
class Slots {
public:
    explicit Slots(const Ring& ring) : ring_(ring) {}

    uint32_t next() {
        const uint32_t address = ring_.address + position_ * ring_.slot_bytes;
        position_ = position_ + 1 == ring_.slots ? 0 : position_ + 1;
        return address;
    }

private:
    Ring ring_;
    uint32_t position_ = 0;
};

inline Script& own_script() {
    asm volatile("" ::: "memory");
    return *reinterpret_cast<Script*>(get_arg_val<uint32_t>(kScriptAddress));
}

inline uint32_t address_of(const void* data) { return reinterpret_cast<uintptr_t>(data); }

inline uint32_t cycles() { return *reinterpret_cast<volatile uint32_t*>(RISCV_DEBUG_REG_WALL_CLOCK_L); }

// A core's share of the list of needed blocks. Its copy starts at entry `copied_from`, which is
// aligned for a read from DRAM.
struct Share {
    uint32_t first, end, copied_from;
};

inline Share own_share(const Script& script) {
    const uint32_t count = script.frame.tables[script.needed_table].blocks;
    const uint32_t each = (count + script.cores - 1) / script.cores;
    const uint32_t first = get_arg_val<uint32_t>(kCoreIndex) * each;
    return {first, first + each < count ? first + each : count, first / kAlignedWords * kAlignedWords};
}

// Calls `begin(block)` for each block that this core owns, then `step(op, block)` for its ops.
template <class Begin, class Step>
inline void walk(const Script& script, Begin begin, Step step) {
    const Op* const warm_up = script.ops + script.clear_count;
    const Op* const steady = warm_up + script.warm_up_count;
    const Op* const end = steady + script.op_count;
    uint32_t count = script.table == kNoTable ? script.image_blocks : script.frame.tables[script.table].blocks;
    uint32_t run = script.run;
    uint32_t first = get_arg_val<uint32_t>(kCoreIndex) * run;
    const uint32_t* needed = nullptr;
    uint32_t copied_from = 0;
    if (script.needed_table != kNoTable) {
        // The share is the core's only run.
        const Share share = own_share(script);
        first = share.first;
        count = run = share.end;
        needed = reinterpret_cast<const uint32_t*>(script.needed_address);
        copied_from = share.copied_from;
    }
    for (; first < count; first += script.cores * run) {
        uint32_t previous = 0;
        for (uint32_t place = first; place < count && place < first + run; place++) {
            const uint32_t index = needed ? needed[place - copied_from] : place;
            const Block block{index, index / script.height, index % script.height};
            const bool continues = place != first && index == previous + 1 && block.y != 0;
            begin(block);
            for (const Op* op = continues ? steady : warm_up; op != end; op++) {
                step(*op, block);
            }
            previous = index;
        }
    }
}

}  // namespace frnet
