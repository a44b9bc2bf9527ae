//! Files, folders and standard input, decoded to text.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::error::{Cause, InputError};
use super::helm::HelmRelease;
use crate::text::plain_text;

/// The most that one file may hold. The largest charts render to a few tens of megabytes.
pub(super) const MAX_BYTES: u64 = 1 << 30;

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// The text of one file, with `\n` as its only line ending.
#[derive(Debug)]
pub(crate) struct Source {
    pub(crate) name: String,
    pub(crate) text: String,
    /// Folders hold values files and other YAML, so a file found in one need not be a manifest.
    pub(super) found_in_folder: bool,
    /// The release whose manifest this is, if Helm is known to send it.
    pub(super) helm_release: Option<HelmRelease>,
    pub(crate) is_ascii: bool,
    line_starts: OnceLock<Vec<usize>>,
}

impl Source {
    const STDIN: &str = "<stdin>";

    pub(crate) fn new(name: impl Into<String>, bytes: Vec<u8>) -> Result<Self, InputError> {
        let name = name.into();
        match plain_text(&bytes) {
            Ok(text) => Ok(Self {
                name,
                is_ascii: text.is_ascii(),
                text,
                found_in_folder: false,
                helm_release: None,
                line_starts: OnceLock::new(),
            }),
            Err(line) => Err(InputError::new(name, Some(line), Cause::Encoding)),
        }
    }

    /// Reads `path`: a file, every manifest below a folder, or standard input for `-`.
    pub(crate) fn read(path: &Path) -> Result<Vec<Self>, InputError> {
        if path == Path::new("-") {
            if io::stdin().is_terminal() {
                return Err(InputError::new(Self::STDIN, None, Cause::Terminal));
            }
            return Ok(vec![Self::read_stream(Self::STDIN, io::stdin().lock(), 0)?]);
        }
        if !path.is_dir() {
            return Ok(vec![Self::read_file(path)?]);
        }
        let mut files = Vec::new();
        collect_files(path, &mut files)?;
        files.sort();
        let found = |source| Self { found_in_folder: true, ..source };
        files.iter().map(|file| Self::read_file(file).map(found)).collect()
    }

    fn read_file(path: &Path) -> Result<Self, InputError> {
        let file = File::open(path).map_err(unreadable(path))?;
        let size = file.metadata().map_err(unreadable(path))?.len();
        Self::read_stream(&path.to_string_lossy(), file, size)
    }

    fn read_stream(name: &str, stream: impl Read, size: u64) -> Result<Self, InputError> {
        let too_large = || InputError::new(name, None, Cause::TooLarge);
        if size > MAX_BYTES {
            return Err(too_large());
        }
        let mut bytes = Vec::with_capacity(size as usize);
        let read = stream.take(MAX_BYTES + 1).read_to_end(&mut bytes);
        if read.map_err(unreadable(Path::new(name)))? as u64 > MAX_BYTES {
            return Err(too_large());
        }
        Self::new(name, bytes)
    }

    /// The number of the line that holds the byte at `offset`, from 1, and where that line starts.
    pub(crate) fn line_at(&self, offset: usize) -> (usize, usize) {
        let starts = self.line_starts();
        let line = starts.partition_point(|&start| start <= offset);
        (line, starts[line - 1])
    }

    pub(crate) fn line_end(&self, line: usize) -> usize {
        self.line_starts().get(line).map_or(self.text.len(), |next| next - 1)
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            let after_breaks = self.text.match_indices('\n').map(|(at, _)| at + 1);
            std::iter::once(0).chain(after_breaks).collect()
        })
    }

    pub(super) fn error_at(&self, offset: usize, cause: Cause) -> InputError {
        InputError::new(&self.name, Some(self.line_at(offset).0), cause)
    }
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> InputError {
    move |error| InputError::new(path.to_string_lossy(), None, Cause::Unreadable(error))
}

/// Skips hidden entries, such as `.git`, and links to folders, which can form a loop.
fn collect_files(folder: &Path, files: &mut Vec<PathBuf>) -> Result<(), InputError> {
    for entry in fs::read_dir(folder).map_err(unreadable(folder))? {
        let entry = entry.map_err(unreadable(folder))?;
        let path = entry.path();
        let extension = path.extension().unwrap_or_default();
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        }
        if entry.file_type().map_err(unreadable(&path))?.is_dir() {
            collect_files(&path, files)?;
        } else if EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)) {
            files.push(path);
        }
    }
    Ok(())
}
