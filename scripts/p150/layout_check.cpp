// The test SDK's headers and library are from different commits. This fails if the library writes
// past what the headers take for an object's size, or if their queues' virtual tables differ.
#include <dlfcn.h>

#include <cstdio>
#include <tt-metalium/distributed.hpp>
#include <tt-metalium/host_api.hpp>

using namespace tt::tt_metal;
using namespace tt::tt_metal::distributed;

static int failures = 0;

template <class T, class... Arguments>
void check_size(const char* name, Arguments&&... arguments) {
    constexpr unsigned char kUntouched = 0xAA;
    alignas(64) static unsigned char room[1 << 16];
    std::memset(room, kUntouched, sizeof room);
    new (room) T(arguments...);
    if (std::any_of(room + sizeof(T), std::end(room), [](auto byte) { return byte != kUntouched; })) {
        std::fprintf(stderr, "the library's %s is larger than the headers'\n", name);
        failures++;
    }
}

// A pointer to a virtual method holds its offset in the table, plus one.
template <class Method>
void check_slot(MeshCommandQueue& queue, Method method, const char* name) {
    std::size_t offset;
    std::memcpy(&offset, &method, sizeof offset);
    const std::string mangled = std::to_string(std::strlen(name)) + name;
    Dl_info found{};
    dladdr((*reinterpret_cast<void***>(&queue))[(offset - 1) / sizeof(void*)], &found);
    if (!found.dli_sname || !std::strstr(found.dli_sname, mangled.c_str())) {
        std::fprintf(stderr, "the slot of %s holds %s\n", name, found.dli_sname ? found.dli_sname : "no symbol");
        failures++;
    }
}
#define CHECK_SLOT(queue, name) check_slot(queue, &MeshCommandQueue::name, #name)

int main() {
    const auto mesh = MeshDevice::create_unit_mesh(0);
    check_size<CircularBufferConfig>("CircularBufferConfig", 4096u);
    check_size<ReaderDataMovementConfig>("DataMovementConfig");
    check_size<Program>("Program");
    check_size<MeshWorkload>("MeshWorkload");
    check_size<BufferShardingArgs>("BufferShardingArgs");
    check_size<MeshCoordinateRange>("MeshCoordinateRange", mesh->shape());
    MeshCommandQueue& queue = mesh->mesh_command_queue();
    CHECK_SLOT(queue, enqueue_write_mesh_buffer);
    CHECK_SLOT(queue, enqueue_read_mesh_buffer);
    CHECK_SLOT(queue, enqueue_read_shards);
    CHECK_SLOT(queue, enqueue_record_event_to_host);
    CHECK_SLOT(queue, enqueue_record_event);
    CHECK_SLOT(queue, enqueue_wait_for_event);
    mesh->close();
    return failures;
}
