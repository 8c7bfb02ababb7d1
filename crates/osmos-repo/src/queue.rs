//! The merge queue: numbered tickets, each locked by its process. First come, first merged.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use osmos_model::Refusal;

use crate::{Result, lock};

/// The turn passes on when this is dropped, or when its process ends.
pub(crate) struct Ticket {
    path: PathBuf,
    _held: File,
}

impl Ticket {
    /// Joins the queue, and returns once all who were in it have left.
    pub(crate) async fn wait(data: &Path) -> Result<Self> {
        let folder = data.join("queue");
        let failed = |error| Refusal::file("use", &folder, &error);
        let counter = lock(&folder.join("lock")).await?;
        let names = fs::read_dir(&folder).map_err(failed)?.flatten().map(|entry| entry.file_name());
        let numbers: Vec<u64> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
        let earlier: Vec<_> = numbers.iter().map(|number| folder.join(number.to_string())).collect();
        let path = folder.join(numbers.iter().max().map_or(1, |last| last + 1).to_string());
        let ticket = Self { _held: lock(&path).await?, path };
        drop(counter);

        for path in earlier {
            let Ok(file) = File::open(&path) else { continue };
            lock::until(|| file.try_lock_shared()).await.map_err(failed)?;
            _ = fs::remove_file(path);
        }
        Ok(ticket)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

#[cfg(test)]
mod tests {
    use std::{sync::mpsc, time::Duration};

    use super::*;

    #[tokio::test]
    async fn turns_come_in_the_order_of_arrival_past_one_who_died() {
        let data = tempfile::tempdir().unwrap();
        let (served, order) = mpsc::channel();
        let first = Ticket::wait(data.path()).await.unwrap();
        fs::write(data.path().join("queue/2"), "").unwrap();
        let mut waiters = Vec::new();
        for number in 3..12 {
            let folder = data.path().to_owned();
            let served = served.clone();
            waiters.push(tokio::spawn(async move {
                Ticket::wait(&folder).await.map(|_held| served.send(number))
            }));
            while !data.path().join(format!("queue/{number}")).exists() {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        }
        assert!(order.try_recv().is_err());
        drop(first);
        for waiter in waiters {
            waiter.await.unwrap().unwrap().unwrap();
        }
        assert_eq!(Vec::from_iter(order.try_iter()), Vec::from_iter(3..12));
    }
}
