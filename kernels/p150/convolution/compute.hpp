// A core slides down a stripe with the last three input rows tilized in a ring, so that it reads
// each row once.
namespace frnet {

template <class InRing>
inline uint32_t ring_offset(const InRing& op, const Block& block) {
    return (block.y * op.stride + op.dy + 3) % 3 * op.ring_pitch;
}

inline void load_window(Engine& engine, const Window& op, const Block& block) {
    const uint32_t width = op.plane.width, to = op.to + ring_offset(op, block);
    // At stride 2, a pitch of two pixels takes every other one.
    engine.begin_tilizing(op.stride * width);
    const uint32_t slot = engine.take_input();
    for (uint32_t tap = 0; tap < op.taps; tap++) {
        engine.tilize(slot + tap * width * kTileRowBytes, width, to + tap * op.tap_pitch);
    }
    engine.free_input();
}

}  // namespace frnet
