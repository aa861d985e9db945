// A stand-in for NVIDIA's libcuda: the calls that the backend makes, with the driver's rules.
//
// FRNET_EMULATED_CARDS describes the cards, with a semicolon after each (see cards.h), and
// FRNET_EMULATED_DRIVER gives the driver's version. A test in the same process can add cards.
#include <string.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "cards.h"

using namespace emulator;

namespace {

struct Function {
  const Kernel* kernel;
  int most_shared_bytes = 48 << 10;
};
struct Module {
  std::string ptx;
  std::map<std::string, Function> functions;
};
struct Event {
  std::shared_ptr<Stream> stream;
  long position = 0;
  bool was_asked = false;
};
typedef std::vector<Task> Graph;
// The first fields of CUDA_KERNEL_NODE_PARAMS.
struct KernelCall {
  Function* function;
  unsigned blocks, rows, layers, threads, down, deep, shared_bytes;
  const char** parameters;
};

std::mutex driver_lock;
std::deque<Card> cards;
std::map<const char*, size_t> pinned;
pid_t initialised_by = 0;
thread_local std::vector<Card*> contexts;
thread_local std::string last_fault;

// Every call but the first few needs cuInit, which a fork undoes for good.
template <class Work>
int initialised(Work work) {
  if (initialised_by != getpid()) return NOT_INITIALIZED;
  std::lock_guard guard(driver_lock);
  return work();
}

template <class Work>
int in_context(Work work) {
  return initialised([&]() -> int {
    if (contexts.empty() || !contexts.back()->users) return INVALID_CONTEXT;
    Card& card = *contexts.back();
    int status = card.fault.empty() ? work(card) : LAUNCH_FAILED;
    last_fault = card.fault;
    return status;
  });
}

template <class Work>
int on_card(int ordinal, Work work) {
  return initialised([&]() -> int { return size_t(ordinal) < cards.size() ? work(cards[ordinal]) : INVALID_DEVICE; });
}

Status enqueue(Card& card, Stream* stream, Task task) {
  if (!stream || stream->card != &card) return INVALID_HANDLE;
  stream->tasks.push_back(task);
  return SUCCESS;
}

// Empty if the call does not suit its kernel.
Task task_of(Card& card, const KernelCall& call) {
  const Kernel& kernel = *call.function->kernel;
  int blocks = call.blocks;
  if (blocks < 1 || call.rows * call.layers * call.down * call.deep != 1 || int(call.threads) != kernel.threads ||
      int(call.shared_bytes) != kernel.shared_bytes || kernel.shared_bytes > call.function->most_shared_bytes)
    return {};
  std::string arguments(call.parameters[0], kernel.argument_bytes);
  return [=, &card, &kernel] { return card.ended_by(launch(kernel, blocks, arguments.data())); };
}

bool is_pinned(const void* start, size_t bytes) {
  auto after = pinned.upper_bound(static_cast<const char*>(start));
  return after != pinned.begin() && static_cast<const char*>(start) + bytes <= prev(after)->first + prev(after)->second;
}

// Runs a copy where a fault can end it.
Status transfer(Card& card, std::function<void()> work) {
  return card.ended_by(copy([](const void* work) { (*static_cast<const std::function<void()>*>(work))(); }, &work));
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int emulator_add_card(const char* description) {
  std::lock_guard guard(driver_lock);
  cards.emplace_back(description);
  return cards.size() - 1;
}

int cuDriverGetVersion(int* version) {
  const char* stated = getenv("FRNET_EMULATED_DRIVER");
  return *version = stated ? atoi(stated) : 12020, SUCCESS;
}

int cuInit(unsigned) {
  if (initialised_by && initialised_by != getpid()) return NOT_INITIALIZED;
  std::lock_guard guard(driver_lock);
  if (cards.empty() && getenv("FRNET_EMULATED_CARDS")) {
    std::istringstream descriptions(getenv("FRNET_EMULATED_CARDS"));
    for (std::string description; getline(descriptions, description, ';');) cards.emplace_back(description);
  }
  return cards.empty() ? NO_DEVICE : (initialised_by = getpid(), SUCCESS);
}

int cuGetErrorString(int status, const char** text) {
  return *text = status == LAUNCH_FAILED ? last_fault.c_str() : "refused by the emulator", SUCCESS;
}

int cuDeviceGetCount(int* count) {
  return initialised([&] { return *count = cards.size(), SUCCESS; });
}

int cuDeviceGet(int* device, int ordinal) {
  return on_card(ordinal, [&](Card&) { return *device = ordinal, SUCCESS; });
}

int cuDeviceGetName(char* name, int room, int device) {
  return on_card(device, [&](Card&) { return snprintf(name, room, "Emulated GPU"), SUCCESS; });
}

int cuDeviceTotalMem_v2(size_t* bytes, int device) {
  return on_card(device, [&](Card& card) { return *bytes = card.traits["memory"], SUCCESS; });
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  enum { PROCESSORS = 16, MAJOR = 75, MINOR = 76 };
  return on_card(device, [&](Card& card) {
    long capability = card.traits["capability"];
    std::map<int, long> known = {{PROCESSORS, card.traits["processors"]}, {MAJOR, capability / 10}, {MINOR, capability % 10}};
    return known.count(attribute) ? (*value = known[attribute], SUCCESS) : INVALID_VALUE;
  });
}

int cuDevicePrimaryCtxRetain(Card** context, int device) {
  return on_card(device, [&](Card& card) { return card.users++, *context = &card, SUCCESS; });
}

int cuDevicePrimaryCtxRelease_v2(int device) {
  return on_card(device, [&](Card& card) {
    if (!card.users) return INVALID_CONTEXT;
    return --card.users == 0 && card.fault.empty() ? card.finish_all() : SUCCESS;
  });
}

int cuCtxPushCurrent_v2(Card* context) {
  return initialised([&] { return contexts.push_back(context), SUCCESS; });
}

int cuCtxPopCurrent_v2(Card** context) {
  return initialised([&] { return contexts.empty() ? INVALID_CONTEXT : (*context = contexts.back(), contexts.pop_back(), SUCCESS); });
}

int cuMemAlloc_v2(uintptr_t* address, size_t bytes) {
  return in_context([&](Card& card) {
    if (!bytes) return INVALID_VALUE;
    if (card.used_bytes + long(bytes) > card.traits["memory"]) return OUT_OF_MEMORY;
    card.used_bytes += bytes;
    return card.allocations.push_back(*address = allocate(bytes)), SUCCESS;
  });
}

int cuMemFree_v2(uintptr_t address) {
  return in_context([&](Card& card) {
    auto owned = find(card.allocations.begin(), card.allocations.end(), address);
    if (owned == card.allocations.end()) return INVALID_VALUE;
    Status status = card.finish_all();
    card.used_bytes -= holder_of(address, 1)->bytes;
    release(*holder_of(address, 1));
    return card.allocations.erase(owned), status;
  });
}

int cuMemHostAlloc(char** start, size_t bytes, unsigned) {
  return in_context([&](Card&) {
    if (!bytes) return INVALID_VALUE;
    *start = static_cast<char*>(memset(malloc(bytes), 0xa5, bytes));
    return pinned[*start] = bytes, SUCCESS;
  });
}

int cuMemFreeHost(char* start) {
  return in_context([&](Card& card) {
    Status status = card.finish_all();
    return pinned.erase(start) ? (free(start), status) : INVALID_VALUE;
  });
}

int cuModuleLoadData(Module** module, const char* ptx) {
  return in_context([&](Card& card) {
    const char* target = strstr(ptx, ".target sm_");
    if (!target || atoi(target + strlen(".target sm_")) > card.traits["capability"]) return NO_BINARY_FOR_GPU;
    *module = new Module{ptx, {}};
    bool is_precise = !strstr(ptx, "mma.sync");
    for (const Kernel& kernel : kernels())
      if (kernel.is_precise == is_precise && strstr(ptx, (".entry " + std::string(kernel.name) + "(").c_str()))
        (*module)->functions[kernel.name] = {&kernel};
    return card.finish_all();
  });
}

int cuModuleUnload(Module* module) {
  return in_context([&](Card& card) {
    Status status = card.finish_all();
    return delete module, status;
  });
}

int cuModuleGetFunction(Function** function, Module* module, const char* name) {
  return in_context([&](Card&) { return module->functions.count(name) ? (*function = &module->functions[name], SUCCESS) : NOT_FOUND; });
}

int cuModuleGetGlobal_v2(uintptr_t* address, size_t* bytes, Module* module, const char* name) {
  return in_context([&](Card& card) {
    std::string global = name, suffix = "_shape";
    auto owner = module->functions.find(global.substr(0, global.size() - suffix.size()));
    if (owner == module->functions.end() || module->ptx.find(" " + global + "[12]") == std::string::npos) return NOT_FOUND;
    const Kernel& kernel = *owner->second.kernel;
    int shape[3] = {kernel.threads, kernel.shared_bytes, kernel.argument_bytes};
    *address = allocate(*bytes = sizeof shape);
    return transfer(card, [&] { memcpy(access<UPLOAD>(*address, sizeof shape, 4), shape, sizeof shape); });
  });
}

int cuFuncSetAttribute(Function* function, int attribute, int value) {
  enum { MOST_SHARED_BYTES = 8 };
  return in_context([&](Card& card) {
    int limit = card.traits["capability"] < 80 ? 64 << 10 : 99 << 10;
    return attribute == MOST_SHARED_BYTES && value <= limit ? (function->most_shared_bytes = value, SUCCESS) : INVALID_VALUE;
  });
}

int cuStreamCreate(Stream** stream, unsigned) {
  return in_context([&](Card& card) { return *stream = card.streams.emplace_back(new Stream{&card}).get(), SUCCESS; });
}

// Its work goes on.
int cuStreamDestroy_v2(Stream* stream) {
  return in_context([&](Card&) { return stream->card = nullptr, SUCCESS; });
}

int cuEventCreate(Event** event, unsigned) {
  return in_context([&](Card&) { return *event = new Event, SUCCESS; });
}

int cuEventDestroy_v2(Event* event) {
  return in_context([&](Card&) { return delete event, SUCCESS; });
}

int cuEventRecord(Event* event, Stream* stream) {
  return in_context([&](Card& card) {
    for (auto& known : card.streams)
      if (known.get() == stream) return *event = {known, stream->end()}, SUCCESS;
    return INVALID_HANDLE;
  });
}

// The first answer is always that it is not ready.
int cuEventQuery(Event* event) {
  return in_context([&](Card&) {
    if (!event->stream) return SUCCESS;
    return std::exchange(event->was_asked, true) ? event->stream->run_until(event->position) : NOT_READY;
  });
}

// It counts tasks, since the emulator's time says nothing of a card's.
int cuEventElapsedTime(float* milliseconds, Event* start, Event* end) {
  return in_context([&](Card&) {
    if (!start->stream || !end->stream) return INVALID_HANDLE;
    return end->stream->finished < end->position ? NOT_READY : (*milliseconds = end->position - start->position, SUCCESS);
  });
}

int cuStreamWaitEvent(Stream* stream, Event* event, unsigned) {
  return in_context([&](Card& card) {
    return enqueue(card, stream, [now = *event] { return now.stream ? now.stream->run_until(now.position) : SUCCESS; });
  });
}

int cuMemcpyHtoDAsync_v2(uintptr_t to, const char* from, size_t bytes, Stream* stream) {
  return in_context([&](Card& card) {
    if (!holder_of(to, bytes)) return INVALID_VALUE;
    Status status = enqueue(card, stream, [=, &card] {
      return transfer(card, [&] { memcpy(access<UPLOAD>(to, bytes, 4), from, bytes); });
    });
    return !status && card.traits["early_uploads"] && stream->tasks.size() == 1 ? stream->run_until(stream->end()) : status;
  });
}

int cuMemcpyDtoDAsync_v2(uintptr_t to, uintptr_t from, size_t bytes, Stream* stream) {
  return in_context([&](Card& card) {
    if (!holder_of(to, bytes) || !holder_of(from, bytes)) return INVALID_VALUE;
    return enqueue(card, stream, [=, &card] {
      return transfer(card, [&] { memcpy(access<UPLOAD>(to, bytes, 4), access<READ>(from, bytes, 4), bytes); });
    });
  });
}

// Stricter than the driver, which would take memory that is not pinned, and block until the copy is done.
int cuMemcpyDtoHAsync_v2(u32* to, uintptr_t from, size_t bytes, Stream* stream) {
  return in_context([&](Card& card) {
    if (!holder_of(from, bytes) || !is_pinned(to, bytes)) return INVALID_VALUE;
    return enqueue(card, stream, [=, &card] {
      Status status = transfer(card, [&] { memcpy(to, access<READ>(from, bytes, 4), bytes); });
      if (size_t(card.frames) > size_t(card.traits["wrong_from_frame"]))
        for (size_t k = 10; k < bytes / 4; k += 10) to[k] ^= 1;
      return status;
    });
  });
}

int cuMemcpyDtoH_v2(void* to, uintptr_t from, size_t bytes) {
  return in_context([&](Card& card) {
    return holder_of(from, bytes) ? transfer(card, [&] { memcpy(to, access<READ>(from, bytes, 4), bytes); }) : INVALID_VALUE;
  });
}

int cuLaunchKernel(Function* function, unsigned blocks, unsigned rows, unsigned layers, unsigned threads, unsigned down,
                   unsigned deep, unsigned shared_bytes, Stream* stream, const char** parameters, void**) {
  return in_context([&](Card& card) {
    Task task = task_of(card, {function, blocks, rows, layers, threads, down, deep, shared_bytes, parameters});
    return task ? enqueue(card, stream, task) : INVALID_VALUE;
  });
}

int cuGraphCreate(Graph** graph, unsigned) {
  return in_context([&](Card&) { return *graph = new Graph, SUCCESS; });
}

// A node is its position, counted from 1. One that does not wait for the last is put before all others.
int cuGraphAddKernelNode_v2(size_t* node, Graph* graph, const size_t* dependencies, size_t count, const KernelCall* call) {
  return in_context([&](Card& card) {
    Task task = task_of(card, *call);
    if (!task) return INVALID_VALUE;
    graph->insert(count && dependencies[0] == graph->size() ? graph->end() : graph->begin(), task);
    return *node = graph->size(), SUCCESS;
  });
}

int cuGraphInstantiateWithFlags(Graph** executable, Graph* graph, unsigned long long) {
  return in_context([&](Card&) { return *executable = new Graph(*graph), SUCCESS; });
}

int cuGraphDestroy(Graph* graph) {
  return in_context([&](Card&) { return delete graph, SUCCESS; });
}

int cuGraphExecDestroy(Graph* executable) { return cuGraphDestroy(executable); }

int cuGraphLaunch(Graph* executable, Stream* stream) {
  return in_context([&](Card& card) {
    return enqueue(card, stream, [tasks = *executable, &card] {
      if (card.frames == card.traits["hangs_at_frame"]) return NOT_READY;
      if (card.frames++ == card.traits["fails_at_frame"]) return card.ended_by("unspecified launch failure");
      for (uintptr_t address : card.allocations) forget_results(*holder_of(address, 1));
      for (const Task& task : tasks)
        if (Status status = task()) return status;
      return SUCCESS;
    });
  });
}

}  // extern "C"
