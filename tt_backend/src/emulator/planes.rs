//! The emulator's memory. Whatever the plan has not written, or no longer keeps, is absent or NaN,
//! so that a plan which relies on it fails here and not only on a card.

use half::bf16;

use crate::device_plan::{Buffer, BufferId, DevicePlan, TILE};

pub struct Planes<'a> {
    buffers: &'a [Buffer],
    /// By buffer and page.
    pages: Vec<Vec<Vec<bf16>>>,
}

impl<'a> Planes<'a> {
    /// With what the host uploads.
    pub fn new(plan: &'a DevicePlan, features: &[bf16]) -> Self {
        let mut planes =
            Self { buffers: &plan.buffers, pages: vec![Vec::new(); plan.buffers.len()] };
        planes.upload(plan.features, features);
        for interpolation in &plan.interpolations {
            for (term, plane) in interpolation.planes.iter().enumerate() {
                planes.upload(plane, &interpolation.plane(term));
            }
        }
        planes
    }

    fn upload(&mut self, plane: BufferId, values: &[bf16]) {
        for (page, values) in values.chunks(TILE * self.columns(plane)).enumerate() {
            self.write_page(plane, page, values.to_vec());
        }
    }

    pub fn columns(&self, plane: BufferId) -> usize {
        self.buffers[plane].width() * TILE
    }

    pub fn row(&self, plane: BufferId, row: usize) -> &[bf16] {
        let columns = self.columns(plane);
        &self.pages[plane][row / TILE][row % TILE * columns..][..columns]
    }

    fn page(&mut self, plane: BufferId, page: usize) -> &mut Vec<bf16> {
        self.pages[plane].resize(self.buffers[plane].pages, Vec::new());
        &mut self.pages[plane][page]
    }

    pub fn write_page(&mut self, plane: BufferId, page: usize, values: Vec<bf16>) {
        *self.page(plane, page) = values;
    }

    pub fn write_row(&mut self, plane: BufferId, row: usize, values: &[bf16]) {
        let page = self.page(plane, row / TILE);
        page.resize(TILE * values.len(), bf16::NAN);
        page[row % TILE * values.len()..][..values.len()].copy_from_slice(values);
    }

    pub fn clear(&mut self, plane: BufferId) {
        self.pages[plane] =
            vec![vec![bf16::ZERO; TILE * self.columns(plane)]; self.buffers[plane].pages];
    }

    pub fn forget(&mut self, is_dead: impl Fn(BufferId) -> bool) {
        for (_, pages) in self.pages.iter_mut().enumerate().filter(|(plane, _)| is_dead(*plane)) {
            *pages = Vec::new();
        }
    }
}
