//! Finds Tenstorrent's SDK. The build script includes this file too.

use std::path::PathBuf;

/// The release of tt-metal that the shim and the kernels are written for.
pub const VERSION: &str = "0.81";

/// The variables that name the SDK's root; the first one set wins.
pub const ROOT_VARIABLES: [&str; 2] = ["TT_METAL_RUNTIME_ROOT", "TT_METAL_HOME"];

pub struct Sdk {
    pub root: PathBuf,
    pub library: PathBuf,
}

impl Sdk {
    /// The error says what is missing, and what to do.
    pub fn find() -> Result<Self, String> {
        let root = ROOT_VARIABLES
            .iter()
            .filter_map(std::env::var_os)
            .find(|root| !root.is_empty())
            .map(PathBuf::from)
            .ok_or_else(|| {
                format!("set TT_METAL_HOME to a build of tt-metal {VERSION} (see docs/p150.md)")
            })?;
        // Tenstorrent's packages keep the root in /usr/libexec/tt-metalium.
        let library = ["build/lib", "build/lib64", "lib", "../../lib"]
            .iter()
            .map(|folder| root.join(folder).join("libtt_metal.so"))
            .find(|library| library.is_file())
            .ok_or_else(|| {
                format!(
                    "{} has no build/lib/libtt_metal.so; build tt-metal {VERSION} there, or correct {}",
                    root.display(),
                    ROOT_VARIABLES.join(" or ")
                )
            })?;
        Ok(Self { root, library })
    }

    /// Tells one build of the library from another, since it exports no version.
    pub fn fingerprint(&self) -> String {
        self.library.metadata().map_or(0, |file| file.len()).to_string()
    }
}
