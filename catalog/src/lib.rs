//! The catalog: versioned definitions that drive every layer.
//!
//! A [`Catalog`] never changes. Applying definitions gives the next version or an error, and the
//! speed layer gives that version its place in the order of epochs.
//!
//! Start with `definitions`, the file that users write, and `catalog`, one checked version of it.
//! `compile` checks a version, `plan` leads to the next from what is `given`, and `effects` says what
//! that changes. Each kind of definition has a file of its own. `graph` and `bindings` tie series to
//! entities, and `grant` decides on access.
//!
//! A version shares with the one before it each `section` that it leaves alone, and what `decoding` and
//! `all_bindings` compiled of those. `stored` writes it as a delta or a checkpoint.

mod alert;
mod all_bindings;
mod bindings;
mod brick;
mod calendar;
mod catalog;
mod class;
mod collection;
mod compile;
mod dataset;
mod decoding;
mod definitions;
mod effects;
mod entity;
mod error;
mod field;
mod given;
mod grant;
mod graph;
mod harvest;
mod location;
mod overwrites;
mod plan;
mod point;
mod point_list;
mod policy;
mod policy_names;
mod poll;
mod renaming;
mod rounds;
mod saved;
mod section;
mod sent_unit;
mod setting;
mod source;
mod sql;
mod stored;
mod view;
mod words;

pub use alert::{Alert, Amount, Notify, RuleKind};
pub use bindings::{Bindings, Bound};
pub use calendar::{Calendar, Holiday, Weekday};
pub use catalog::{Catalog, Change, Holdings, JobMark, NameChange};
pub use class::{brick_name, is_class, narrowest_class, same_word};
pub use collection::Collection;
pub use dataset::{Dataset, Position, Stage, Visibility};
pub use definitions::{Action, DefinitionKind, Definitions, Edit, toml_as_json};
pub use effects::KeyChange;
pub use entity::{Entity, Link, Links, Relation};
pub use error::{
    AmountError, BoundingBoxError, DateError, Error, Result, SavedQueryError, SettingError,
    SinceError,
};
pub use field::{Field, FieldUnits, Kind};
pub use given::Given;
pub use grant::{Grant, Share};
pub use graph::{EntityId, Graph, Reached};
pub use harvest::{Files, Mqtt, Postgres, Registry, duration_or};
pub use location::{BoundingBox, Location};
pub use plan::Plan;
pub use point::Point;
pub use point_list::ListRow;
pub use policy::{Organisation, Policy, Right, Token, User};
pub use poll::{Auth, Login, Paging, Poll, Since};
pub use renaming::{Former, RenamePlan};
pub use rounds::Rounds;
pub use saved::{Project, SavedQuery};
pub use section::Section;
pub use setting::Setting;
pub use source::{Feed, Kafka, Source};
pub use sql::{SqlColumns, SqlOrigin, SqlRequest, SqlResult};
pub use stored::Contents;
pub use view::{Publish, Selection, View};
pub use weir_format::attachment::Attachment;
pub use weir_model::renaming::Renaming;
pub use words::{Described, Matches, WordIndex};
