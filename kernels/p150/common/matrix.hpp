// The math thread's side of a product. Metalium's `matmul_block` has one fidelity for a whole
// kernel, so this chooses it for each product, and throttles on the firmware's request as that does.
#ifdef TRISC_MATH
namespace frnet {

class MatrixUnit {
public:
    // To be called after any other use of the unit, and when the products' shape changes.
    void forget() { sequence_ = 0; }

    // Of no steps, it only sets the unit up, which it can do before the operands are there.
    __attribute__((noinline)) void multiply(const Product& op, uint32_t first_tile, uint32_t steps) {
        if (op.phases == 2) {
            multiply_at<MathFidelity::HiFi2>(op, first_tile, steps);
        } else {
            multiply_at<MathFidelity::HiFi3>(op, first_tile, steps);
        }
    }

private:
    template <MathFidelity fidelity>
    void multiply_at(const Product& op, uint32_t first, uint32_t steps) {
        const uint32_t width = op.width, transposed = op.transposed;
        uint32_t k = 0;
        do {
            if (*throttle_ptr % 2 != 0) {
                step<fidelity, MM_THROTTLE_MAX>(first, width, transposed, steps != 0);
            } else {
                step<fidelity, MM_THROTTLE>(first, width, transposed, steps != 0);
            }
        } while (++k < steps);
    }

    template <MathFidelity fidelity, int throttle>
    void step(uint32_t first, uint32_t width, uint32_t transposed, bool has_operands) {
        constexpr uint32_t sequence = uint32_t(fidelity) << 8 | throttle;
        if (sequence_ != sequence) {
            llk_math_matmul_init<fidelity, throttle>(kLeft, kRight, transposed, width, 1);
            sequence_ = sequence;
        }
        if (has_operands) {
            llk_math_matmul<fidelity, throttle>(first, width, 1);
        }
    }

    // Which sequence of instructions the unit holds.
    uint32_t sequence_ = 0;
};

}  // namespace frnet
#endif
