//! The library through its public interface. Unit tests would optimise all of it a second time.

mod drive;
mod map;
mod objects;
mod odometry;
mod scores;
mod street;
mod votes;
