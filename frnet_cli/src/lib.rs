//! frnet_cli
