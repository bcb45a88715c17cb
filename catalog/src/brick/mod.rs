//! Reads a Brick model in Turtle as entities and points, whichever versions of Brick it mixes.

mod model;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use weir_model::unit::Unit;

use crate::class::{brick_name, is_class};
use crate::entity::{Link, Links, Relation};
use crate::{Definitions, Entity, Error, Point, Result};
use model::{Model, is_vocabulary, local};

/// The last word of a class of points, for the classes that Brick lacks.
const POINT_CLASSES: [&str; 8] = [
    "Point",
    "Sensor",
    "Setpoint",
    "Command",
    "Status",
    "Alarm",
    "Parameter",
    "Limit",
];

/// What a model says that one thing is to another.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Predicate {
    /// Also for being located there.
    PartOf,
    PointOf,
    Meters,
    Feeds,
    SubmeterOf,
}

/// A statement about two things, by their IRIs.
#[derive(Clone, Copy)]
struct Statement<'a> {
    from: &'a str,
    predicate: Predicate,
    to: &'a str,
}

fn is_thing(iri: &str) -> bool {
    iri.contains(':') && !is_vocabulary(iri)
}

impl<'a> Statement<'a> {
    /// `None` for one that Weir has no use for. An inverse predicate is turned round.
    fn read(subject: &'a str, predicate: &str, object: &'a str) -> Option<Statement<'a>> {
        let (from, predicate, to) = match predicate {
            "isPartOf" | "hasLocation" | "isLocatedIn" | "locatedIn" => {
                (subject, Predicate::PartOf, object)
            }
            "hasPart" | "isLocationOf" | "contains" => (object, Predicate::PartOf, subject),
            "isPointOf" => (subject, Predicate::PointOf, object),
            "hasPoint" => (object, Predicate::PointOf, subject),
            "meters" => (subject, Predicate::Meters, object),
            "isMeteredBy" => (object, Predicate::Meters, subject),
            "feeds" => (subject, Predicate::Feeds, object),
            "isFedBy" => (object, Predicate::Feeds, subject),
            "isSubMeterOf" => (subject, Predicate::SubmeterOf, object),
            "hasSubMeter" => (object, Predicate::SubmeterOf, subject),
            _ => return None,
        };
        (is_thing(from) && is_thing(to)).then_some(Statement {
            from,
            predicate,
            to,
        })
    }
}

fn is_point_class(class: &str) -> bool {
    if brick_name(class).is_some() {
        return is_class(class, "Point");
    }
    let last_word = class.rsplit('_').next();
    last_word.is_some_and(|word| POINT_CLASSES.contains(&word))
}

/// The things of a model, by their IRIs.
struct Things<'a> {
    /// Those of every thing, the narrowest first.
    classes: BTreeMap<&'a str, Vec<&'a str>>,
    points: BTreeSet<&'a str>,
    statements: Vec<Statement<'a>>,
}

