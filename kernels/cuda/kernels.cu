// Every kernel of a frame. Tensors are fp16, or fp32 if PRECISE is defined, and sums are always fp32.
// Counts that change with the frame are read from device memory, so one graph serves every frame.
// crates/cuda_backend/src/arguments.rs mirrors each kernel's arguments.
#ifdef __CUDACC__
#include "hardware.h"
#endif

#include "cells.h"
#include "classify.h"
#include "embed.h"
#include "enlarge.h"
#include "product.h"
