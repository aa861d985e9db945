//! What the TensorRT provider is told: its precision, the shapes to expect, and where to keep engines.

use std::fs;
use std::path::{Path, PathBuf};

use frnet_core::Result;
use ort::ep;
use sha2::{Digest, Sha256};

/// TensorRT builds an engine for a range of shapes: the least, the usual and the most points.
const PROFILE_POINTS: [usize; 3] = [1, 160_000, 1 << 20];
/// In ONNX Runtime's error when TensorRT gets only parts of the graph, whose inputs we cannot name.
const PARTITIONED: &str = "has no associated shape profiles";
/// In its errors for a cached engine that was cut short, or built by another TensorRT.
const UNREADABLE_ENGINE: &str = "deserialize engine";

#[derive(Clone, Debug)]
pub(super) struct Options {
    fp16: bool,
    /// The least, usual and largest shapes. Without them, the frames decide.
    profile: Option<[String; 3]>,
    /// This model's. ONNX Runtime names an engine by the graph's names, the precision and the GPU,
    /// but not by the weights, so in a shared folder one model would run with another's.
    cache: Option<PathBuf>,
}

impl Options {
    pub fn new(fp16: bool, pixels: usize) -> Self {
        let profile = PROFILE_POINTS.map(|points| {
            let cells = points.min(pixels);
            format!("points:{points}x4,coors:{points}x3,voxel_coors:{cells}x3,inverse_map:{points}")
        });
        Self { fp16, profile: Some(profile), cache: None }
    }

    /// Keeps the engines of this ONNX file below `caches`, if that can be written to.
    pub fn cache_below(&mut self, caches: &Path, onnx_file: &[u8]) {
        let folder = caches.join(format!("tensorrt/{:x}", Sha256::digest(onnx_file)));
        // ONNX Runtime makes only the last folder of its path, and takes the path as text.
        if folder.to_str().is_some() && fs::create_dir_all(&folder).is_ok() {
            self.cache = Some(folder);
        } else {
            log::warn!(
                "cannot keep TensorRT's engines in {}, so every start builds them anew; set \
                 XDG_CACHE_HOME to a folder that can be written to",
                folder.display()
            );
        }
    }

    /// Engines with and without a profile have the same names, and would replace each other.
    pub fn engine_folder(&self) -> Option<PathBuf> {
        let kind = if self.profile.is_some() { "whole" } else { "partitioned" };
        Some(self.cache.as_ref()?.join(kind))
    }

    pub fn provider(&self) -> ep::TensorRT {
        let mut provider = ep::TensorRT::default().with_fp16(self.fp16);
        if let Some(folder) = self.engine_folder() {
            provider = provider.with_engine_cache(true).with_engine_cache_path(folder.display());
        }
        match &self.profile {
            Some([least, usual, most]) => provider
                .with_profile_min_shapes(least)
                .with_profile_opt_shapes(usual)
                .with_profile_max_shapes(most),
            None => provider,
        }
    }

    /// Calls `open` again after the two failures that we can mend, once for each.
    pub fn open_session<S>(&mut self, mut open: impl FnMut(&Self) -> Result<S>) -> Result<S> {
        log::info!(
            "TensorRT runs in {}; building an engine for a new model can take minutes",
            if self.fp16 { "fp16" } else { "fp32" }
        );
        let mut has_emptied_cache = false;
        loop {
            let error = match open(self) {
                Ok(session) => return Ok(session),
                Err(error) => error,
            };
            let says = |words| error.to_string().contains(words);
            if says(PARTITIONED) && self.profile.take().is_some() {
                log::warn!(
                    "TensorRT takes only parts of this graph, so it builds their engines at the \
                     first frame, and again at each frame that is larger or smaller than all \
                     before; the cuda provider has no such pauses"
                );
            } else if says(UNREADABLE_ENGINE)
                && !has_emptied_cache
                && self.engine_folder().is_some_and(|folder| fs::remove_dir_all(folder).is_ok())
            {
                log::warn!("TensorRT cannot read its cached engine, so it builds a new one");
                has_emptied_cache = true;
            } else {
                return Err(error);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use frnet_core::Error;

    use super::*;

    /// Opens a stand-in for the provider, with its errors and its rules for files. It gives the
    /// weights of the engine that would run, and whether it had to build that.
    fn start(caches: &Path, weights: &str, is_partitioned: bool) -> Result<(String, bool)> {
        let mut options = Options::new(false, 4096);
        options.cache_below(caches, weights.as_bytes());
        options.open_session(|options| {
            let fail = |message: &str| Err(Error::Backend(message.into()));
            let folder = options.engine_folder();
            if folder.as_ref().is_some_and(|path| !path.is_dir() && fs::create_dir(path).is_err()) {
                return fail("Failed to create directory");
            }
            if is_partitioned && options.profile.is_some() {
                return fail(
                    "Following input(s) has no associated shape profiles provided: /Max_0",
                );
            }
            let Some(folder) = folder else { return Ok((weights.into(), true)) };
            let engine = folder.join("graph_0_sm86.engine");
            match fs::read_to_string(&engine).ok().as_deref() {
                Some("") => fail("TensorRT EP could not deserialize engine from cache: graph_0"),
                Some(cached) => Ok((cached.into(), false)),
                None => {
                    fs::write(engine, weights).unwrap();
                    Ok((weights.into(), true))
                }
            }
        })
    }

    #[test]
    fn each_model_builds_its_engine_once_whether_or_not_it_is_partitioned() {
        for is_partitioned in [false, true] {
            let caches = tempfile::tempdir().unwrap();
            for (weights, builds) in [("old", true), ("new", true), ("old", false)] {
                let started = start(caches.path(), weights, is_partitioned).unwrap();
                assert_eq!(started, (weights.into(), builds));
            }
        }
    }

    #[test]
    fn a_damaged_or_unwritable_cache_costs_only_a_build() {
        let caches = tempfile::tempdir().unwrap();
        start(caches.path(), "abc", false).unwrap();
        let hash = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
        let engine = caches.path().join(format!("tensorrt/{hash}/whole/graph_0_sm86.engine"));
        fs::write(&engine, "").unwrap();
        for caches in [caches.path(), &engine] {
            assert_eq!(start(caches, "abc", false).unwrap(), ("abc".into(), true));
        }
    }

    #[test]
    fn a_failure_that_stays_is_reported() {
        let caches = tempfile::tempdir().unwrap();
        for (message, expected) in [("out of memory", 1), (PARTITIONED, 2), (UNREADABLE_ENGINE, 2)]
        {
            let mut options = Options::new(false, 4096);
            options.cache_below(caches.path(), b"");
            let mut attempts = 0;
            let outcome = options.open_session::<()>(|options| {
                fs::create_dir_all(options.engine_folder().unwrap()).unwrap();
                attempts += 1;
                Err(Error::Backend(message.into()))
            });
            assert!(outcome.unwrap_err().to_string().contains(message));
            assert_eq!(attempts, expected, "{message}");
        }
    }
}
