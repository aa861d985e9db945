#include "threads.h"

// Saves the registers that a call preserves, stores the stack pointer, and resumes another stack.
extern "C" void emulator_switch(void** own, void* next);
asm(R"(
.pushsection .text
.local emulator_switch
emulator_switch:
  push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx
  ret
.popsection
)");

namespace emulator {
namespace {

constexpr int STACK_BYTES = 1 << 16, SAVED_REGISTERS = 6;
// The stacks are staggered, or their tops would all compete for the same lines of the cache.
alignas(64) char stacks[MOST_THREADS][STACK_BYTES + 320];
void* launcher;
const Kernel* running;
const void* arguments;
const char* first_fault;
Meeting warp_meeting, block_meeting;

void run_fiber() {
  for (;;) {
    fibers[thread].groups = 0;
    running->body(arguments);
    require(fibers[thread].copies.empty(), "a copy was never awaited");
    meet(EXIT);
  }
}

void start_fiber(int number) {
  // As if `run_fiber` had been called, and had then called `emulator_switch`.
  void** top = reinterpret_cast<void**>(stacks[number] + sizeof stacks[number]) - 2;
  *top = reinterpret_cast<void*>(run_fiber);
  fibers[number].stack_top = top - SAVED_REGISTERS;
  fibers[number].copies.clear();
}

}  // namespace

std::vector<Kernel>& kernels() {
  static std::vector<Kernel> all;
  return all;
}

void fault(const char* what) {
  first_fault = what;
  void* abandoned;
  emulator_switch(&abandoned, launcher);
  __builtin_unreachable();
}

void meet(Meeting meeting, void (*work)(Fiber*)) {
  int own = thread++;
  if (own % 32 == 0) warp_meeting = meeting;
  require(meeting == warp_meeting, "the lanes of a warp diverged");
  if (own % 32 == 31 && work) {
    thread = own - 31;
    work(fibers + thread);
  } else if (own % 32 == 31) {
    if (own == 31) block_meeting = meeting;
    require(meeting == block_meeting, "some warps missed a barrier");
    if (thread == running->threads) thread = 0, barriers++;
    if (thread == 0 && meeting == EXIT) return emulator_switch(&fibers[own].stack_top, launcher);
  }
  emulator_switch(&fibers[own].stack_top, fibers[thread].stack_top);
}

std::string launch(const Kernel& kernel, int blocks, const void* kernel_arguments) {
  running = &kernel, arguments = kernel_arguments, first_fault = nullptr, launches++;
  for (int number = 0; number < kernel.threads; number++) start_fiber(number);
  for (block = 0; block < blocks; block++) {
    shared.assign(kernel.shared_bytes / 16, Granule{});
    thread = barriers = 0;
    emulator_switch(&launcher, fibers[0].stack_top);
    if (first_fault) return std::string(first_fault) + ", in block " + std::to_string(block) + " of " + kernel.name;
  }
  return "";
}

std::string copy(void (*work)(const void*), const void* copy_arguments) {
  static void (*task)(const void*);
  task = work;
  auto body = [](const void* arguments) {
    if (thread == 0) task(arguments);
  };
  return launch({"a copy", false, body, 32, 0, 0}, 1, copy_arguments);
}

}  // namespace emulator
