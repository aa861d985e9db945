//! Damage costs what it touches, is called damage, and is counted.

use std::collections::BTreeMap;

use super::recordings::*;

/// Five chunks, each with three messages on `/points` and one on `/note`.
fn chunks() -> Vec<Vec<Entry>> {
    let entry = |time| entry(if time % 4 == 3 { "/note" } else { "/points" }, time, 300);
    Vec::from_iter((1..6).map(|chunk| Vec::from_iter((4 * chunk..4 * chunk + 4).map(entry))))
}

fn all_but(lost: usize) -> Vec<Entry> {
    let mut chunks = chunks();
    chunks.remove(lost);
    chunks.concat()
}

/// Where chunk `index` starts.
fn chunk_start(name: &str, make: &Maker, index: usize) -> usize {
    let file = make(&chunks());
    if name.starts_with("ros1") {
        let mut starts = file.windows(8).enumerate().filter(|(_, w)| *w == b"\x04\0\0\0op=\x05");
        return starts.nth(index).unwrap().0 - 4;
    }
    let mut rest = &file[8..];
    let starts = std::iter::from_fn(|| {
        let start = file.len() - rest.len();
        crate::bag::mcap_summary::split_record(&mut rest).map(|(opcode, _)| (opcode, start))
    });
    starts.filter(|&(opcode, _)| opcode == 6).nth(index).unwrap().1
}

#[test]
fn a_ruined_chunk_costs_only_its_own_messages_in_every_container() {
    type Ruin = fn(&mut Vec<u8>, usize);
    let ruins: [(&str, Ruin); 5] = [
        ("zeros", |file, at| file[at..at + 512].fill(0)),
        ("ones", |file, at| file[at..at + 512].fill(0xff)),
        ("first byte", |file, at| file[at] |= 0x80),
        ("bytes removed", |file, at| drop(file.drain(at + 20..at + 520))),
        ("bytes added", |file, at| drop(file.splice(at + 6..at + 6, [7; 99]))),
    ];
    for (name, make) in chunked_makers() {
        for ((ruin_name, ruin), lost) in ruins.iter().flat_map(|r| [(r, 0), (r, 2), (r, 4)]) {
            let mut file = make(&chunks());
            ruin(&mut file, chunk_start(name, &make, lost));
            let Reading { entries, losses, warnings } = on_disk(&file, read).unwrap();
            let case = format!("{name}, {ruin_name} at chunk {lost}: {losses}\n{warnings}");
            // Whole messages of a chunk without compression may be saved too.
            let kept =
                Vec::from_iter(entries.iter().filter(|e| all_but(lost).contains(e)).cloned());
            assert_eq!(times(&kept), times(&all_but(lost)), "{case}");
            assert!(entries.iter().all(|entry| chunks().concat().contains(entry)), "{case}");
            assert_eq!(
                losses.missing_messages.values().sum::<u64>(),
                20 - entries.len() as u64,
                "{case}"
            );
            assert!(losses.damaged_parts > 0 && losses.truncated_files.is_empty(), "{case}");
            assert!(warnings.contains("is damaged") && !warnings.contains("truncated"), "{case}");
        }
    }
}

#[test]
fn damage_within_a_chunk_gives_no_altered_message() {
    for (name, make) in chunked_makers() {
        let mut file = make(&chunks());
        let start = chunk_start(name, &make, 2);
        file[start + 600..start + 1000].fill(0);
        let Reading { entries, losses, .. } = on_disk(&file, read).unwrap();
        assert!(entries.iter().all(|entry| chunks().concat().contains(entry)), "{name}");
        assert!(all_but(2).iter().all(|entry| entries.contains(entry)), "{name}");
        assert_eq!(losses.damaged_parts, 1, "{name}");
    }
}

#[test]
fn a_wrong_length_between_chunks_loses_no_message() {
    for (name, make) in chunked_makers().into_iter().filter(|(name, _)| !name.contains("index")) {
        let mut file = make(&chunks());
        // The second byte of the length of the index of one `/note`, which precedes the chunk.
        let back = if name.starts_with("ros1") { 12 + 3 } else { 16 + 6 + 7 };
        file[chunk_start(name, &make, 2) - back] = 9;
        let Reading { entries, losses, .. } = on_disk(&file, read).unwrap();
        assert_eq!(times(&entries), times(&chunks().concat()), "{name}");
        assert_eq!((losses.damaged_parts, losses.missing_messages.len()), (1, 0), "{name}");
    }
}

