//! Checks what a first run needs. It tries a GPU, but does not open a p150.

use std::sync::OnceLock;

use frnet_core::Parameters;

use crate::backends::{self, OpenRequest};
use crate::{Check, Model, WhenMissing};

/// The node and the sensor's driver each take this much with our DDS profiles, queues included.
const SHARED_MEMORY_SEGMENT: u64 = 30 << 20;
/// What our Fast DDS profile asks for. A whole cloud must fit in a socket's buffer.
const SOCKET_BUFFER: u64 = 16 << 20;

/// Checks the model, the backends and the host's room for large clouds.
pub fn check_setup(parameters: &Parameters) -> Vec<Check> {
    let found = Model::find_or_advise(parameters, WhenMissing::Refuse, "--model demo");
    let in_words = |finding: frnet_core::Result<String>| finding.map_err(|error| error.to_string());
    let backend_finding = in_words(backend(found.as_ref().ok(), parameters));
    let mut checks = vec![
        Check::new("model", true, in_words(found.and_then(|found| model(&found, parameters)))),
        Check::new("backend", true, backend_finding),
    ];
    for kind in backends::backends() {
        checks.extend((kind.check_host)(parameters, kind.name == parameters.backend));
    }
    if cfg!(target_os = "linux") {
        checks.extend(room_for_large_clouds());
    }
    checks
}

/// These serve the node, which runs only on Linux.
fn room_for_large_clouds() -> [Check; 2] {
    let free =
        rustix::fs::statvfs("/dev/shm").map(|room| room.f_bavail.saturating_mul(room.f_frsize));
    let limit = std::fs::read_to_string("/proc/sys/net/core/rmem_max").ok();
    let limit = limit.and_then(|text| text.trim().parse().ok());
    [
        Check::new("shared_memory", false, shared_memory(free.unwrap_or(0))),
        Check::new("socket_buffers", false, socket_buffers(limit)),
    ]
}

fn backend(model: Option<&Model>, parameters: &Parameters) -> frnet_core::Result<String> {
    let kind = backends::find(&parameters.backend, &parameters.precision)?;
    backends::cpu_products(parameters)?;
    let pool = &OnceLock::new();
    let tried = model.map(|model| (kind.check_model)(&OpenRequest { model, parameters, pool }));
    let finding = tried.transpose()?.flatten().map(|finding| format!(": {finding}"));
    Ok(format!(
        "{}, at precision {}{}",
        kind.name,
        parameters.precision,
        finding.unwrap_or_default()
    ))
}

fn model(model: &Model, parameters: &Parameters) -> frnet_core::Result<String> {
    model.settings(parameters)?;
    let note = if model.is_demo() { ", whose labels are not for real use" } else { "" };
    Ok(format!(
        "{}{note}: a grid of {}, {} classes, graph {}",
        model.name(),
        model.network.grid,
        model.network.classes(),
        model.graph_hash()
    ))
}

fn shared_memory(free_bytes: u64) -> Result<String, String> {
    let found = format!("/dev/shm has {} MiB free", free_bytes >> 20);
    if free_bytes >= 2 * SHARED_MEMORY_SEGMENT {
        return Ok(found);
    }
    Err(format!(
        "{found}, and for large clouds Fast DDS needs {} MiB in each process; in Docker, use \
         `--ipc=host` or `--shm-size=1g`",
        SHARED_MEMORY_SEGMENT >> 20
    ))
}

fn socket_buffers(limit_bytes: Option<u64>) -> Result<String, String> {
    let found = limit_bytes.map_or("cannot be read here".into(), |bytes| format!("is {bytes}"));
    if limit_bytes >= Some(SOCKET_BUFFER) {
        return Ok(format!("net.core.rmem_max {found}"));
    }
    Err(format!(
        "net.core.rmem_max {found}, so large clouds may be lost with Cyclone DDS or between \
         machines; on the host, run `sudo sysctl -w net.core.rmem_max=67108864`"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn too_little_room_for_large_clouds_names_the_remedy() {
        assert!(shared_memory(32 << 20).unwrap_err().contains("--shm-size"));
        assert_eq!(shared_memory(1 << 30).unwrap(), "/dev/shm has 1024 MiB free");
        assert!(socket_buffers(Some(212_992)).unwrap_err().contains("sysctl"));
        assert!(socket_buffers(None).is_err() && socket_buffers(Some(67_108_864)).is_ok());
    }
}