impl<'a> Things<'a> {
    fn of(model: &'a Model) -> Things<'a> {
        let mut typed = BTreeSet::new();
        let mut statements = Vec::new();
        for (subject, predicate, object) in model.statements() {
            if predicate == "type" && is_thing(subject) {
                typed.insert(subject);
            }
            statements.extend(Statement::read(subject, predicate, object));
        }
        let mut classes = BTreeMap::new();
        for iri in typed {
            let own = model.classes(iri);
            if !own.is_empty() {
                classes.insert(iri, own);
            }
        }
        let mut points = BTreeSet::new();
        for (iri, own) in &classes {
            if own.iter().copied().any(is_point_class) {
                points.insert(*iri);
            }
        }
        for statement in &statements {
            classes.entry(statement.from).or_default();
            classes.entry(statement.to).or_default();
            if statement.predicate == Predicate::PointOf {
                points.insert(statement.from);
            }
        }
        for statement in &statements {
            if statement.predicate == Predicate::PointOf {
                points.remove(statement.to);
            }
        }
        statements
            .retain(|statement| statement.from != statement.to && !points.contains(statement.to));
        Things {
            classes,
            points,
            statements,
        }
    }

    /// By thing, the names of the entities that any of these predicates leads to.
    fn targets(&self, predicates: &[Predicate]) -> BTreeMap<&'a str, BTreeSet<&'a str>> {
        let mut targets: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        for statement in &self.statements {
            if predicates.contains(&statement.predicate) {
                targets
                    .entry(statement.from)
                    .or_default()
                    .insert(local(statement.to));
            }
        }
        targets
    }

    /// By thing, the names of the entities that it counts for.
    fn parents(&self) -> BTreeMap<&'a str, BTreeSet<&'a str>> {
        let mut parents = self.targets(&[Predicate::PartOf, Predicate::PointOf]);
        // A point belongs to where it is located only if nothing has it as a point.
        for (iri, holders) in self.targets(&[Predicate::PointOf]) {
            if self.points.contains(iri) {
                parents.insert(iri, holders);
            }
        }
        // A meter counts for what it meters, in place of the room or the panel that it hangs in.
        parents.extend(self.targets(&[Predicate::Meters]));
        parents
    }
}

/// A model has no dates, and says nothing of where things were before, so dated links stay.
fn replace_undated(links: &mut Links, entities: BTreeSet<&str>) {
    links
        .0
        .retain(|link| link.from.is_some() || link.to.is_some());
    for entity in entities {
        if links.0.iter().all(|link| link.entity != entity) {
            links.0.push(Link::always(entity));
        }
    }
}

fn update_point(point: &mut Point, model: &Model, iri: &str, classes: &[&str]) {
    if let Some(title) = model.text(iri, "label") {
        point.title = Some(title.to_owned());
    }
    if let [narrowest, others @ ..] = classes {
        point.class = Some((*narrowest).to_owned());
        point.other_classes = others.iter().copied().map(str::to_owned).collect();
    }
    if point.unit.is_none() && point.dataset.is_none() {
        let unit = model.unit(iri).filter(|unit| Unit::parse(unit).is_ok());
        point.unit = unit.map(str::to_owned);
    }
}

fn update_entity(entity: &mut Entity, model: &Model, iri: &str, classes: &[&str]) {
    if let Some(title) = model.text(iri, "label") {
        entity.title = Some(title.to_owned());
    }
    if let [narrowest, others @ ..] = classes {
        entity.kind = Some(narrowest.to_lowercase());
        entity.other_types = others.iter().copied().map(str::to_lowercase).collect();
    }
    entity.location = model.location(iri).or(entity.location);
    if let Some(area) = model.area_m2(iri) {
        entity
            .attributes
            .insert("area_m2".to_owned(), Value::from(area));
    }
}

impl Definitions {
    /// The model's entities and points. Those that are among these definitions keep what it does not speak
    /// of, such as a point's series. `adopt` becomes the parent of every entity that has none.
    pub fn of_brick(&self, turtle: &[u8], adopt: Option<&str>) -> Result<Definitions> {
        let model = Model::parse(turtle)?;
        let things = Things::of(&model);
        if things.classes.is_empty() {
            return Err(Error::Invalid(
                "the model has nothing of a Brick class; check its prefixes".to_owned(),
            ));
        }
        let mut given = Definitions::default();
        let mut named = BTreeMap::new();
        for (&iri, classes) in &things.classes {
            let name = local(iri);
            if let Some(other) = named.insert(name, iri) {
                return Err(Error::Invalid(format!(
                    "<{iri}> and <{other}> would both be called {name:?}; rename one"
                )));
            }
            if things.points.contains(iri) {
                let mut point = self.points.get(name).cloned().unwrap_or_default();
                update_point(&mut point, &model, iri, classes);
                given.points.insert(name.to_owned(), point);
            } else {
                let mut entity = self.entities.get(name).cloned().unwrap_or_default();
                update_entity(&mut entity, &model, iri, classes);
                given.entities.insert(name.to_owned(), entity);
            }
        }
        given.relate(&things);
        if let Some(parent) = adopt {
            given.adopt(parent);
        }
        Ok(given)
    }

    /// Gives these entities and points the relations that the model states.
    fn relate(&mut self, things: &Things) {
        for (relation, targets) in [
            (Relation::PartOf, things.parents()),
            (Relation::Feeds, things.targets(&[Predicate::Feeds])),
            (
                Relation::SubmeterOf,
                things.targets(&[Predicate::SubmeterOf]),
            ),
        ] {
            for (iri, others) in targets {
                let name = local(iri);
                if let Some(entity) = self.entities.get_mut(name) {
                    replace_undated(entity.links_mut(relation), others);
                } else if let Some(point) = self.points.get_mut(name)
                    && relation == Relation::PartOf
                {
                    replace_undated(&mut point.entity, others);
                }
            }
        }
    }

    /// Makes `parent` that of every entity without one, but for those that it is itself part of.
    fn adopt(&mut self, parent: &str) {
        let mut above = BTreeSet::new();
        let mut pending = vec![parent.to_owned()];
        while let Some(name) = pending.pop() {
            let parents = self
                .entities
                .get(&name)
                .into_iter()
                .flat_map(|entity| &entity.part_of.0);
            if above.insert(name) {
                pending.extend(parents.map(|link| link.entity.clone()));
            }
        }
        for (_, entity) in self
            .entities
            .iter_mut()
            .filter(|(name, entity)| entity.part_of.is_empty() && !above.contains(*name))
        {
            entity.part_of.0.push(Link::always(parent));
        }
    }
}
