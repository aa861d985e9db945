#include <algorithm>

namespace frnet {

// Fetches pixels `x` to `x + count` of an image's row, with zeros for those outside the image.
static void fetch_pixels(const Script& script, const Plane& plane, int32_t height, int32_t width, int32_t y,
                         int32_t x, int32_t count, uint32_t to) {
    const uint32_t bytes = row_bytes(plane);
    for (const int32_t end = x + count; x < end;) {
        int32_t pixels = end - x;
        if (y < 0 || y >= height || x >= width) {
            fetch_zeros(script, to, pixels * bytes);
        } else if (x < 0) {
            pixels = std::min(pixels, -x);
            fetch_zeros(script, to, pixels * bytes);
        } else {
            pixels = std::min(std::min(pixels, width - x), int32_t(kTile - x % kTile));
            fetch(plane_row(script, plane, pixel_row(height, y, x)), to, pixels * bytes);
        }
        x += pixels;
        to += pixels * bytes;
    }
}

// Fetches the pixels of a row from the first that the stripe's taps read to the last.
static void fetch_window(const Script& script, const Window& op, const Block& block, uint32_t slot) {
    const int32_t y = block.y * op.stride + op.dy, x = block.stripe * kTile * op.stride - op.taps / 2;
    fetch_pixels(script, op.plane, op.height, op.width, y, x, (kTile - 1) * op.stride + op.taps, slot);
}

}  // namespace frnet
