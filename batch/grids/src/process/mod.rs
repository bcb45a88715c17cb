//! Files are read in other processes.
//!
//! HDF5 lets only one thread in at a time, and any of the C libraries may crash or spin on a damaged
//! file. A process for each read gives parallel reads, and a fault costs only that read.

mod pool;
mod reader;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use weir_pipeline::read::grid::{Cells, Screening};

use crate::earth::{Footprint, Points};
use crate::model::{Address, Inventory};

pub use pool::{PoolError, ReaderPool};
pub use reader::run_reader;

/// The first argument of a reader process.
pub const READER_COMMAND: &str = "--grid-reader";

#[derive(Serialize, Deserialize)]
pub struct Survey {
    pub inventory: Inventory,
    /// For each geometry that a plane has. Empty unless they were asked for.
    pub footprints: Vec<Option<Footprint>>,
}

#[derive(Serialize, Deserialize)]
struct Call {
    path: PathBuf,
    operation: Operation,
}

#[derive(Serialize, Deserialize)]
enum Operation {
    /// `name` is the one that users know the file by.
    Survey {
        name: String,
        with_footprints: bool,
    },
    /// The rule is JSON, since it leaves out keys.
    Extract {
        rule: String,
        inventory: Inventory,
    },
    Positions {
        variable: String,
        address: Address,
    },
    Gather {
        variable: String,
        addresses: Vec<Address>,
        width: usize,
        cells: Vec<usize>,
    },
}

#[derive(Serialize, Deserialize)]
enum Reply {
    Survey(Survey),
    /// The only reply that is followed by another.
    Cells(Cells),
    Screening(Option<Screening>),
    Positions(Points),
    Values(Vec<f64>),
    /// The message of the reader's error.
    Failed(String),
}

fn send(to: &std::os::unix::net::UnixStream, message: &impl Serialize) -> bincode::Result<()> {
    let mut buffer = std::io::BufWriter::with_capacity(1 << 16, to);
    bincode::serialize_into(&mut buffer, message)?;
    Ok(std::io::Write::flush(&mut buffer)?)
}
