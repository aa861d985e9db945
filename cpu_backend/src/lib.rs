//! FRNet on the CPU.

use frnet_core::{Backend, ClassFilter, Label, Network, Plan, Result, reference};

pub struct CpuBackend(Network);

impl CpuBackend {
    pub fn new(network: &Network, _threads: usize) -> Result<Self> {
        network.check().map(|()| Self(network.clone()))
    }
}

impl Backend for CpuBackend {
    fn name(&self) -> &'static str {
        "cpu"
    }

    fn finish(&mut self, plan: &Plan, filter: &ClassFilter, labels: &mut Vec<Label>) -> Result<()> {
        let probabilities = reference::probabilities(&self.0, plan);
        *labels =
            probabilities.chunks(self.0.classes()).map(|p| Label::decide(p, filter)).collect();
        Ok(())
    }
}
