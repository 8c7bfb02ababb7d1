//! Locks between processes. The system ends each with its process, so a crash leaves none behind.

use std::{
    fs::{DirBuilder, File, TryLockError},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::Path,
    time::Duration,
};

use backon::{ExponentialBuilder, Retryable};
use osmos_model::Refusal;

use crate::Result;

/// Waits for the lock on `path`, which lasts until the file is dropped.
pub async fn lock(path: &Path) -> Result<File> {
    let file = lock_file(path)?;
    until(|| file.try_lock()).await.map_err(|error| Refusal::file("lock", path, &error))?;
    Ok(file)
}

/// Opens a file to lock, making it and its folder if need be.
pub fn lock_file(path: &Path) -> Result<File> {
    path.parent().map(private_folder).transpose()?;
    File::options()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(path)
        .map_err(|error| Refusal::file("open", path, &error))
}

pub fn private_folder(path: &Path) -> Result {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .map_err(|error| Refusal::file("make", path, &error))
}

/// Polls, since a thread that blocks on a lock can't be cancelled.
pub(crate) async fn until(
    attempt: impl Fn() -> std::result::Result<(), TryLockError>,
) -> std::io::Result<()> {
    let pauses = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(1))
        .with_max_delay(Duration::from_millis(20))
        .without_max_times();
    let locked = (|| std::future::ready(attempt()))
        .retry(pauses)
        .when(|error| matches!(error, TryLockError::WouldBlock));
    Ok(locked.await?)
}
