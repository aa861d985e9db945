//! cpu_backend
