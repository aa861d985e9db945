//! tt_backend
