//! The catalog: versioned definitions that drive every layer.
//!
//! A [`Catalog`] never changes. Applying definitions gives the next version or an error, and the
//! speed layer gives that version its place in the order of epochs.

mod alert;
mod bindings;
mod brick;
mod calendar;
mod catalog;
mod collection;
mod dataset;
mod definitions;
mod entity;
mod field;
mod grant;
mod graph;
mod harvest;
mod point;
mod point_list;
mod policy;
mod poll;
mod saved;
mod setting;
mod source;
mod view;
mod words;

pub use alert::{Alert, Amount, Notify, RuleKind};
pub use bindings::{Bindings, Bound};
pub use calendar::{Calendar, Holiday, Weekday};
pub use catalog::{Action, Catalog, Change, Edit, Holdings, Plan};
pub use collection::Collection;
pub use dataset::{Dataset, Position, Stage, Visibility};
pub use definitions::{DefinitionKind, Definitions};
pub use entity::{BoundingBox, Entity, Link, Links, Location, Relation, same_word};
pub use field::{Field, Kind};
pub use grant::{Grant, Share};
pub use graph::{EntityId, Graph, Reached};
pub use harvest::{Files, Mqtt, Postgres, Registry, duration_or};
pub use point::Point;
pub use policy::{Organisation, Policy, Right, Token, User};
pub use poll::{Auth, Login, Paging, Poll, Since};
pub use saved::{Attachment, Project, SavedQuery};
pub use setting::Setting;
pub use source::{Feed, Kafka, Source};
pub use view::{Publish, Selection, View};
pub use words::{Described, Matches, WordIndex};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Conflict(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
