//! Two things that rcl knows and r2r keeps to itself: what a topic's name becomes after remapping,
//! and each message's sequence number and times.
//!
//! The linker's `--wrap` (see `build.rs`) sends r2r's calls of `rcl_node_init` and `rcl_take` here.
//! Both are passed on unchanged, and only what they return is noted.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr;
use std::time::{SystemTime, UNIX_EPOCH};

use r2r::{NativeMsg, Node, WrappedTypesupport};
use r2r_rcl::{
    RCL_RET_OK, rcl_node_resolve_name, rcl_node_t, rcl_ret_t, rcutils_get_default_allocator,
    rcutils_reset_error, rmw_message_info_t,
};

const OK: rcl_ret_t = RCL_RET_OK as rcl_ret_t;
/// What a middleware gives that does not number its messages, such as Cyclone DDS.
const UNNUMBERED: u64 = u64::MAX;

/// Who sent a message, how many that publisher had sent by then, and when. The times are those of
/// system clocks. `None` is what the middleware does not tell.
#[derive(Clone, Debug)]
pub struct Origin {
    pub publisher: Vec<u8>,
    pub sequence_number: Option<u64>,
    /// By the publisher's clock.
    pub sent_ns: Option<i64>,
    pub received_ns: Option<i64>,
    pub taken_ns: i64,
}

thread_local! {
    /// The process's one node, on the thread that made it.
    static NODE: Cell<*const rcl_node_t> = const { Cell::new(ptr::null()) };
    /// By the address of the message.
    static ORIGINS: RefCell<HashMap<usize, Origin>> = RefCell::default();
}

unsafe extern "C" {
    fn __real_rcl_node_init(
        node: *mut rcl_node_t,
        name: *const c_char,
        namespace: *const c_char,
        context: *mut c_void,
        options: *const c_void,
    ) -> rcl_ret_t;

    fn __real_rcl_take(
        subscription: *const c_void,
        message: *mut c_void,
        info: *mut rmw_message_info_t,
        allocation: *mut c_void,
    ) -> rcl_ret_t;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_rcl_node_init(
    node: *mut rcl_node_t,
    name: *const c_char,
    namespace: *const c_char,
    context: *mut c_void,
    options: *const c_void,
) -> rcl_ret_t {
    // SAFETY: these are the arguments that the caller meant for this function.
    let status = unsafe { __real_rcl_node_init(node, name, namespace, context, options) };
    if status == OK {
        NODE.set(node);
    }
    status
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_rcl_take(
    subscription: *const c_void,
    message: *mut c_void,
    info: *mut rmw_message_info_t,
    allocation: *mut c_void,
) -> rcl_ret_t {
    // SAFETY: these are the arguments that the caller meant for this function.
    let status = unsafe { __real_rcl_take(subscription, message, info, allocation) };
    // SAFETY: rcl requires `info` to be null or valid.
    if let (OK, Some(info)) = (status, unsafe { info.as_ref() }) {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let origin = Origin {
            publisher: info.publisher_gid.data.to_vec(),
            sequence_number: Some(info.publication_sequence_number).filter(|&n| n != UNNUMBERED),
            sent_ns: Some(info.source_timestamp).filter(|&ns| ns > 0),
            received_ns: Some(info.received_timestamp).filter(|&ns| ns > 0),
            taken_ns: now.as_nanos().try_into().unwrap_or(i64::MAX),
        };
        ORIGINS.with_borrow_mut(|origins| origins.insert(message.addr(), origin));
    }
    status
}

/// The origin of a message that this thread has taken since [`forget_origins`].
pub fn origin_of<T: WrappedTypesupport>(message: &NativeMsg<T>) -> Option<Origin> {
    ORIGINS.with_borrow_mut(|origins| origins.remove(&message.msg.addr()))
}

/// Keeps the notes on messages that nobody asked about from piling up.
pub fn forget_origins() {
    ORIGINS.with_borrow_mut(HashMap::clear);
}

/// A topic's full name after remapping. `None` if it is not a valid name.
pub fn resolve_topic(_alive: &Node, topic: &str) -> Option<String> {
    let topic = CString::new(topic).ok()?;
    let mut resolved = ptr::null_mut();
    // SAFETY: r2r keeps the rcl node in a box for as long as the `Node` lives, and rcl refuses a
    // null one. On success `resolved` is a string from the allocator, which is ours to free.
    unsafe {
        let allocator = rcutils_get_default_allocator();
        let (is_service, only_expand) = (false, false);
        let status = rcl_node_resolve_name(
            NODE.get(),
            topic.as_ptr(),
            allocator,
            is_service,
            only_expand,
            &mut resolved,
        );
        if status != OK {
            rcutils_reset_error();
            return None;
        }
        let name = CStr::from_ptr(resolved).to_string_lossy().into_owned();
        allocator.deallocate?(resolved.cast(), allocator.state);
        Some(name)
    }
}
