//! `tt-metal-sys`. Whatever needs an open device can only be checked by its type here.

use std::time::Duration;

use tt_metal_sys::{CircularBuffer, Device, Error, Machine, Pages, PendingRead, Program, Settings};

type Outcome<T = ()> = Result<T, Error>;
type Polled = Result<Vec<u8>, PendingRead>;

const _: fn(&Device) -> (usize, usize) = Device::grid;
const _: fn(&Device) -> usize = Device::dram_banks;
const _: fn(&Device, u32, u32) -> Outcome<[u32; 2]> = Device::locate;
const _: [fn(&mut Device, u32) -> Outcome<u32>; 2] = [Device::reserve_dram, Device::reserve_l1];
const _: fn(&mut Device, Pages, &[u8]) -> Outcome = Device::write;
const _: fn(&mut Device, Pages, &[u8]) -> Outcome = Device::write_ahead;
const _: fn(&mut Device, Pages) -> Outcome<Vec<u8>> = Device::read;
const _: fn(&mut Device, Pages, Vec<u8>) -> Outcome<PendingRead> = Device::begin_read;
const _: fn(&mut Device, PendingRead) -> Outcome<Polled> = Device::poll;
const _: [fn(&mut Device) -> Outcome; 4] =
    [Device::enqueue_programs, Device::finish, Device::capture, Device::replay];
const _: fn(&mut Device) -> Outcome = |device| {
    device.add_program(&Program {
        reader: "reader.cpp",
        compute: "compute.cpp",
        writer: "writer.cpp",
        fidelity_phases: 4,
        columns: 11,
        buffers: &[CircularBuffer { page_bytes: 2048, pages: 2 }],
        arguments: &[[0u32; 3]],
    })
};

#[test]
fn a_missing_sdk_is_told_from_a_missing_card() {
    let timeout = Duration::from_secs(1);
    let settings = Settings { id: 999, ethernet_dispatch: false, trace_bytes: 0, timeout };
    let error = Device::open(&settings).err().unwrap();
    let blames_the_sdk = match &error {
        Error::NotBuilt | Error::NoSdk(_) => true,
        Error::WrongSdk { library: _, reason: _, version: _ } => true,
        Error::NoCard(_) | Error::NotBlackhole(_) => false,
        Error::Runtime { action: _, reason: _ } => false,
    };
    assert_eq!(blames_the_sdk, tt_metal_sys::check_sdk().is_err(), "{error}");
}

#[test]
fn the_environment_chooses_the_machine() {
    let is_set = |name| std::env::var_os(name).is_some();
    let machine = Machine::current();
    let (name, chosen) = match machine {
        Machine::Card => ("card", !is_set("TT_METAL_SIMULATOR")),
        Machine::Simulator => ("simulator", is_set("TT_METAL_SIMULATOR")),
        Machine::Mock => ("mock device", is_set("TT_METAL_MOCK_CLUSTER_DESC_PATH")),
    };
    assert!(chosen && machine.name() == name);
    assert_eq!(tt_metal_sys::slow_dispatch(), is_set("TT_METAL_SLOW_DISPATCH_MODE"));
}

#[test]
fn pages_know_their_size() {
    assert_eq!(Pages { address: 64, page_bytes: 2048, pages: 3 }.bytes(), 6144);
}
