//! Autoware's `Float64Stamped`, looked up at run time so that one binary works with and without
//! Autoware.
#![allow(unsafe_code)]

use std::sync::OnceLock;

use r2r::builtin_interfaces::msg::Time;
use r2r::{Node, Publisher, QosProfile};
use r2r_rcl::rosidl_message_type_support_t as TypeSupport;

const LIBRARY: &str = "libautoware_internal_debug_msgs__rosidl_typesupport_c.so";
const SYMBOL: &[u8] = b"rosidl_typesupport_c__get_message_type_support_handle__\
autoware_internal_debug_msgs__msg__Float64Stamped";

/// Laid out as the C struct is, so it is its own native form.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
#[repr(C)]
pub struct Float64Stamped {
    sec: i32,
    nanosec: u32,
    data: f64,
}

impl Float64Stamped {
    pub fn new(stamp: &Time, data: f64) -> Self {
        Self { sec: stamp.sec, nanosec: stamp.nanosec, data }
    }

    pub fn is_installed() -> bool {
        type_support().is_some()
    }

    /// `None` where Autoware's messages are not installed.
    pub fn publisher(node: &mut Node, topic: &str) -> r2r::Result<Option<Publisher<Self>>> {
        let qos = QosProfile::default().keep_last(1);
        type_support().map(|_| node.create_publisher(topic, qos)).transpose()
    }
}

fn type_support() -> Option<&'static TypeSupport> {
    type Getter = unsafe extern "C" fn() -> *const TypeSupport;
    static LOADED: OnceLock<Option<libloading::Library>> = OnceLock::new();
    // SAFETY: a rosidl type support library only initialises its own tables when it is loaded.
    let library = LOADED.get_or_init(|| unsafe { libloading::Library::new(LIBRARY) }.ok());
    // SAFETY: rosidl gives the symbol this signature. It returns a pointer to a static of the
    // library, which is never unloaded.
    unsafe { library.as_ref()?.get::<Getter>(SYMBOL).ok()?().as_ref() }
}

impl r2r::WrappedTypesupport for Float64Stamped {
    type CStruct = Self;

    fn get_ts() -> &'static TypeSupport {
        type_support().expect("publishers are only made once the type support is found")
    }

    fn create_msg() -> *mut Self {
        Box::into_raw(Box::default())
    }

    fn destroy_msg(message: *mut Self) {
        // SAFETY: r2r passes each pointer from `create_msg` here exactly once.
        drop(unsafe { Box::from_raw(message) });
    }

    fn from_native(message: &Self) -> Self {
        message.clone()
    }

    fn copy_to_native(&self, message: &mut Self) {
        message.clone_from(self);
    }
}
