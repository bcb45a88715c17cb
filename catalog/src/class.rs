//! Brick's hierarchy of classes, which holds for the classes of points and the types of entities.
//!
//! A `CO2_Sensor` is an `Air_Quality_Sensor`, a `Sensor` and a `Point`. An `AHU` is an
//! `Air_Handling_Unit`, and the other way round. A word that Brick lacks is only itself.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

/// `ops/brick_classes.py` makes the file, whose header gives its layout, credit and licence.
static TABLE: LazyLock<Table> =
    LazyLock::new(|| Table::parse(include_str!("../brick-classes.txt")));

struct Table {
    classes: Vec<Class>,
    /// By the [`letters`] of each name of a class, its place in `classes`.
    places: HashMap<String, usize>,
}

struct Class {
    preferred_name: &'static str,
    /// The places of the class itself and of every class above it.
    lineage: BTreeSet<usize>,
}

impl Table {
    fn parse(text: &'static str) -> Table {
        let mut places = HashMap::new();
        let mut rows = Vec::new();
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            let (names, parents) = line.split_once(' ').unwrap_or((line, ""));
            for name in names.split('=') {
                places.insert(String::from_iter(letters(name)), rows.len());
            }
            let (preferred_name, _) = names.split_once('=').unwrap_or((names, ""));
            rows.push((preferred_name, parents));
        }
        let place_of = |name: &str| places[&String::from_iter(letters(name))];
        let parents: Vec<Vec<usize>> = rows
            .iter()
            .map(|(_, parents)| parents.split_whitespace().map(place_of).collect())
            .collect();
        let mut classes = Vec::new();
        for (place, (preferred_name, _)) in rows.into_iter().enumerate() {
            let mut lineage = BTreeSet::new();
            let mut pending = vec![place];
            while let Some(next) = pending.pop() {
                if lineage.insert(next) {
                    pending.extend(&parents[next]);
                }
            }
            classes.push(Class {
                preferred_name,
                lineage,
            });
        }
        Table { classes, places }
    }

    fn place(&self, name: &str) -> Option<usize> {
        let mut key = String::with_capacity(name.len());
        key.extend(letters(name));
        self.places.get(&key).copied()
    }

    fn class(&self, name: &str) -> Option<&Class> {
        Some(&self.classes[self.place(name)?])
    }
}

fn letters(word: &str) -> impl Iterator<Item = char> {
    word.chars()
        .filter(|letter| letter.is_alphanumeric())
        .flat_map(char::to_lowercase)
}

/// Whether two names of a type or class differ only in case and in what parts their words.
pub fn same_word(one: &str, other: &str) -> bool {
    letters(one).eq(letters(other))
}

/// Whether `own` is the class `wanted`, under any of its names, or a subclass of it.
pub fn is_class(own: &str, wanted: &str) -> bool {
    let Some(place) = TABLE.place(wanted) else {
        return same_word(own, wanted);
    };
    TABLE
        .class(own)
        .is_some_and(|own| own.lineage.contains(&place))
}

/// Brick's preferred name for a class, such as `Air_Handling_Unit` for `ahu`. `None` if Brick lacks the class.
pub fn brick_name(class: &str) -> Option<&'static str> {
    Some(TABLE.class(class)?.preferred_name)
}

/// A class that has none of the others as a subclass. The order of `classes` does not matter.
///
/// Among several such, the one with the most superclasses wins, so Brick's classes come before
/// other words. A preferred name then wins over an alias, and a longer name over a shorter.
pub fn narrowest_class<'a>(classes: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    classes.into_iter().max_by_key(|name| {
        let class = TABLE.class(name);
        let depth = class.map_or(0, |class| class.lineage.len());
        let is_preferred = class.is_some_and(|class| same_word(class.preferred_name, name));
        (depth, is_preferred, name.len(), *name)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_is_itself_its_aliases_and_its_superclasses() {
        for (own, wanted, expected) in [
            ("co2 sensor", "Air_Quality_Sensor", true),
            ("Air_Quality_Sensor", "CO2_Sensor", false),
            ("AHU", "Air_Handling_Unit", true),
            ("Air_Handling_Unit", "AHU", true),
            ("Building_Water_Meter", "Water_Meter", true),
            ("Building_Water_Meter", "Building_Meter", true),
            ("level", "floor", true),
            ("room", "space", true),
            ("building", "space", false),
            ("Temperature_Sensor", "Heat_Sensor", false),
            ("Weir gauge", "weir_gauge", true),
            ("Weir_Sensor", "Sensor", false),
        ] {
            assert_eq!(is_class(own, wanted), expected, "{own}, {wanted}");
        }
    }

    #[test]
    fn every_class_is_narrower_than_its_superclasses() {
        for (place, class) in TABLE.classes.iter().enumerate() {
            for above in class.lineage.iter().filter(|above| **above != place) {
                let above = &TABLE.classes[*above];
                assert!(above.lineage.len() < class.lineage.len());
                let names = [class.preferred_name, above.preferred_name];
                assert_eq!(narrowest_class(names), Some(class.preferred_name));
            }
        }
    }
}
