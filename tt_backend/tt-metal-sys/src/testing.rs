//! Made-up file systems for tests.

use std::path::PathBuf;

pub struct Tree(tempfile::TempDir);

impl Tree {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    pub fn write(&self, relative: &str, text: &str) -> PathBuf {
        let path = self.path(relative);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text).unwrap();
        path
    }

    /// A card as Tenstorrent's driver shows it.
    pub fn add_card(&self, number: u32, address: &str, pci_id: &str) {
        self.write(&format!("dev/tenstorrent/{number}"), "");
        let id =
            self.write(&format!("sys/bus/pci/devices/{address}/device"), &format!("{pci_id}\n"));
        let class = self.path(&format!("sys/class/tenstorrent/tenstorrent!{number}"));
        std::fs::create_dir_all(&class).unwrap();
        std::os::unix::fs::symlink(id.parent().unwrap(), class.join("device")).unwrap();
    }
}
