//! Small files that several processes share.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use osmos_model::Refusal;
use osmos_repo::private_folder;
use serde::{Serialize, de::DeserializeOwned};

use crate::Result;

/// `None` if it is missing or damaged. Each of these can be made again.
pub(crate) fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

pub(crate) fn save(path: &Path, value: &impl Serialize) -> Result {
    let json = serde_json::to_vec(value).map_err(|error| Refusal::file("write", path, &error.into()))?;
    replace(path, &json, false)
}

/// Writes a whole file at once, through any link to it. It keeps its mode, and a new one is private.
pub(crate) fn replace(path: &Path, bytes: &[u8], is_synced: bool) -> Result {
    let path = path.canonicalize().unwrap_or(path.to_owned());
    path.parent().map(private_folder).transpose()?;
    let draft = path.with_added_extension(format!("osmos-{}", std::process::id()));
    let write = || {
        let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        file.write_all(bytes)?;
        if let Ok(old) = fs::metadata(&path) {
            file.set_permissions(old.permissions())?;
        }
        if is_synced {
            file.sync_all()?;
        }
        fs::rename(&draft, &path)
    };
    write().map_err(|error| {
        _ = fs::remove_file(&draft);
        Refusal::file("write", &path, &error)
    })
}
