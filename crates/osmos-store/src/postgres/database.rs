//! A pool of connections to one database.

use deadpool_postgres::{GenericClient, Hook, HookError, Manager, Object, Pool, PoolError, Runtime};
use tokio_postgres::{Row, types::ToSql};

use super::{Address, address::SILENCE, cause, schema};
use crate::{Error, Result};

/// A node has two more, for its lease and its commits.
const CONNECTIONS: usize = 11;

/// An event must be on disk before anyone hears of it, whatever the server's default is.
/// A statement's plan lasts while its tables grow, so none may scan one because that was small.
const SESSION: &str = "
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    SET default_transaction_isolation = 'read committed';
    SET jit = off;
    SET enable_seqscan = off";

pub(super) type Params<'a> = &'a [&'a (dyn ToSql + Sync)];

#[derive(Clone)]
pub struct Database {
    pub(super) address: Address,
    pool: Pool,
}

impl Database {
    /// Connects, and makes or upgrades the tables.
    pub async fn open(address: &Address) -> Result<Self> {
        let database = Self::at(address.clone())?;
        let mut db = database.connection().await?;
        schema::migrate(&mut db, address).await?;
        if db.query_one("SHOW fsync", &[]).await?.get::<_, &str>(0) != "on" {
            tracing::warn!("{address} has fsync off, so a crash of its machine can lose events");
        }
        Ok(database)
    }

    /// Connects to one that has our tables, and changes nothing.
    pub async fn existing(address: &Address) -> Result<Self> {
        let database = Self::at(address.clone())?;
        match database.format().await? {
            0 => {
                Err(Error::Unreachable { address: address.to_string(), cause: "it has no Osmos log".into() })
            }
            _ => Ok(database),
        }
    }

    pub async fn format(&self) -> Result<u32> {
        schema::format(&self.connection().await?, &self.address).await
    }

    /// This machine's address, as the database sees it.
    pub async fn own_ip(&self) -> Result<Option<std::net::IpAddr>> {
        Ok(self.connection().await?.query_one("SELECT inet_client_addr()", &[]).await?.try_get(0)?)
    }

    /// It connects when it is first used.
    pub(super) fn at(address: Address) -> Result<Self> {
        let set_up = Hook::async_fn(|db: &mut deadpool_postgres::ClientWrapper, _| {
            Box::pin(async move { db.batch_execute(SESSION).await.map_err(HookError::Backend) })
        });
        let pool =
            Pool::builder(Manager::new(address.config.clone(), address.tls.clone())).max_size(CONNECTIONS);
        let pool =
            pool.runtime(Runtime::Tokio1).create_timeout(Some(2 * SILENCE)).post_create(set_up).build();
        Ok(Self { pool: pool.map_err(|error| Error::Database(error.to_string()))?, address })
    }

    pub(super) async fn connection(&self) -> Result<Object> {
        self.pool.get().await.map_err(|error| Error::Unreachable {
            address: self.address.to_string(),
            cause: if let PoolError::Backend(error) = &error { cause(error) } else { error.to_string() },
        })
    }

    pub(super) fn close(&self) {
        self.pool.close();
    }
}

pub(super) async fn query(db: &impl GenericClient, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
    Ok(db.query(&db.prepare_cached(sql).await?, params).await?)
}
