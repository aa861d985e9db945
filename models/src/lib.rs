//! frnet_models
