// Holds 8 MiB through the standard library until the file "stop" exists.
use std::{path::Path, thread::sleep, time::Duration};

fn main() {
    let tile = vec![7u8; 8 << 20]; // tile
    while tile[0] == 7 && !Path::new("stop").exists() {
        sleep(Duration::from_millis(100));
    }
}
