// Counted NoC transfers, for the reader and the writer.
namespace frnet {

struct Traffic {
    uint32_t dram_bytes, l1_bytes, commands;
};
static Traffic reads, writes;

struct Place {
    uint64_t noc_address;
    bool in_dram;

    Place operator+(uint32_t bytes) const { return {noc_address + bytes, in_dram}; }
};

inline Place dram_page(uint32_t address, uint32_t page_bytes, uint32_t page) {
    const InterleavedAddrGen<true> pages{.bank_base_address = address, .page_size = page_bytes};
    return {pages.get_noc_addr(page), true};
}

// A byte of a buffer that is not a plane.
inline Place dram_byte(uint32_t address, uint32_t offset) {
    return dram_page(address, kPageBytes, offset / kPageBytes) + offset % kPageBytes;
}

inline uint32_t row_bytes(const Plane& plane) { return plane.width * kTileRowBytes; }

inline Plane moved(Plane plane, uint32_t address) {
    plane.address = address;
    return plane;
}

static Place plane_row(const Script& script, const Plane& plane, uint32_t row) {
    const uint32_t page = row / kTile, page_bytes = plane.width * kTileBytes;
    const uint32_t offset = row % kTile * row_bytes(plane);
    if (plane.cores == 0) {
        return dram_page(plane.address, page_bytes, page) + offset;
    }
    const uint32_t turn = page / plane.run;
    const uint32_t slot = turn / plane.cores * plane.run + page % plane.run;
    const auto owner = script.places[turn % plane.cores];
    return {get_noc_addr(owner.x, owner.y, plane.address + slot * page_bytes + offset), false};
}

inline void count(Traffic& traffic, Place place, uint32_t bytes) {
    (place.in_dram ? traffic.dram_bytes : traffic.l1_bytes) += bytes;
    traffic.commands++;
}

static void fetch(Place from, uint32_t to, uint32_t bytes) {
    noc_async_read(from.noc_address, to, bytes);
    count(reads, from, bytes);
}

static void send(uint32_t from, Place to, uint32_t bytes) {
    noc_async_write(from, to.noc_address, bytes);
    count(writes, to, bytes);
}

inline void await_fetches() {
    noc_async_read_barrier();
    asm volatile("" ::: "memory");
}

static void fetch_zeros(const Script& script, uint32_t to, uint32_t bytes) {
    const uint64_t zeros = get_noc_addr(address_of(script.zeros));
    for (uint32_t done = 0; done < bytes; done += sizeof script.zeros) {
        const uint32_t left = bytes - done;
        noc_async_read(zeros, to + done, left < sizeof script.zeros ? left : sizeof script.zeros);
    }
}

inline void fetch_table(const Script& script, const Block& block, void* to) {
    const uint32_t bytes = kTile * (walks_points(script) ? sizeof(uint32_t) : sizeof(Entry));
    const uint32_t offset = script.frame.tables[script.table].offset + block.index * bytes;
    fetch(dram_byte(script.tables, offset), address_of(to), bytes);
    await_fetches();
}

inline void signal(uint32_t cb) {
    asm volatile("fence" ::: "memory");
    cb_reserve_back(cb, 1);
    cb_push_back(cb, 1);
}

inline void await_signal(uint32_t cb) {
    cb_wait_front(cb, 1);
    cb_pop_front(cb, 1);
    asm volatile("fence" ::: "memory");
}

// Every core waits for the one that multicasts the weights, so its reader and its writer fetch half
// each, over both NoCs.
inline bool sends_weights(const Script& script) {
    return script.rectangle_count != 0 && get_arg_val<uint32_t>(kCoreIndex) == 0;
}

inline void fetch_weights(const Script& script, uint32_t first_page, uint32_t end_page) {
    for (uint32_t offset = first_page * kPageBytes; offset < end_page * kPageBytes; offset += kPageBytes) {
        fetch(dram_byte(script.weights_source, offset), script.weights_address + offset, kPageBytes);
    }
    await_fetches();
}

inline uint32_t pixel_row(uint32_t height, uint32_t y, uint32_t x) {
    return (x / kTile * height + y) * kTile + x % kTile;
}

// Lets `fill` start transfers into the next input slot, and hands it to the compute kernel.
template <class Fill>
inline void fill_slot(Slots& slots, Fill fill) {
    cb_reserve_back(kInputSlots, 1);
    fill(slots.next());
    await_fetches();
    cb_push_back(kInputSlots, 1);
}

// Lets `drain` start transfers out of the next output slot, and hands it back.
template <class Drain>
inline void drain_slot(Slots& slots, Drain drain) {
    cb_wait_front(kOutputSlots, 1);
    drain(slots.next());
    noc_async_writes_flushed();
    cb_pop_front(kOutputSlots, 1);
}

}  // namespace frnet
