//! Which arrays give a variable its positions and its times, by CF's conventions and by habit.

use super::array::Array;

/// An array that goes with a variable.
#[derive(Clone)]
pub struct AlignedArray {
    pub array: usize,
    /// For each of its dimensions, the variable's. One of length 1 needs none.
    pub axes: Vec<Option<usize>>,
}

impl AlignedArray {
    /// The variable's dimensions that it runs along, leaving out any of length 1 before the last two.
    pub fn spans(&self, variable: &Array) -> Vec<usize> {
        let axes = self.axes.iter().flatten().copied();
        let spare = axes.clone().count().saturating_sub(2);
        axes.enumerate()
            .filter(|(at, axis)| *at >= spare || variable.dimensions[*axis].1 > 1)
            .map(|(_, axis)| axis)
            .collect()
    }
}

/// HDF5 without dimension scales has nothing but lengths to go by.
fn align(array: &Array, variable: &Array) -> Option<Vec<Option<usize>>> {
    let is_nameless = |name: &str| name.starts_with("phony_dim_");
    let mut axes = vec![None; array.dimensions.len()];
    for (at, (name, length)) in array.dimensions.iter().enumerate().rev() {
        let fits = |axis: &usize| {
            let (own, own_length) = &variable.dimensions[*axis];
            let named_alike = own == name || is_nameless(own) && is_nameless(name);
            named_alike && own_length == length && !axes.contains(&Some(*axis))
        };
        axes[at] = (0..variable.dimensions.len()).rev().find(fits);
        if axes[at].is_none() && *length != 1 {
            return None;
        }
    }
    Some(axes)
}

fn is_angle(array: &Array, standard: &str, direction: &str, short: &str) -> bool {
    let name = array.name().to_lowercase();
    let units = array.text("units").to_lowercase();
    let toward = units
        .strip_prefix("degree")
        .map(|rest| rest.trim_start_matches(['s', '_', ' ']));
    let by_name = [standard, short].iter().any(|word| {
        let bare = name
            .strip_prefix("nav_")
            .or(name.strip_prefix('x'))
            .unwrap_or(&name);
        bare.strip_suffix('s').unwrap_or(bare) == *word
    });
    let said = array.text("standard_name");
    // What is worked out from an angle often keeps its attributes.
    let is_flat = array
        .dimensions
        .iter()
        .filter(|(_, length)| *length > 1)
        .count()
        <= 2;
    let by_units = toward.is_some_and(|toward| toward == direction || toward == &direction[..1]);
    is_flat && !said.starts_with("grid_") && (said == standard || by_name || by_units)
}

pub fn is_latitude(array: &Array) -> bool {
    is_angle(array, "latitude", "north", "lat")
}

pub fn is_longitude(array: &Array) -> bool {
    is_angle(array, "longitude", "east", "lon")
}

pub fn is_time(array: &Array) -> bool {
    array.text("units").to_lowercase().contains(" since ")
}

/// Whether it holds the values of a dimension.
pub fn is_axis(array: &Array) -> bool {
    matches!(&array.dimensions[..], [(name, _)] if name == array.name())
}

pub fn is_projected(array: &Array, axis: &str) -> bool {
    if array.dimensions.len() != 1 {
        return false;
    }
    let by_standard = array
        .text("standard_name")
        .starts_with(&format!("projection_{axis}_"));
    let by_name = [array.text("axis"), array.name()]
        .iter()
        .any(|name| name.eq_ignore_ascii_case(axis));
    by_standard || by_name
}

/// The array that plays a role for a variable. The one that it names wins, and then the closest in the groups.
pub fn find(
    arrays: &[Array],
    variable: &Array,
    plays: impl Fn(&Array) -> bool,
) -> Option<AlignedArray> {
    let named = |array: &Array| {
        let mut names = variable
            .text("coordinates")
            .split_whitespace()
            .chain([variable.text("grid_mapping")]);
        names
            .any(|name| name.rsplit(['/', ':']).find(|part| !part.is_empty()) == Some(array.name()))
    };
    let candidates = arrays
        .iter()
        .enumerate()
        .filter(|(_, array)| plays(array))
        .filter_map(|(at, array)| {
            let axes = align(array, variable)?;
            let is_plain_time = array.name().eq_ignore_ascii_case("time");
            // A lone number, such as the point under a satellite, says nothing about a variable unless it is named.
            if axes.iter().all(Option::is_none) && !named(array) && !is_plain_time {
                return None;
            }
            let shared = array
                .path
                .split('/')
                .zip(variable.path.split('/'))
                .take_while(|(a, b)| a == b)
                .count();
            let is_of_issue = array.text("standard_name") == "forecast_reference_time";
            let is_valid_time = array.name() == "valid_time";
            let along = axes.iter().flatten().count();
            let rank = (
                is_valid_time,
                !is_of_issue,
                named(array) || is_axis(array),
                shared,
                is_plain_time,
                along,
            );
            Some((rank, AlignedArray { array: at, axes }))
        });
    candidates
        .rev()
        .max_by_key(|(rank, _)| *rank)
        .map(|(_, found)| found)
}
