//! A reader process, which answers calls on its standard input until that closes.

use std::io::BufReader;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use super::{Ask, Call, Reply, send};
use crate::earth::{Footprint, Layout, footprint_of_axes};
use crate::extract::extract;
use crate::model::Inventory;
use crate::read::{self, Opened, Picker, Sheet, Source};

fn footprints(inventory: &Inventory, source: &mut dyn Source) -> Result<Vec<Option<Footprint>>, String> {
    let mut footprints = vec![None; inventory.geometries.len()];
    for variable in &inventory.variables {
        for plane in &variable.planes {
            let geometry = &inventory.geometries[plane.geometry];
            let sheet = Sheet { variable: &variable.name, address: plane.address };
            footprints[plane.geometry] = Some(match (footprints[plane.geometry], &geometry.layout) {
                (Some(known), _) => known,
                (None, Layout::Axes { crs, x, y }) => footprint_of_axes(crs, x, y)?,
                (None, _) => source
                    .positions(sheet)?
                    .footprint(geometry.width)
                    .ok_or("its positions are all missing")?,
            });
        }
    }
    Ok(footprints)
}

fn answer(Call { path, ask }: Call, socket: &UnixStream) -> Result<Reply, String> {
    Ok(match (ask, read::open(&path)?) {
        (Ask::Extract { rule, inventory }, file) => {
            let rule = serde_json::from_str(&rule).map_err(|fault| fault.to_string())?;
            let mut emit = |cells| send(socket, &Reply::Cells(cells)).map_err(|fault| fault.to_string());
            Reply::Sifted(extract(file, &inventory, &rule, &mut emit)?)
        }
        (Ask::Survey { with_footprints: false, .. }, Opened::Reports(file)) => {
            Reply::Inventory(file.survey()?, Vec::new())
        }
        (_, Opened::Reports(_)) => {
            return Err("BUFR holds reports, not a grid; read it with weir import".to_owned());
        }
        (Ask::Survey { name, with_footprints }, Opened::Planes(mut source)) => {
            let mut inventory = source.survey()?;
            // Beside variables that have times, one without is a constant, such as the height of the land.
            let has_times =
                inventory.variables.iter().flat_map(|it| &it.planes).any(|plane| plane.time.is_some());
            inventory.dated = inventory.dated.or_else(|| read::date_in(&name)).filter(|_| !has_times);
            let footprints = if with_footprints { footprints(&inventory, &mut *source)? } else { Vec::new() };
            Reply::Inventory(inventory, footprints)
        }
        (Ask::Positions { variable, address }, Opened::Planes(mut source)) => {
            Reply::Positions(source.positions(Sheet { variable: &variable, address })?)
        }
        (Ask::Gather { variable, addresses, width, cells }, Opened::Planes(mut source)) => {
            let (picker, mut values) = (Picker::new(&cells, width), Vec::new());
            for address in addresses {
                values.extend(
                    picker.pick(|window| source.values(Sheet { variable: &variable, address }, window))?,
                );
            }
            Reply::Values(values)
        }
    })
}

pub fn run_reader() -> ! {
    if let Ok(socket) = std::io::stdin().as_fd().try_clone_to_owned().map(UnixStream::from) {
        let mut calls = BufReader::with_capacity(1 << 16, &socket);
        while let Ok(call) = bincode::deserialize_from(&mut calls) {
            if send(&socket, &answer(call, &socket).unwrap_or_else(Reply::Failed)).is_err() {
                break;
            }
        }
    }
    std::process::exit(0)
}
