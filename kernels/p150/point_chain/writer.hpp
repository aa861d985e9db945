namespace frnet {

constexpr uint32_t kResultBytes = 8 * kTile;

inline void send_results(const Script& script, const Block& block, uint32_t slot) {
    if (script.frame.wants_probabilities) {
        send(slot, dram_byte(script.probabilities, block.index * 2 * kTileBytes), 2 * kTileBytes);
    }
    send(slot + 2 * kTileBytes, dram_byte(script.results, block.index * kResultBytes), kResultBytes);
}

}  // namespace frnet
