//! The few fields of ONNX's protobuf schema that the loader reads. The rest, such as the
//! megabytes of stack traces in `doc_string`, are skipped.

use prost::Message;
use prost::bytes::Bytes;

#[derive(Message)]
pub struct Model {
    #[prost(message, optional, tag = "7")]
    pub graph: Option<Graph>,
    #[prost(message, repeated, tag = "8")]
    pub opsets: Vec<Opset>,
    #[prost(message, repeated, tag = "14")]
    pub metadata: Vec<Property>,
}

/// Bytes, so that another tool's entry that is not UTF-8 does no harm.
#[derive(Message)]
pub struct Property {
    #[prost(bytes = "vec", tag = "1")]
    pub key: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    pub value: Vec<u8>,
}

#[derive(Message)]
pub struct Opset {
    #[prost(string, tag = "1")]
    pub domain: String,
    #[prost(int64, tag = "2")]
    pub version: i64,
}

#[derive(Message)]
pub struct Graph {
    /// Each an encoded [`Node`], so that its size can be checked first.
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub nodes: Vec<Bytes>,
    #[prost(message, repeated, tag = "5")]
    pub initializers: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    pub inputs: Vec<Named>,
    #[prost(message, repeated, tag = "12")]
    pub outputs: Vec<Named>,
}

#[derive(Clone, Message)]
pub struct Named {
    #[prost(string, tag = "1")]
    pub name: String,
}

#[derive(Clone, Message)]
pub struct Node {
    #[prost(string, repeated, tag = "1")]
    pub inputs: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub outputs: Vec<String>,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(string, tag = "4")]
    pub op: String,
    #[prost(message, repeated, tag = "5")]
    pub attributes: Vec<Attribute>,
    #[prost(string, tag = "7")]
    pub domain: String,
}

#[derive(Clone, Message)]
pub struct Attribute {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(float, tag = "2")]
    pub float: f32,
    #[prost(int64, tag = "3")]
    pub int: i64,
    #[prost(bytes = "vec", tag = "4")]
    pub text: Vec<u8>,
    #[prost(message, optional, boxed, tag = "5")]
    pub tensor: Option<Box<Tensor>>,
    #[prost(int64, repeated, tag = "8")]
    pub ints: Vec<i64>,
    /// Which of the values is meant.
    #[prost(int32, tag = "20")]
    pub kind: i32,
}

#[derive(Clone, Message)]
pub struct Tensor {
    #[prost(int64, repeated, tag = "1")]
    pub dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    pub data_type: i32,
    #[prost(float, repeated, tag = "4")]
    pub floats: Vec<f32>,
    #[prost(int64, repeated, tag = "7")]
    pub ints: Vec<i64>,
    #[prost(string, tag = "8")]
    pub name: String,
    #[prost(bytes = "vec", tag = "9")]
    pub raw: Vec<u8>,
    /// 1 if the values are in another file.
    #[prost(int32, tag = "14")]
    pub location: i32,
}

pub const FLOAT: i32 = 1;
pub const INT64: i32 = 7;

/// A [`Model`] read only for the lengths of its lists, which takes no memory.
#[derive(Message)]
pub struct Census {
    #[prost(message, optional, tag = "7")]
    pub graph: Option<GraphCensus>,
    #[prost(message, repeated, tag = "8")]
    pub opsets: Vec<Skipped>,
    #[prost(message, repeated, tag = "14")]
    pub metadata: Vec<Skipped>,
}

#[derive(Message)]
pub struct GraphCensus {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<Skipped>,
    #[prost(message, repeated, tag = "5")]
    pub initializers: Vec<Skipped>,
    #[prost(message, repeated, tag = "11")]
    pub inputs: Vec<Skipped>,
    #[prost(message, repeated, tag = "12")]
    pub outputs: Vec<Skipped>,
}

#[derive(Message)]
pub struct Skipped {}
