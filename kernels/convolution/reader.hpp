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

// Fetches every other pixel from `x` on.
static void fetch_alternate(const Script& script, const Window& op, int32_t y, int32_t x, uint32_t count,
                            uint32_t to) {
    const uint32_t bytes = row_bytes(op.plane);
    const int32_t end = y < 0 || y >= int32_t(op.height) ? x : int32_t(op.width);
    for (; count > 0 && x < end; count--, x += 2, to += bytes) {
        fetch_pixels(script, op.plane, op.height, op.width, y, x, 1, to);
    }
    fetch_zeros(script, to, count * bytes);
}

// Lays a row out so that each tap's 32 pixels are consecutive: at stride 1 the 34 pixels around the
// stripe, and at stride 2 the 32 even pixels followed by the 33 odd ones.
static void fetch_window(const Script& script, const Window& op, const Block& block, uint32_t slot) {
    const int32_t y = block.y * op.stride + op.dy, x = block.stripe * kTile * op.stride, margin = op.taps / 2;
    if (op.stride == 1) {
        fetch_pixels(script, op.plane, op.height, op.width, y, x - margin, kTile + 2 * margin, slot);
        return;
    }
    fetch_alternate(script, op, y, x, kTile, slot);
    if (margin != 0) {
        fetch_alternate(script, op, y, x - 1, kTile + 1, slot + kTile * row_bytes(op.plane));
    }
}

}  // namespace frnet
