//! `frnet download`: gets Autoware's models, and checks them against pinned SHA-256 values.

mod transfer;

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use frnet_core::SensorModel::{self, Ot128, Qt128};

use crate::console::print;
use crate::interrupt;

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
const RELEASE_PATH: &str = "AutowareFoundation/lidar_frnet/resolve/v2.0";

#[derive(Clone, Copy)]
struct Released<'a> {
    sensor: SensorModel,
    name: &'a str,
    sha256: &'a str,
}

/// The checksums are those that Autoware's installer pinned.
const RELEASE: [Released; 4] = [
    Released {
        sensor: Ot128,
        name: "ml_package_frnet_ot128.param.yaml",
        sha256: "96de220d55a3895131775dba9177e7b8286ea751f5a7cfc20f11e26933fc4575",
    },
    Released {
        sensor: Ot128,
        name: "frnet_ot128.onnx",
        sha256: "d29bf5950432360d800c22ff86a590d4d9d006acc501563ac611cfa33747c11f",
    },
    Released {
        sensor: Qt128,
        name: "ml_package_frnet_qt128.param.yaml",
        sha256: "dcbe9cc2821fa94097ae58cab53a1511a3e974d0662f94389657e666e9a61af6",
    },
    Released {
        sensor: Qt128,
        name: "frnet_qt128.onnx",
        sha256: "647af92790e3d591a19d065fe94d3ded797916ac9ffe5bf96b5e8b8324b31ad2",
    },
];

#[derive(clap::Args)]
#[command(after_help = "HF_ENDPOINT names a mirror of the Hugging Face hub.")]
pub struct Args {
    /// Where to put the files [default: Autoware's model folder]
    #[arg(short, long, value_name = "FOLDER")]
    output: Option<PathBuf>,
    /// ot128 or qt128 [default: both]
    #[arg(long)]
    sensor: Option<SensorModel>,
    /// Replace files that differ from the release
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args) -> Result<()> {
    let folder = args.output.unwrap_or_else(frnet_runtime::autoware_model_folder);
    let endpoint = std::env::var("HF_ENDPOINT").ok().filter(|endpoint| !endpoint.is_empty());
    let endpoint = endpoint.as_deref().unwrap_or(DEFAULT_ENDPOINT).trim_end_matches('/');
    let wanted = |file: &Released| args.sensor.is_none_or(|sensor| sensor == file.sensor);
    let files: Vec<_> = RELEASE.into_iter().filter(wanted).collect();
    interrupt::catch()?;
    download(&files, &format!("{endpoint}/{RELEASE_PATH}"), &folder, args.force)
}

fn download(files: &[Released], source: &str, folder: &Path, force: bool) -> Result<()> {
    let mut missing = vec![];
    for file in files {
        let path = folder.join(file.name);
        match checksum_of(&path)? {
            Some(found) if found == file.sha256 => print(format!("checked {}", path.display()))?,
            Some(found) if !force => bail!(
                "{} differs from the released file (its SHA-256 is {found}); move it away, or \
                 replace it with --force",
                path.display()
            ),
            _ => missing.push(*file),
        }
    }
    for (index, file) in missing.iter().enumerate() {
        let url = format!("{source}/{}", file.name);
        let path = folder.join(file.name);
        if let Err(error) = transfer::fetch(&url, file.sha256, &path) {
            interrupt::check()?;
            let advice = by_hand(&missing[index..], source, folder);
            return Err(anyhow!("cannot download {}: {error:#}\n{advice}", file.name));
        }
        print(format!("downloaded {}", path.display()))?;
    }
    Ok(())
}

fn checksum_of(path: &Path) -> Result<Option<String>> {
    let checksum = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        opened => opened.and_then(transfer::sha256),
    };
    checksum.map(Some).with_context(|| format!("cannot read {} (check the path)", path.display()))
}

fn by_hand(files: &[Released], source: &str, folder: &Path) -> String {
    let listed =
        |file: &Released| format!("  {source}/{}\n    SHA-256 {}\n", file.name, file.sha256);
    format!(
        "Try again, or set HF_ENDPOINT to a mirror. To place the files by hand, get\n{}\
         on any machine and copy them into {}. `frnet download` then only checks them.",
        files.iter().map(listed).collect::<String>(),
        folder.display()
    )
}

// The command accepts only the released files, which the tests do not have. So successful
// downloads are tested here, where another checksum can be given.
#[cfg(test)]
#[path = "../../tests/cli/hub.rs"]
mod hub;

#[cfg(test)]
mod tests {
    use std::fs;

    use tempfile::TempDir;

    use super::hub::{Hub, reply};
    use super::*;

    /// The checksum of `abc`, which is the SHA-256 standard's own example.
    const ABC: Released = Released {
        sensor: Ot128,
        name: "model.onnx",
        sha256: "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
    };

    fn get(hub: &Hub, folder: &TempDir, force: bool) -> Result<()> {
        download(&[ABC], &hub.url, folder.path(), force)
    }

    /// The contents of every file in the folder, hidden ones included.
    fn contents(folder: &TempDir) -> Vec<String> {
        let files = fs::read_dir(folder.path()).unwrap();
        files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect()
    }

    #[test]
    fn redirects_are_followed_and_a_good_file_is_not_fetched_again() {
        let store = Hub::new([reply("200 OK", "abc")]);
        let hub = Hub::new([
            reply("307 Temporary Redirect\r\nLocation: /cache/model", ""),
            reply(&format!("302 Found\r\nLocation: {}/blob?signed=1", store.url), ""),
        ]);
        let folder = TempDir::new().unwrap();
        get(&hub, &folder, false).unwrap();
        get(&hub, &folder, false).unwrap();
        assert_eq!(fs::read(folder.path().join(ABC.name)).unwrap(), b"abc");
        assert_eq!(hub.paths(), ["/model.onnx", "/cache/model"]);
        assert_eq!(store.paths(), ["/blob?signed=1"]);
    }

    #[test]
    fn a_cut_connection_and_a_busy_server_are_tried_again() {
        let cut = reply("200 OK", "abc").replace("abc", "ab");
        let hub = Hub::new([cut, reply("503 Busy", ""), reply("200 OK", "abc")]);
        let folder = TempDir::new().unwrap();
        get(&hub, &folder, false).unwrap();
        assert_eq!(contents(&folder), ["abc"]);
    }

    #[test]
    fn a_different_file_is_replaced_only_by_force_and_only_by_the_right_one() {
        let hub = Hub::new([reply("200 OK", "abd"), reply("200 OK", "abc")]);
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join(ABC.name), "mine").unwrap();
        for (force, words) in [(false, "--force"), (true, "its SHA-256 is a52d159f")] {
            let error = get(&hub, &folder, force).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
            assert_eq!(contents(&folder), ["mine"]);
        }
        get(&hub, &folder, true).unwrap();
        assert_eq!(contents(&folder), ["abc"]);
    }
}
