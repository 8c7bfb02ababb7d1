//! PostgreSQL's own protocol, with prepared statements. Each is its own synced commit.

use super::{Server, Target, database::ScratchDatabase, text};

pub(crate) fn start() -> ScratchDatabase {
    let mut database = ScratchDatabase::stopped();
    database.start(&["max_connections=150"]);
    database
}

/// Each connection prepares these statements, under their names.
pub(crate) fn server(database: &ScratchDatabase, statements: &[(&str, &str)]) -> Server {
    let prepare = |(name, sql): &(&str, &str)| {
        let mut out = Vec::new();
        message(b"P", &[name.as_bytes(), b"\0", sql.as_bytes(), b"\0\0\0"], &mut out);
        message(b"S", &[], &mut out);
        out
    };
    let mut hello = Vec::new();
    message(b"", &[b"\0\x03\0\0user\0osmos\0database\0postgres\0\0"], &mut hello);
    let is_whole = |reply: &[u8]| {
        assert!(!reply.windows(6).any(|bytes| bytes == b"SERROR"), "{}", String::from_utf8_lossy(reply));
        reply.ends_with(b"Z\0\0\0\x05I")
    };
    let greetings = [hello].into_iter().chain(statements.iter().map(prepare)).collect();
    Server { address: format!("127.0.0.1:{}", database.port), greetings, is_whole }
}

/// Of one row, into a table with one index.
pub(crate) fn inserts(database: &ScratchDatabase) -> Target {
    database.sql("CREATE TABLE plain (id bigserial PRIMARY KEY, text text NOT NULL)");
    server(database, &[("add", "INSERT INTO plain (text) VALUES ($1)")])
        .target(|_, out| execute("add", text(), out))
}

/// Runs a statement that has one parameter.
pub(crate) fn execute(name: &str, value: &str, out: &mut Vec<u8>) {
    let length = (value.len() as u32).to_be_bytes();
    message(b"B", &[b"\0", name.as_bytes(), b"\0\0\0\0\x01", &length, value.as_bytes(), b"\0\0"], out);
    message(b"E", &[&[0; 5]], out);
    message(b"S", &[], out);
}

/// The value in a reply of one row and one column, if it has a row.
pub(crate) fn value(reply: &[u8]) -> Option<String> {
    let row = reply.strip_prefix(b"2\0\0\0\x04D")?;
    let (length, rest) = row[6..].split_first_chunk()?;
    String::from_utf8(rest[..u32::from_be_bytes(*length) as usize].to_vec()).ok()
}

fn message(tag: &[u8], parts: &[&[u8]], out: &mut Vec<u8>) {
    let length: usize = parts.iter().map(|part| part.len()).sum();
    out.extend(tag);
    out.extend((length as u32 + 4).to_be_bytes());
    for part in parts.iter() {
        out.extend(*part);
    }
}
