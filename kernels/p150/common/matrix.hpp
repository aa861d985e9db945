// The math thread's side of a product. Metalium's `matmul_block` has one fidelity for a whole
// kernel, so this chooses it for each product, and throttles on the firmware's request as that does.
#ifdef TRISC_MATH
namespace frnet {

class MatrixUnit {
public:
    // To be called after any other use of the unit, and when the products' shape changes.
    void forget() { sequence_ = 0; }

    void multiply(const Product& op) {
        if (op.phases == 2) {
            multiply_at<MathFidelity::HiFi2>(op);
        } else {
            multiply_at<MathFidelity::HiFi3>(op);
        }
    }

private:
    template <MathFidelity fidelity>
    void multiply_at(const Product& op) {
        const uint32_t depth = op.depth, width = op.width, first = op.first_tile, transposed = op.transposed;
        for (uint32_t k = 0; k < depth; k++) {
            if (*throttle_ptr % 2 != 0) {
                step<fidelity, MM_THROTTLE_MAX>(first, width, transposed);
            } else {
                step<fidelity, MM_THROTTLE>(first, width, transposed);
            }
        }
    }

    template <MathFidelity fidelity, int throttle>
    void step(uint32_t first, uint32_t width, uint32_t transposed) {
        constexpr uint32_t sequence = uint32_t(fidelity) << 8 | throttle;
        if (sequence_ != sequence) {
            llk_math_matmul_init<fidelity, throttle>(kLeft, kRight, transposed, width, 1);
            sequence_ = sequence;
        }
        llk_math_matmul<fidelity, throttle>(first, width, 1);
    }

    // Which sequence of instructions the unit holds.
    uint32_t sequence_ = 0;
};

}  // namespace frnet
#endif
