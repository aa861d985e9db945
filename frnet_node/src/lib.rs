//! frnet_node
