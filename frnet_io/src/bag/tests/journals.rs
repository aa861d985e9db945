//! Databases that their recorder never closed. SQLite itself writes the journals.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use rusqlite::Connection;
use tempfile::TempDir;

use super::recordings::*;

fn entries() -> Vec<Entry> {
    Vec::from_iter((1..=40).map(|time| entry("/points", time, 900)))
}

/// Half of the messages are in the database, and half in its log while the connection lives.
fn recording_with_log(path: &Path) -> Connection {
    let database = Connection::open(path).unwrap();
    database.execute_batch(&format!("{TABLES} PRAGMA journal_mode = WAL")).unwrap();
    insert(&database, &entries()[..20]);
    database.execute_batch("PRAGMA wal_checkpoint(RESTART)").unwrap();
    insert(&database, &entries()[20..]);
    database
}

#[test]
fn the_log_is_found_through_a_link_and_beside_one() {
    let folder = TempDir::new().unwrap();
    let path = |name| folder.path().join(name);
    let _recorder = recording_with_log(&path("real.db3"));
    symlink("real.db3", path("link.db3")).unwrap();
    symlink("link.db3", path("chain.db3")).unwrap();
    for (suffix, stored) in [("", "stored_1"), ("-wal", "stored_2")] {
        fs::copy(folder.path().join(format!("real.db3{suffix}")), path(stored)).unwrap();
        symlink(stored, folder.path().join(format!("farm.db3{suffix}"))).unwrap();
    }
    let before = fs::read(path("real.db3")).unwrap();
    for name in ["real.db3", "link.db3", "chain.db3", "farm.db3"] {
        let reading = read(&path(name)).unwrap();
        assert!(reading.entries == entries() && reading.losses.is_empty(), "{name}");
    }
    assert_eq!(fs::read(path("real.db3")).unwrap(), before);
    assert_eq!(read(&path("stored_1")).unwrap().entries.len(), 20);
}

#[test]
fn a_cut_or_damaged_log_gives_what_sqlite_gives_and_is_a_loss() {
    let folder = TempDir::new().unwrap();
    let path = |name| folder.path().join(name);
    let _recorder = recording_with_log(&path("real.db3"));
    let log = fs::read(path("real.db3-wal")).unwrap();
    let mut damaged = log.clone();
    damaged[9000] ^= 1;
    for (log, is_cut) in [(&log[..9000], true), (&damaged, false)] {
        fs::copy(path("real.db3"), path("a.db3")).unwrap();
        fs::write(path("a.db3-wal"), log).unwrap();
        let Reading { entries: found, losses, .. } = read(&path("a.db3")).unwrap();
        let sqlite = Connection::open(path("a.db3")).unwrap();
        let count =
            sqlite.query_row("SELECT count(*) FROM messages", [], |row| row.get(0)).unwrap();
        assert!((21..40).contains(&count) && found == entries()[..count]);
        assert_eq!(
            (losses.truncated_files.len(), losses.damaged_parts),
            (is_cut.into(), (!is_cut).into())
        );
    }
}

#[test]
fn an_unfinished_transaction_is_rolled_back() {
    for synchronous in ["OFF", "NORMAL"] {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("a.db3");
        fs::write(&path, sqlite_with(&entries(), "")).unwrap();
        let before = fs::read(&path).unwrap();
        let recorder = Connection::open(&path).unwrap();
        // With so small a cache, changed pages reach the file before the commit.
        let change = format!(
            "PRAGMA synchronous = {synchronous}; PRAGMA cache_size = 10;
             BEGIN; UPDATE messages SET data = zeroblob(2000)"
        );
        recorder.execute_batch(&change).unwrap();
        assert_ne!(fs::read(&path).unwrap()[..before.len()], before);
        let Reading { entries: found, losses, .. } = read(&path).unwrap();
        assert!(found == entries(), "{synchronous}");
        assert_eq!(losses.truncated_files, [path]);
    }
}

#[test]
fn a_journal_that_names_another_file_leaves_it_alone() {
    let folder = TempDir::new().unwrap();
    let path = |name| folder.path().join(name);
    fs::write(path("real.db3"), sqlite_with(&entries(), "")).unwrap();
    let recorder = Connection::open(path("real.db3")).unwrap();
    let change = "PRAGMA cache_size = 10; BEGIN; UPDATE messages SET data = zeroblob(2000)";
    recorder.execute_batch(change).unwrap();

    // As after a transaction over several databases: a name, its length, its sum and the magic.
    let journal = fs::read(path("real.db3-journal")).unwrap();
    let name = path("notes.txt").into_os_string().into_encoded_bytes();
    let numbers = [name.len() as u32, name.iter().map(|&byte| u32::from(byte)).sum()];
    let end =
        [&[0; 4], &*name, numbers.map(u32::to_be_bytes).as_flattened(), &journal[..8]].concat();
    fs::copy(path("real.db3"), path("a.db3")).unwrap();
    fs::write(path("a.db3-journal"), [journal, end].concat()).unwrap();
    fs::write(path("notes.txt"), "mine").unwrap();
    assert!(read(&path("a.db3")).unwrap().entries == entries());
    assert!(path("notes.txt").exists());

    Connection::open(path("a.db3")).unwrap().execute_batch("PRAGMA optimize").unwrap();
    assert!(!path("notes.txt").exists(), "SQLite alone would have deleted it");
}

#[test]
fn a_log_of_another_database_is_a_loss() {
    let folder = TempDir::new().unwrap();
    let path = |name| folder.path().join(name);
    let _recorder = recording_with_log(&path("real.db3"));
    // In the magic, and in the salt.
    for place in [0, 17] {
        let mut log = fs::read(path("real.db3-wal")).unwrap();
        log[place] ^= 4;
        fs::copy(path("real.db3"), path("a.db3")).unwrap();
        fs::write(path("a.db3-wal"), log).unwrap();
        let Reading { entries: found, losses, .. } = read(&path("a.db3")).unwrap();
        assert!(found == entries()[..20] && losses.damaged_parts == 1, "{place}: {losses}");
    }
}

#[test]
fn a_cut_database_with_a_log_gives_only_true_messages() {
    let folder = TempDir::new().unwrap();
    let path = |name| folder.path().join(name);
    let large = Vec::from_iter((1..=40).map(|time| entry("/points", time, 30_000)));
    let recorder = Connection::open(path("real.db3")).unwrap();
    recorder.execute_batch(&format!("{TABLES} PRAGMA journal_mode = WAL")).unwrap();
    insert(&recorder, &large);
    recorder.execute_batch("PRAGMA wal_checkpoint(TRUNCATE); UPDATE topics SET type = type || ' '; UPDATE topics SET type = trim(type)").unwrap();
    let whole = fs::read(path("real.db3")).unwrap();
    for kept in [whole.len() / 2, whole.len() - 4096] {
        fs::write(path("a.db3"), &whole[..kept]).unwrap();
        fs::copy(path("real.db3-wal"), path("a.db3-wal")).unwrap();
        let Reading { entries: found, losses, .. } = read(&path("a.db3")).unwrap();
        assert!((10..40).contains(&found.len()) && found == large[..found.len()], "{kept}");
        assert!(!losses.is_empty());
    }
}
