//! What Linux and Tenstorrent's driver say about the cards, read without starting the runtime.

mod checks;
mod holder;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::{Path, PathBuf};

use crate::Error;

/// Tests set this to a folder that stands for `/`.
const ROOT_VARIABLE: &str = "FRNET_SYSTEM_ROOT";
const BLACKHOLE_PCI_ID: &str = "0xb140";

pub struct Host {
    root: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PciCard {
    /// The N of `/dev/tenstorrent/N`.
    pub number: u32,
    /// Its PCI address, such as `0000:01:00.0`, unless `/sys` is hidden.
    address: Option<String>,
    /// Its place among the cards by address, which is what a number in `TT_VISIBLE_DEVICES` means.
    rank: usize,
}

/// A card, and how to ask the runtime for it.
#[derive(Debug, PartialEq, Eq)]
pub struct Selection {
    pub card: PciCard,
    /// The runtime numbers the cards that it can see from zero.
    pub chip: u32,
}

impl Host {
    pub fn current() -> Self {
        Self { root: std::env::var_os(ROOT_VARIABLE).map_or("/".into(), PathBuf::from) }
    }

    /// In the runtime's order.
    pub fn cards(&self) -> Vec<PciCard> {
        let entries = self.root.join("dev/tenstorrent").read_dir().into_iter().flatten().flatten();
        let numbers = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let mut found: Vec<_> = numbers.map(|number| (self.address_of(number), number)).collect();
        found.sort();
        let card = |(rank, (address, number))| PciCard { number, address, rank };
        found.into_iter().enumerate().map(card).collect()
    }

    /// The card `/dev/tenstorrent/ID`. Since 0 is the default, it also stands for the only card
    /// there is, as in a container. `visible` is the user's own `TT_VISIBLE_DEVICES`; without one,
    /// the caller must hide the other cards, or the runtime would reset them all.
    pub fn select(&self, id: u32, visible: Option<&str>) -> Result<Selection, Error> {
        let mut cards = self.cards();
        if cards.is_empty() {
            return Err(Error::NoCard(id));
        }
        cards.retain(|card| visible.is_none_or(|list| card.is_listed_in(list)));
        let only_card = (id == 0 && cards.len() == 1).then_some(0);
        let Some(place) = cards.iter().position(|card| card.number == id).or(only_card) else {
            let numbers: Vec<_> = cards.iter().map(|card| card.number.to_string()).collect();
            let numbers = if cards.is_empty() { "none".into() } else { numbers.join(", ") };
            let seen_by = if visible.is_some() { "TT_VISIBLE_DEVICES leaves" } else { "there are" };
            return Err(Error::opening(format!(
                "card {id} is not among those that {seen_by} ({numbers}); choose one with \
                 `p150.device_id` or --device-id"
            )));
        };
        let card = cards.swap_remove(place);
        let pci_id = self.attribute(card.number, "device/device");
        if pci_id.is_some_and(|pci_id| pci_id != BLACKHOLE_PCI_ID) {
            return Err(Error::NotBlackhole(card.number));
        }
        Ok(Selection { card, chip: if visible.is_some() { place as u32 } else { 0 } })
    }

    fn device_file(&self, card: &PciCard) -> PathBuf {
        self.root.join(format!("dev/tenstorrent/{}", card.number))
    }

    fn class_folder(&self, number: u32) -> PathBuf {
        self.root.join(format!("sys/class/tenstorrent/tenstorrent!{number}"))
    }

    fn address_of(&self, number: u32) -> Option<String> {
        let device = self.class_folder(number).join("device").read_link().ok()?;
        Some(device.file_name()?.to_str()?.to_owned())
    }

    fn attribute(&self, number: u32, name: &str) -> Option<String> {
        self.read(self.class_folder(number).join(name))
    }

    /// A small text file, named from the root.
    fn read(&self, path: impl AsRef<Path>) -> Option<String> {
        Some(std::fs::read_to_string(self.root.join(path)).ok()?.trim().to_owned())
    }
}

impl PciCard {
    /// The value of `TT_VISIBLE_DEVICES` that hides every other card.
    pub fn alone(&self) -> String {
        self.address.clone().unwrap_or_else(|| self.rank.to_string())
    }

    fn is_listed_in(&self, list: &str) -> bool {
        list.split(',').map(str::trim).any(|entry| match entry.parse::<usize>() {
            Ok(rank) => rank == self.rank,
            Err(_) => {
                !entry.is_empty() && self.address.as_ref().is_some_and(|own| own.contains(entry))
            }
        })
    }
}

impl fmt::Display for PciCard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "/dev/tenstorrent/{}", self.number)
    }
}
