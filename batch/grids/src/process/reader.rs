//! A reader process, which answers calls on its standard input until that closes.

use std::io::BufReader;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use super::{Call, Operation, Reply, Survey, send};
use crate::earth::{EarthError, Footprint, Layout, footprint_of_axes};
use crate::extract::{ExtractError, extract};
use crate::model::Inventory;
use crate::read::{self, FileError, Opened, Picker, PlaneRef, PlaneSource};

#[derive(Debug, thiserror::Error)]
enum CallError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Earth(#[from] EarthError),
    #[error(transparent)]
    Extract(#[from] ExtractError),
    #[error(transparent)]
    DecodeRule(#[from] serde_json::Error),
    #[error("its positions are all missing")]
    NoPositions,
    #[error("BUFR holds reports, not a grid; read it with weir import")]
    NotPlanes,
}

fn footprints(
    inventory: &Inventory,
    source: &mut dyn PlaneSource,
) -> Result<Vec<Option<Footprint>>, CallError> {
    let mut footprints = vec![None; inventory.geometries.len()];
    for variable in &inventory.variables {
        for plane in &variable.planes {
            if footprints[plane.geometry].is_some() {
                continue;
            }
            let geometry = &inventory.geometries[plane.geometry];
            let footprint = match &geometry.layout {
                Layout::Axes { crs, x, y } => footprint_of_axes(crs, x, y)?,
                Layout::Scattered { .. } => {
                    let positions = source.positions(PlaneRef::of(variable, plane))?;
                    positions
                        .footprint(geometry.width)
                        .ok_or(CallError::NoPositions)?
                }
            };
            footprints[plane.geometry] = Some(footprint);
        }
    }
    Ok(footprints)
}

fn survey(file: Opened, name: &str, with_footprints: bool) -> Result<Survey, CallError> {
    if let Opened::Reports(reports) = &file
        && !with_footprints
    {
        return Ok(Survey {
            inventory: reports.survey()?,
            footprints: Vec::new(),
        });
    }
    let mut source = require_planes(file)?;
    let mut inventory = source.survey()?;
    // Beside variables that have times, one without is a constant, such as the height of the land.
    let has_times = inventory
        .variables
        .iter()
        .flat_map(|variable| &variable.planes)
        .any(|plane| plane.time.is_some());
    inventory.dated = if has_times {
        None
    } else {
        inventory.dated.or_else(|| read::date_in(name))
    };
    let footprints = if with_footprints {
        footprints(&inventory, &mut *source)?
    } else {
        Vec::new()
    };
    Ok(Survey {
        inventory,
        footprints,
    })
}

fn require_planes(file: Opened) -> Result<Box<dyn PlaneSource>, CallError> {
    match file {
        Opened::Planes(source) => Ok(source),
        Opened::Reports(_) => Err(CallError::NotPlanes),
    }
}

fn answer(call: Call, socket: &UnixStream) -> Result<Reply, CallError> {
    let file = read::open(&call.path)?;
    match call.operation {
        Operation::Survey {
            name,
            with_footprints,
        } => Ok(Reply::Survey(survey(file, &name, with_footprints)?)),
        Operation::Extract { rule, inventory } => {
            let rule = serde_json::from_str(&rule)?;
            let mut emit = |cells| {
                send(socket, &Reply::Cells(cells)).map_err(|cause| ExtractError::Send {
                    cause: cause.to_string(),
                })
            };
            let screening = extract(file, &inventory, &rule, &mut emit)?;
            Ok(Reply::Screening(screening))
        }
        Operation::Positions { variable, address } => {
            let mut source = require_planes(file)?;
            let plane_ref = PlaneRef {
                variable: &variable,
                address,
            };
            Ok(Reply::Positions(source.positions(plane_ref)?))
        }
        Operation::Gather {
            variable,
            addresses,
            width,
            cells,
        } => {
            let mut source = require_planes(file)?;
            let picker = Picker::new(&cells, width);
            let mut values = Vec::new();
            for address in addresses {
                let plane_ref = PlaneRef {
                    variable: &variable,
                    address,
                };
                values.extend(picker.pick(|window| source.values(plane_ref, window))?);
            }
            Ok(Reply::Values(values))
        }
    }
}

fn answer_calls(socket: &UnixStream) {
    let mut calls = BufReader::with_capacity(1 << 16, socket);
    while let Ok(call) = bincode::deserialize_from(&mut calls) {
        let reply = answer(call, socket).unwrap_or_else(|fault| Reply::Failed(fault.to_string()));
        if send(socket, &reply).is_err() {
            return;
        }
    }
}

pub fn run_reader() -> ! {
    if let Ok(input) = std::io::stdin().as_fd().try_clone_to_owned() {
        answer_calls(&UnixStream::from(input));
    }
    std::process::exit(0)
}
