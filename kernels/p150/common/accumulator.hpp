// Who may use which part of the accumulator, whose eight tiles are two halves of two quarters each.
//
// The math thread claims a part, fills it and passes it on. The pack thread receives it, runs the
// vector unit and the packer over it, and gives it back. Each quarter has a semaphore, which is one
// from its passing on until it is given back. Metalium's own `tile_regs_*` hand over the halves in
// strict turn, so that no result could wait in one while rows are tilized through the other.
namespace frnet {

constexpr uint32_t kHalfTiles = 4, kQuarterTiles = 2;

struct Part {
    uint32_t first_tile, tiles;
};

inline Part other_half(Part half) { return {half.first_tile ^ kHalfTiles, kHalfTiles}; }

// The quarters have semaphores 0 to 3, which nothing else that we call uses. ttsim takes only one
// semaphore in an instruction.
template <class Use>
inline void each_semaphore(Part part, Use use) {
    for (uint32_t tile = part.first_tile; tile < part.first_tile + part.tiles; tile += kQuarterTiles) {
        use(1u << (tile / kQuarterTiles));
    }
}

#ifdef TRISC_MATH
inline void share_accumulator() {
    each_semaphore({0, 2 * kHalfTiles}, [](uint32_t semaphore) { TT_SEMINIT(1, 0, semaphore); });
}

inline void claim(Part part) {
    each_semaphore(part, [](uint32_t semaphore) {
        TT_SEMWAIT(p_stall::STALL_MATH | p_stall::STALL_SYNC, semaphore, p_stall::STALL_ON_MAX);
    });
}

inline void fill_with_zeros(Part half) {
    TT_ZEROACC(p_zeroacc::CLR_HALF, DST_ACCUM_MODE, 0, ADDR_MOD_1, half.first_tile / kHalfTiles);
}

inline void pass_on(Part part) {
    TTI_STALLWAIT(p_stall::STALL_SYNC, p_stall::MATH);
    each_semaphore(part, [](uint32_t semaphore) { TT_SEMPOST(semaphore); });
}
#endif

#ifdef TRISC_PACK
inline void receive(Part part) {
    each_semaphore(part, [](uint32_t semaphore) {
        TT_SEMWAIT(p_stall::STALL_TDMA | p_stall::STALL_SFPU | p_stall::STALL_SYNC, semaphore, p_stall::STALL_ON_ZERO);
    });
}

inline void give_back(Part part) {
    TTI_STALLWAIT(p_stall::STALL_SYNC, p_stall::PACK | p_stall::WAIT_SFPU);
    each_semaphore(part, [](uint32_t semaphore) { TT_SEMGET(semaphore); });
}
#endif

}  // namespace frnet
