//! A folder of artifacts, or an agent's own. No name leads out of it.

use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use osmos_client::Client;
use osmos_model::{
    Digest, Refusal,
    artifact::{ArtifactName, ArtifactQuery, ArtifactStatus},
    text::quoted,
};

pub struct Folder(pub PathBuf);

impl Folder {
    pub(crate) fn of_agent(work: &Path, agent: &str) -> Self {
        Self(work.join("agents").join(agent))
    }

    /// A link could lead anywhere, so none is followed.
    pub fn path(&self, name: &ArtifactName) -> Result<PathBuf, Refusal> {
        let path = self.0.join(&**name);
        if path.ancestors().take_while(|part| *part != self.0).any(Path::is_symlink) {
            return Err(Refusal::invalid(
                format!("{} leads through a link", quoted(name)),
                "use another name, or remove the link",
            ));
        }
        Ok(path)
    }

    /// The file as text, if it has at most `most` bytes.
    pub(crate) fn read(&self, name: &ArtifactName, most: usize) -> Result<String, Refusal> {
        let path = self.path(name)?;
        let mut bytes = Vec::new();
        let unreadable = |cause: &dyn std::fmt::Display| {
            Refusal::invalid(format!("can't read {}: {cause}", quoted(name)), "list your files")
        };
        if !path.is_file() {
            return Err(unreadable(&"there is no such file"));
        }
        fs::File::open(path)
            .and_then(|file| file.take(most as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| unreadable(&error))?;
        String::from_utf8(bytes)
            .ok()
            .filter(|text| text.len() <= most)
            .ok_or_else(|| unreadable(&"it is too large, or is not text"))
    }

    pub fn write(&self, name: &ArtifactName, bytes: &[u8]) -> Result<(), Refusal> {
        let path = self.path(name)?;
        let written =
            fs::create_dir_all(path.parent().unwrap_or(&self.0)).and_then(|()| fs::write(&path, bytes));
        written.map_err(|error| {
            Refusal::invalid(
                format!("can't write {}: {error}", quoted(name)),
                "check the folder, or use another name",
            )
        })
    }

    /// Whether it has exactly this version.
    pub fn has(&self, artifact: &ArtifactStatus) -> bool {
        let path = self
            .path(&artifact.artifact)
            .ok()
            .filter(|path| path.metadata().is_ok_and(|it| it.is_file() && it.len() == artifact.bytes));
        path.and_then(|path| fs::read(path).ok()).is_some_and(|bytes| Digest::of(&bytes) == artifact.hash)
    }

    pub async fn fetch(&self, client: &Client, artifact: &ArtifactStatus) -> osmos_client::Result<()> {
        let query = ArtifactQuery { version: Some(artifact.version), room: None };
        Ok(self.write(&artifact.artifact, &client.artifact(&artifact.artifact, &query).await?)?)
    }

    /// Its files, in order, with their sizes. Links are left out.
    pub(crate) fn list(&self) -> io::Result<Vec<(String, u64)>> {
        let mut files = Vec::new();
        let mut next = vec![self.0.clone()];
        while let Some(path) = next.pop() {
            let found = path.symlink_metadata()?;
            if found.is_dir() {
                let mut entries: Vec<_> =
                    fs::read_dir(&path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
                entries.sort();
                next.extend(entries.into_iter().rev());
            } else if found.is_file() {
                files.push((
                    path.strip_prefix(&self.0).unwrap_or(&path).to_string_lossy().into_owned(),
                    found.len(),
                ));
            }
        }
        Ok(files)
    }
}
