//! What a path holds, and the clouds in it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use frnet_core::Cloud;

use crate::bag::{self, Bag, Topic};
use crate::formats::{self, Format};
use crate::options::InputOptions;
use crate::ros;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Cloud,
    Bag,
    /// Of clouds and bags, at any depth.
    Folder,
}

impl Kind {
    pub fn of(path: &Path) -> Result<Self> {
        let metadata = fs::metadata(path)
            .with_context(|| format!("cannot open {} (check the path)", path.display()))?;
        Ok(match metadata.is_dir() {
            true if bag::is_bag_folder(path) => Self::Bag,
            true => Self::Folder,
            false if Format::of(path).is_some() => Self::Cloud,
            false if bag::is_storage_file(path) || path.ends_with("metadata.yaml") => Self::Bag,
            false => bail!(
                "{} is of no known kind; give a cloud (.pcd, .ply, .npy, .bin), a bag (.mcap, \
                 .db3, .bag or a rosbag2 folder) or a folder of those",
                path.display()
            ),
        })
    }
}

/// As our own scratch files are, and the `._` companions that macOS leaves on other disks.
pub fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// The clouds and bags under `folder` in order of name, but for hidden ones and those in `except`.
pub fn walk(folder: &Path, except: Option<&Path>) -> Result<Vec<(PathBuf, Kind)>> {
    let mut seen = BTreeSet::from_iter(except.and_then(|except| fs::canonicalize(except).ok()));
    seen.insert(fs::canonicalize(folder)?);
    let (mut found, mut folders) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = folders.pop() {
        let cannot_list = || format!("cannot list {}", folder.display());
        let entries = fs::read_dir(&folder).with_context(cannot_list)?;
        let paths = entries.map(|entry| entry.map(|entry| entry.path()));
        for path in paths.collect::<Result<BTreeSet<_>, _>>().with_context(cannot_list)? {
            // Links can lead in a circle.
            if is_hidden(&path) || path.is_dir() && !seen.insert(fs::canonicalize(&path)?) {
                continue;
            }
            match path.is_dir() {
                true if bag::is_bag_folder(&path) => found.push((path, Kind::Bag)),
                true => folders.push(path),
                false if Format::of(&path).is_some() => found.push((path, Kind::Cloud)),
                false if bag::is_storage_file(&path) => found.push((path, Kind::Bag)),
                false => {}
            }
        }
    }
    ensure!(
        !found.is_empty(),
        "{} holds no cloud (.pcd, .ply, .npy, .bin) and no bag (.mcap, .db3, .bag)",
        folder.display()
    );
    found.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(found)
}

/// Calls `visit` with the name and points of each cloud of a file, a bag or a folder.
pub fn for_each_cloud(
    path: &Path,
    options: &InputOptions,
    visit: &mut dyn FnMut(&str, &Cloud) -> Result<ControlFlow<()>>,
) -> Result<ControlFlow<()>> {
    match Kind::of(path)? {
        Kind::Cloud => return visit(&path.to_string_lossy(), &formats::read(path, options)?),
        Kind::Folder => {
            for (path, _) in walk(path, None)? {
                if for_each_cloud(&path, options, visit)?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
        }
        Kind::Bag => {
            let (bag, mut index) = (Bag::open(path)?, 0);
            let topics = bag.topics()?;
            let topic = &cloud_topic(path, &topics, options)?.channel.topic;
            for message in bag.messages() {
                let message = message?;
                if message.channel.topic == *topic && message.channel.holds_clouds() {
                    let name = format!("{}, cloud {index}", path.display());
                    let decoded = ros::decode_cloud(&message.channel.encoding, &message.data);
                    if visit(&name, &decoded.context(name.clone())?.1)?.is_break() {
                        return Ok(ControlFlow::Break(()));
                    }
                    index += 1;
                }
            }
        }
    }
    Ok(ControlFlow::Continue(()))
}

pub fn first_cloud(path: &Path, options: &InputOptions) -> Result<Cloud<'static>> {
    let mut first = None;
    let _ = for_each_cloud(path, options, &mut |_, cloud| {
        let Cloud { width, height, point_step, row_step, is_bigendian, is_dense, .. } = *cloud;
        let (fields, data) = (cloud.fields.clone(), cloud.data.to_vec().into());
        first = Some(Cloud {
            fields,
            width,
            height,
            point_step,
            row_step,
            is_bigendian,
            is_dense,
            data,
        });
        Ok(ControlFlow::Break(()))
    })?;
    first.with_context(|| format!("{} holds no readable cloud", path.display()))
}

/// The topic that was asked for, or else the only one that has clouds.
pub fn cloud_topic<'a>(
    bag: &Path,
    topics: &'a BTreeMap<String, Topic>,
    options: &InputOptions,
) -> Result<&'a Topic> {
    let has_clouds = |topic: &&Topic| topic.channel.holds_clouds() && topic.messages > 0;
    let clouds: Vec<_> = topics.values().filter(has_clouds).collect();
    let problem = match (&options.topic, &clouds[..]) {
        (_, []) => "has no PointCloud2 messages".to_owned(),
        (None, [only]) => return Ok(only),
        (None, _) => "has several cloud topics; choose one with --topic".to_owned(),
        (Some(wanted), _) => match clouds.iter().find(|t| same_topic(&t.channel.topic, wanted)) {
            Some(topic) => return Ok(topic),
            None => format!("has no clouds on {wanted}; choose another --topic"),
        },
    };
    let listed = if clouds.is_empty() { topics.values().collect() } else { clouds };
    let mut message = format!("{} {problem}", bag.display());
    for Topic { channel, messages } in &listed {
        message += &format!("\n  {}  {}  {messages} message(s)", channel.topic, channel.type_name);
    }
    if listed.iter().any(|topic| is_raw_lidar(&topic.channel.type_name)) {
        message += "\nIt holds raw LiDAR packets. Replay them through the sensor's driver (Nebula \
                    for Hesai, Velodyne and RoboSense) and record the cloud that it publishes.";
    }
    bail!(message)
}

pub fn same_topic(a: &str, b: &str) -> bool {
    a.trim_start_matches('/') == b.trim_start_matches('/')
}

fn is_raw_lidar(type_name: &str) -> bool {
    let name = type_name.to_ascii_lowercase();
    let marks = ["packet", "udpframe", "livox"];
    marks.iter().any(|mark| name.contains(mark))
        || name.ends_with("scan") && !name.starts_with("sensor_msgs/")
}
