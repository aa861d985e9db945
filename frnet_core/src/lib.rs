//! frnet_core
