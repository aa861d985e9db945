//! A module of kernels, and their launches.

use std::ffi::{CStr, CString};
use std::ptr::{null, null_mut};
use std::sync::Arc;

use cudarc::driver::sys::{self, CUfunction_attribute};

use super::{Gpu, Handle, Lane};
use crate::Error;

pub struct Module {
    gpu: Arc<Gpu>,
    handle: Handle<sys::CUmod_st>,
}

pub struct Function {
    module: Arc<Module>,
    handle: Handle<sys::CUfunc_st>,
    pub threads: u32,
    shared_bytes: u32,
    argument_bytes: u32,
}

impl Module {
    /// The driver compiles the PTX, or finds it in its cache.
    pub fn load(gpu: &Arc<Gpu>, ptx: &CStr) -> Result<Arc<Self>, Error> {
        // SAFETY: the text ends in a zero.
        let handle = gpu.create("cuModuleLoadData", |to| unsafe {
            sys::cuModuleLoadData(to, ptx.as_ptr().cast())
        })?;
        Ok(Arc::new(Self { gpu: gpu.clone(), handle: Handle(handle) }))
    }

    /// The kernel of this name, with the shape that `KERNEL_OF_SHAPE` has stored beside it.
    pub fn function(self: &Arc<Self>, name: &str) -> Result<Function, Error> {
        let (gpu, module) = (&self.gpu, self.handle.0);
        let [name, shape_name] =
            [name, &format!("{name}_shape")].map(|name| CString::new(name).unwrap_or_default());
        // SAFETY: the name ends in a zero.
        let function = gpu.create("cuModuleGetFunction", |to| unsafe {
            sys::cuModuleGetFunction(to, module, name.as_ptr())
        })?;
        // SAFETY: as above.
        let address = gpu.create("cuModuleGetGlobal", |to| unsafe {
            sys::cuModuleGetGlobal_v2(to, &mut 0, module, shape_name.as_ptr())
        })?;
        // SAFETY: it writes as many bytes as the array has.
        let [threads, shared_bytes, argument_bytes] =
            gpu.create("cuMemcpyDtoH", |to: *mut [u32; 3]| unsafe {
                sys::cuMemcpyDtoH_v2(to.cast(), address, size_of::<[u32; 3]>())
            })?;
        // Without this a kernel gets only 48 KB.
        let limit = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the function lives as long as the module does.
        gpu.call("cuFuncSetAttribute", || unsafe {
            sys::cuFuncSetAttribute(function, limit, shared_bytes as i32)
        })?;
        Ok(Function {
            module: self.clone(),
            handle: Handle(function),
            threads,
            shared_bytes,
            argument_bytes,
        })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: `release` waits for the kernels that may be running.
        self.gpu.release("cuModuleUnload", || unsafe { sys::cuModuleUnload(self.handle.0) });
    }
}

/// A kernel with its blocks and arguments. A wrong address in those can harm only the card's context.
pub struct KernelCall<'a> {
    function: &'a Function,
    blocks: u32,
    arguments: &'a [u8],
}

impl Function {
    pub fn call<'a>(&'a self, blocks: u32, arguments: &'a [u8]) -> Result<KernelCall<'a>, Error> {
        if arguments.len() != self.argument_bytes as usize {
            return Err(Error::Misuse(
                "a kernel's arguments differ from the host's; run scripts/cuda/ptx",
            ));
        }
        Ok(KernelCall { function: self, blocks, arguments })
    }
}

impl KernelCall<'_> {
    /// Queues it by itself.
    pub fn launch(&self) -> Result<(), Error> {
        let Function { module, handle, threads, shared_bytes, .. } = self.function;
        let mut parameters = [self.arguments.as_ptr().cast_mut().cast()];
        // SAFETY: the kernel's one parameter has this size, and the driver copies it before it returns.
        module.gpu.queue("cuLaunchKernel", Lane::Work, |stream| unsafe {
            let parameters = parameters.as_mut_ptr();
            sys::cuLaunchKernel(
                handle.0,
                self.blocks,
                1,
                1,
                *threads,
                1,
                1,
                *shared_bytes,
                stream,
                parameters,
                null_mut(),
            )
        })
    }

    /// Adds it to a graph, behind the node before it, and gives its own node.
    pub(super) fn add_to(
        &self,
        graph: sys::CUgraph,
        before: Option<sys::CUgraphNode>,
    ) -> Result<sys::CUgraphNode, Error> {
        let Function { module, handle, threads, shared_bytes, .. } = self.function;
        let mut parameters = [self.arguments.as_ptr().cast_mut().cast()];
        let node = sys::CUDA_KERNEL_NODE_PARAMS {
            func: handle.0,
            gridDimX: self.blocks,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: *threads,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: *shared_bytes,
            kernelParams: parameters.as_mut_ptr(),
            extra: null_mut(),
            kern: null_mut(),
            ctx: null_mut(),
        };
        let dependency = before.as_ref().map_or(null(), std::ptr::from_ref);
        // SAFETY: as in `launch`, and the caller keeps the graph.
        module.gpu.create("cuGraphAddKernelNode", |to| unsafe {
            sys::cuGraphAddKernelNode_v2(to, graph, dependency, before.iter().len(), &node)
        })
    }
}
