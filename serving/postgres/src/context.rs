//! What a function may know of the statement that calls it.

use std::sync::Arc;

use weir_model::time::{Nanos, Zone};

use crate::{Result, Value};

/// What the number in a `regclass`, `regtype` or the like stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Object {
    Table,
    Type,
    Function,
    Schema,
    Role,
}

/// What the host can tell of the object that has an OID.
#[derive(Clone, Copy, Debug)]
pub enum Detail {
    /// Of a table's column by its number, or with 0 of the table.
    Description(i64),
    /// Of a table, as an array.
    ColumnNames,
    /// Whether a table's name finds it without a schema.
    IsVisible,
    /// A view's query.
    Definition,
    /// A function's, as it would be declared.
    Arguments,
    /// A function's result, as it would be declared.
    Returns,
    /// Without quotes.
    RoleName,
}

/// The server that runs the statement.
pub trait Host: Send + Sync {
    /// Fails if the statement has to stop, or may not hold `bytes` for one batch of results.
    fn reserve(&self, bytes: usize) -> Result<()>;

    fn user(&self) -> &str;

    fn setting(&self, name: &str) -> Option<String>;

    /// As a statement would write it.
    fn object_name(&self, object: Object, oid: i64) -> Option<String>;

    fn object_oid(&self, object: Object, name: &str) -> Option<i64>;

    /// NULL where there is nothing to tell.
    fn detail(&self, oid: i64, detail: Detail) -> Result<Value>;
}

#[derive(Clone)]
pub struct Context {
    /// The session's.
    pub zone: Zone,
    /// When the statement began.
    pub now: Nanos,
    pub host: Arc<dyn Host>,
}
