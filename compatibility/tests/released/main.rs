//! A user's program, written against the released commit 4af799b, where it passes as it stands.
//!
//! If a change breaks it, mend the change and not the program. Structs are built by literal and
//! enums are matched without a wildcard on purpose: a new field or variant breaks such users.

mod clouds;
mod cpu;
mod network;
mod own_backend;
mod p150;
mod parameters;
mod runtime;
mod sdk;
mod traits;
