// One module of kernels. It is compiled with PRECISE and without, as the PTX is.
#include "hardware.h"

namespace {
#ifdef PRECISE
constexpr bool IS_PRECISE = true;
#else
constexpr bool IS_PRECISE = false;
#endif
#include <kernels.cu>
}  // namespace
