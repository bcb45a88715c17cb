//! Binds `DISTINCT` and `DISTINCT ON`, as grouping.

use datafusion::logical_expr::{Expr, LogicalPlan};

use super::Binder;
use super::scope::Scope;
use super::select::Outputs;
use crate::fault::{BAD_REFERENCE, Fault, Result};
use crate::walk::copy;

impl Binder<'_> {
    pub(super) fn distinct(
        &mut self,
        plan: LogicalPlan,
        columns: &mut Scope,
    ) -> Result<LogicalPlan> {
        let values = columns
            .values()
            .into_iter()
            .map(|value| self.exprs.settle(value));
        let mut values = values.collect::<Result<Vec<_>>>()?;
        let plan = self.aggregate(plan, &mut values, [])?;
        columns.set_values(values);
        Ok(plan)
    }

    /// Keeps the first row, in the query's order, of those that have the same keys.
    pub(super) fn distinct_on(
        &mut self,
        plan: LogicalPlan,
        outputs: &mut Outputs,
    ) -> Result<LogicalPlan> {
        let mut keys = std::mem::take(&mut outputs.distinct_on);
        let originals: Vec<Expr> = keys.iter().map(|key| copy(&key.expr)).collect();
        let leading = outputs
            .order
            .iter()
            .take_while(|key| originals.contains(&key.value.expr))
            .count();
        let within = outputs.order[leading..].to_vec();
        let is_led = |key: &Expr| {
            outputs.order[..leading]
                .iter()
                .any(|sorted| sorted.value.expr == *key)
        };
        if !within.is_empty() && !originals.iter().all(is_led) {
            let message = "SELECT DISTINCT ON expressions must match initial ORDER BY expressions";
            return Err(Fault::new(BAD_REFERENCE, message));
        }
        outputs.order.truncate(leading);

        let columns = outputs
            .columns
            .columns
            .iter_mut()
            .map(|column| &mut column.value);
        let mut as_keys = Vec::new();
        let mut others = Vec::new();
        for value in columns.chain(outputs.order.iter_mut().map(|key| &mut key.value)) {
            match originals.iter().position(|key| *key == value.expr) {
                Some(position) if !weir_postgres::key::is_needed(&value.kind)? => {
                    as_keys.push((value, position))
                }
                _ => {
                    *value = self.first_value(copy(value), within.clone())?;
                    others.push(&mut value.expr);
                }
            }
        }
        let plan = self.aggregate(plan, &mut keys, others)?;
        for (value, position) in as_keys {
            *value = copy(&keys[position]);
        }
        Ok(plan)
    }
}
