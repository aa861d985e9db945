//! A stand-in for the model hub, on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};

pub struct Hub {
    pub url: String,
    paths: Receiver<String>,
}

impl Hub {
    /// Gives each reply to one request, in order, and then stops listening.
    pub fn new<const COUNT: usize>(replies: [String; COUNT]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (record, paths) = mpsc::channel();
        std::thread::spawn(move || {
            for reply in replies {
                let mut stream = listener.accept().unwrap().0;
                let lines = BufReader::new(&stream).lines().map(Result::unwrap);
                let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                record.send(request[0].split(' ').nth(1).unwrap().to_owned()).unwrap();
                stream.write_all(reply.as_bytes()).unwrap();
            }
        });
        Self { url, paths }
    }

    /// What has been asked for since the last call.
    pub fn paths(&self) -> Vec<String> {
        self.paths.try_iter().collect()
    }
}

/// `status` may be followed by header lines.
pub fn reply(status: &str, body: &str) -> String {
    let length = body.len();
    format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}")
}
