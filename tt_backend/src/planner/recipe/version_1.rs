//! The key of a version 1 recipe: a digest of a text with a line for each node.
//!
//! The text reads like Rust's debug output, but it is a file format. **None of its strings may
//! change**, whatever the types are called.

use crate::device_plan::{Activation, Blocks, Extent, Rows, Table};
use crate::graph::{Graph, Layer, Node, PostOp, Source, Work};
use crate::planner::stored::digest;

pub fn shapes_digest(graph: &Graph) -> String {
    digest(&graph.nodes.iter().map(node_line).collect::<String>())
}

fn node_line(node: &Node) -> String {
    let work = match &node.work {
        Work::Input => "Input".to_owned(),
        Work::Layer(layer) => layer_text(layer),
        Work::Pieces(source) => format!("Pieces({source})"),
        Work::Maximum(source) => format!("Maximum({source})"),
        Work::Resize(source) => format!("Resize({source})"),
    };
    format!("{} {} {} {work}\n", node.name, blocks_text(node.blocks), node.channels)
}

fn layer_text(layer: &Layer) -> String {
    let sources: Vec<_> = layer.sources.iter().map(source_text).collect();
    let post_ops: Vec<_> = layer.post_ops.iter().map(post_op_text).collect();
    let (size, stride) = (layer.conv.size, layer.conv.stride);
    format!("{size} {stride} [{}] [{}]", sources.join(", "), post_ops.join(", "))
}

fn blocks_text(blocks: Blocks) -> String {
    match blocks {
        Blocks::Table(Table::Points | Table::Wanted) => "Table(Points)".to_owned(),
        Blocks::Table(Table::Pieces) => "Table(Pieces)".to_owned(),
        Blocks::Table(Table::Winners { shift }) => format!("Table(Winners {{ shift: {shift} }})"),
        // No node of version 1 walked such a table, so no recipe of it may match.
        Blocks::Table(Table::Needed { .. }) => "unknown".to_owned(),
        Blocks::Image(image) => format!("Image({})", extent_text(image)),
    }
}

fn extent_text(image: Extent) -> String {
    format!("Extent {{ height: {}, width: {} }}", image.height, image.width)
}

fn source_text(source: &Source) -> String {
    let rows = match source.rows {
        Rows::Own => "Own".to_owned(),
        Rows::Sampled { image, shift } => {
            format!("Sampled {{ image: {}, shift: {shift} }}", extent_text(image))
        }
        // No layer of version 1 read such rows, so no recipe of it may match.
        _ => "unknown".to_owned(),
    };
    format!("Source {{ node: {}, rows: {rows} }}", source.node)
}

fn post_op_text(post_op: &PostOp) -> String {
    match post_op {
        PostOp::Activate(Activation::Relu) => "Activate(Relu)".to_owned(),
        PostOp::Activate(Activation::HardSwish) => "Activate(HardSwish)".to_owned(),
        PostOp::Activate(Activation::Sigmoid) => "Activate(Sigmoid)".to_owned(),
        PostOp::Add(source) => format!("Combine(Add, {})", source_text(source)),
        PostOp::Multiply(source) => format!("Combine(Multiply, {})", source_text(source)),
    }
}

#[cfg(test)]
mod tests {
    use frnet_core::Grid;
    use frnet_network::seeded_network;

    use super::*;

    /// The digests are those that the last build to write version 1 gave.
    #[test]
    fn networks_of_any_shape_keep_their_digests() {
        for (grid, width, blocks, expected) in [
            (Grid::new(1, 1), 2, &[1][..], "f75400db5bec5db0"),
            (Grid::new(2, 36), 8, &[1, 1], "b52788e455510df5"),
            (Grid::new(8, 40), 200, &[2, 1, 1], "32abff762f2dfc11"),
            (Grid::new(64, 512), 16, &[3, 4, 6, 3], "3ffbfb2d2be0bea8"),
            (Grid::new(32, 96), 6, &[1, 2, 1, 1, 1, 2], "74131b1fb457a42d"),
        ] {
            let graph = Graph::new(&seeded_network(grid, width, blocks, 5, 1)).unwrap();
            assert_eq!(shapes_digest(&graph), expected, "{grid}");
        }
    }
}
