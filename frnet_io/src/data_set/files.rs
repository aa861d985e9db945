//! The files of a data set, under the rule for replacing files.

use std::fs;
use std::path::{Path, PathBuf};

use frnet_core::Classes;

use super::draft::Draft;
use super::format::DataSetFormat;
use super::manifest::{MODEL_LABELLED, Manifest};
use crate::error::{Error, Result, bail};
use crate::{LabelIds, Legend, OutputRule, PendingFile, Provenance, remove_abandoned_files};

/// What is the same for all the sweeps of a data set.
#[derive(Clone, Debug)]
pub struct DataSetOptions {
    /// Its layout.
    pub format: DataSetFormat,
    /// Those of the sweeps' labels.
    pub classes: Classes,
    /// Usually [`DataSetFormat::label_ids`].
    pub label_ids: LabelIds,
    /// The name of each sensor.
    pub sensors: Vec<String>,
    /// False if the labels came with the input, and nothing says that a model made them.
    pub is_model_labelled: bool,
    /// Recorded with each label file.
    pub provenance: Provenance,
    /// Where the input lies.
    pub input: PathBuf,
}

pub struct Files {
    pub options: DataSetOptions,
    pub legend: Legend,
    pub rule: OutputRule,
    pub draft: Option<Draft>,
}

impl Files {
    /// Where a file or folder of the data set is written.
    pub fn place_of(&self, path: &Path) -> PathBuf {
        self.draft.as_ref().map_or_else(|| path.into(), |draft| draft.place_of(path))
    }

    /// The files of the data set in `folder`, if all may be replaced. The manifest is last, since
    /// it vouches for the others while they are removed.
    pub fn check_replaceable(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let DataSetOptions { format, input, provenance, .. } = &self.options;
        let manifest = folder.join(Manifest::NAME);
        let files = format.files_in(folder);
        let real_input = fs::canonicalize(input)?;
        let is_input = |file: &&PathBuf| {
            let folder = file.parent().and_then(|folder| fs::canonicalize(folder).ok());
            folder.is_some_and(|folder| folder.starts_with(&real_input))
        };
        if let Some(file) = files.iter().find(is_input) {
            bail!(
                InvalidArgument,
                "{} is a part of the input, which is never replaced; choose another output",
                file.display()
            );
        }
        let output = self.rule.claim(&manifest)?;
        if let Some(earlier) = output.earlier().filter(|_| !self.rule.force) {
            let is_same =
                earlier.input.sha256.is_some() && earlier.input.sha256 == provenance.input.sha256;
            if !is_same && !output.earlier_was_made_at(input) {
                let name = &earlier.input.name;
                return Err(
                    output.refusal(&format!("describes a data set of another input, {name}"))
                );
            }
        }
        for file in &files {
            let claimed = self.rule.claim(file)?;
            if !output.is_ours() && !self.rule.force {
                return Err(claimed.refusal("belongs to no data set that frnet wrote"));
            }
        }
        let mut folders = Vec::from_iter(files.iter().filter_map(|file| file.parent()));
        folders.dedup();
        folders.into_iter().chain([folder]).for_each(remove_abandoned_files);
        Ok([files, vec![manifest]].concat())
    }

    /// That of a data set with no sweep yet.
    pub fn new_manifest(&self) -> Manifest {
        let options = &self.options;
        let labels = match (options.is_model_labelled, &options.provenance.model_sha256) {
            (true, Some(_)) => MODEL_LABELLED.into(),
            (true, None) => format!("{MODEL_LABELLED}, with any corrections that the input had"),
            (false, _) => "those that came with the input".into(),
        };
        Manifest {
            format: options.format.name().into(),
            labels,
            model_sha256: options.provenance.model_sha256.clone(),
            input: options.provenance.input.name.clone(),
            is_complete: false,
            sweeps: 0,
            files: 0,
            label_ids: self.legend.name().map(Into::into),
            classes: self.legend.names(),
            sequence: None,
        }
    }

    pub fn write(&self, path: &Path, contents: &[u8]) -> Result<()> {
        self.rule.claim(&self.place_of(path))?.write_report(contents)
    }

    pub fn write_labels(&self, path: &Path, contents: Vec<u8>) -> Result<()> {
        let provenance = Some(&self.options.provenance);
        self.rule.claim(&self.place_of(path))?.write(provenance, |_| Ok::<_, Error>(contents))
    }

    /// Warns of files that `force` has left from before, which other tools would take for ours.
    pub fn warn_of_others(&self, folder: &Path) -> Result<()> {
        let Some(manifest) = Manifest::at(folder)? else { return Ok(()) };
        let others =
            (self.options.format.files_in(folder).len() as u64).saturating_sub(manifest.files);
        if others > 0 {
            self.rule.hooks.warn(&format!(
                "{} also holds {others} file(s) that this run did not write; remove them",
                folder.display()
            ));
        }
        Ok(())
    }

    pub fn write_manifest(
        &self,
        folder: &Path,
        manifest: &Manifest,
        provenance: &Provenance,
    ) -> Result<()> {
        let mut output = self.rule.claim(&self.place_of(&folder.join(Manifest::NAME)))?;
        output.set_source(&self.options.input);
        let provenance = Provenance { partial: !manifest.is_complete, ..provenance.clone() };
        output.write(Some(&provenance), |_| Ok::<_, Error>(manifest.to_json()))
    }
}

/// A text file that grows with the drive, and appears when it is whole.
pub struct GrowingFile {
    path: PathBuf,
    pending: PendingFile,
}

impl GrowingFile {
    /// Takes what [`Files::place_of`] gave.
    pub fn create(path: PathBuf) -> Result<Self> {
        Ok(Self { pending: PendingFile::create(&path)?, path })
    }

    pub fn append(&mut self, text: &str) -> Result<()> {
        self.pending.append(text.as_bytes())
    }

    pub fn finish(self, files: &Files) -> Result<()> {
        files.rule.claim(&self.path)?.commit_report(self.pending)
    }
}
