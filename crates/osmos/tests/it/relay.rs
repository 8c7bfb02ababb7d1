//! A relay in front of a server, which holds one reply back so that a test can act in the gap.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc, Barrier,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

pub(crate) struct Relay {
    pub(crate) url: String,
    /// Met once when the reply is held, and again to let it go.
    gap: Arc<Barrier>,
}

impl Relay {
    /// Holds back the reply to the first request that has `path` in it.
    pub(crate) fn holding_reply_to(path: &'static str, server: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = server.trim_start_matches("http://").to_owned();
        let gap = Arc::new(Barrier::new(2));
        let relay = Self { url, gap: gap.clone() };
        let was_asked = Arc::new(AtomicBool::new(false));
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Ok(far) = TcpStream::connect(&server) else { continue };
                let holds_next = Arc::new(AtomicBool::new(false));
                let (was_asked, is_marked, gap) = (was_asked.clone(), holds_next.clone(), gap.clone());
                pump(&near, &far, move |request| {
                    if request.contains(path) && !was_asked.swap(true, Ordering::SeqCst) {
                        is_marked.store(true, Ordering::SeqCst);
                    }
                });
                pump(&far, &near, move |_| {
                    if holds_next.swap(false, Ordering::SeqCst) {
                        gap.wait();
                        gap.wait();
                    }
                });
            }
        });
        relay
    }

    /// Does `act` after the server has answered, and before the client hears the answer.
    pub(crate) fn meanwhile(&self, act: impl FnOnce()) {
        self.gap.wait();
        act();
        self.gap.wait();
    }
}

fn pump(from: &TcpStream, to: &TcpStream, inspect: impl Fn(&str) + Send + 'static) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    thread::spawn(move || {
        let mut bytes = vec![0; 1 << 16];
        while let Ok(count @ 1..) = from.read(&mut bytes) {
            inspect(&String::from_utf8_lossy(&bytes[..count]));
            if to.write_all(&bytes[..count]).is_err() {
                break;
            }
        }
        _ = to.shutdown(Shutdown::Both);
    });
}