#[test]
fn every_topic_is_checked_against_the_index() {
    let make: Maker = Box::new(|chunks| mcap_of(packed(), chunks));
    let mut file = make(&chunks());
    let start = chunk_start("mcap", &make, 1);
    // It now passes for a private record, which a reader is right to skip.
    file[start] = 0x86;
    file[start + 9..start + 80].fill(1);
    let Reading { losses, warnings, .. } = on_disk(&file, read).unwrap();
    assert_eq!(
        losses.missing_messages,
        BTreeMap::from([("/note".into(), 1), ("/points".into(), 3)])
    );
    assert_eq!(losses.to_string(), "1 message(s) on /note, 3 message(s) on /points");
    assert!(warnings.contains("1 on /note, 3 on /points"), "{warnings}");
}

#[test]
fn a_bag_with_damage_and_a_cut_has_both_named() {
    for (name, make) in chunked_makers() {
        let mut file = make(&chunks());
        let start = chunk_start(name, &make, 1);
        file[start..start + 60].fill(0);
        file.truncate(chunk_start(name, &make, 4) + 5);
        let Reading { entries, losses, .. } = on_disk(&file, read).unwrap();
        assert_eq!(times(&entries), times(&all_but(1)[..12]), "{name}");
        assert_eq!((losses.damaged_parts, losses.truncated_files.len()), (1, 1), "{name}");
    }
}

#[test]
fn damage_is_skipped_without_chunks_and_within_a_file_compressed_whole() {
    let all = chunks().concat();
    let mut loose = mcap_of(plain().use_chunks(false), &chunks());
    let start = start_of(&all[9].2, &loose) - 31;
    loose[start..start + 200].fill(0);
    let reading = on_disk(&loose, read).unwrap();
    assert_eq!(reading.entries, [&all[..9], &all[10..]].concat());
    assert_eq!(reading.losses.to_string(), "1 damaged part(s), 1 message(s) on /points");

    let mut chunked = mcap_of(plain(), &chunks());
    chunked[start_of(&all[9].2, &mcap_of(plain(), &chunks())) + 9] ^= 1;
    assert_eq!(on_disk(&zstd(&chunked), read).unwrap().entries, all_but(2));
}

#[test]
fn a_broken_compressed_stream_is_damage_and_a_short_one_a_cut() {
    let chunks = Vec::from_iter((1..9).map(|time| vec![entry("/points", time, 100_000)]));
    let whole = lz4(&mcap_of(plain(), &chunks));
    let mut broken = whole.clone();
    broken[300_000..400_000].fill(0xff);
    for (file, is_cut) in [(&whole[..300_000], true), (&broken, false)] {
        let Reading { entries, losses, .. } = on_disk(file, read).unwrap();
        assert!(entries == chunks[..2].concat());
        assert_eq!(losses.truncated_files.is_empty(), !is_cut);
        assert_eq!(losses.damaged_parts == 0, is_cut);
    }
}

#[test]
#[ignore = "is slow"]
fn slow_lost_pages_of_a_database_cost_only_their_rows() {
    let all = Vec::from_iter((1..3000).map(|time| entry("/points", time, 20)));
    let whole = sqlite_with(&all, "");
    // Every page of rows in this stretch, which takes wide steps to cross. 13 marks such a page.
    let mut file = whole.clone();
    let pages = file.chunks_mut(512).skip(40).take(100).filter(|page| page[0] == 13);
    pages.for_each(|page| page.fill(0));
    let is_there = |(_, _, data): &&Entry| file.windows(24).any(|window| window == data);
    let left = Vec::from_iter(all.iter().filter(is_there).cloned());
    let Reading { entries, losses, .. } = on_disk(&file, read).unwrap();
    assert!(left.len() < 2000);
    assert_eq!(times(&entries), times(&left));
    assert_eq!(losses.to_string(), "1 damaged part(s)");
}

#[test]
fn names_in_warnings_and_errors_cannot_drive_the_terminal() {
    let chunks = [1, 2].map(|time| vec![entry("/a\x1b[2J\nb", time, 50)]);
    let mut file = mcap_of(plain(), &chunks);
    file[start_of(&chunks[1][0].2, &mcap_of(plain(), &chunks)) + 9] ^= 1;
    let Reading { losses, warnings, .. } = on_disk(&file, read).unwrap();
    let bag = crate::Bag::from_bytes("upload", file, &Default::default());
    let refusal = bag.cloud_topic(&bag.topics().unwrap()).err();
    for text in [losses.to_string(), warnings, refusal.unwrap().to_string()] {
        assert!(text.contains(r"/a\u{1b}[2J\nb") && !text.contains('\x1b'), "{text}");
    }
}
