//! Binds the `OVER` clause of a window function.

use datafusion::logical_expr::WindowFrameUnits;
use sqlparser::ast::{self, NamedWindowExpr, WindowFrameBound, WindowSpec, WindowType};
use weir_postgres::Type;

use super::Binder;
use super::lift::{refuse_sets, refuse_windows};
use super::scope::Scope;
use crate::aggregates::{Bound, Frame, Over};
use crate::expr::Typed;
use crate::fault::{Fault, NO_OBJECT, Result, WINDOWING};
use crate::syntax::folded;
use crate::walk::copy;

impl Binder<'_> {
    pub(super) fn over(&mut self, window: &WindowType, scope: &Scope) -> Result<Over> {
        let spec = match window {
            WindowType::WindowSpec(spec) => self.filled_in(spec, self.clauses.windows.len())?,
            WindowType::NamedWindow(name) => self.named_window(name, self.clauses.windows.len())?,
        };
        let partition = self.each(&spec.partition_by, scope)?;
        let partition = partition
            .into_iter()
            .map(|value| self.exprs.settle(value))
            .collect::<Result<Vec<_>>>()?;
        let order = self.sort_keys(&spec.order_by, scope)?;
        for value in partition.iter().chain(order.iter().map(|key| &key.value)) {
            refuse_windows(&value.expr, "window definitions")?;
            refuse_sets(&value.expr, "window definitions")?;
        }
        let Some(frame) = &spec.window_frame else {
            return Ok(Over {
                partition,
                order,
                frame: None,
            });
        };
        let frame = Frame {
            units: match frame.units {
                ast::WindowFrameUnits::Rows => WindowFrameUnits::Rows,
                ast::WindowFrameUnits::Range => WindowFrameUnits::Range,
                ast::WindowFrameUnits::Groups => WindowFrameUnits::Groups,
            },
            start: self.bound(&frame.start_bound)?,
            end: self.bound(
                frame
                    .end_bound
                    .as_ref()
                    .unwrap_or(&WindowFrameBound::CurrentRow),
            )?,
        };
        Ok(Over {
            partition,
            order,
            frame: Some(frame),
        })
    }

    /// A window can build only on those that are defined before it.
    fn named_window(&self, name: &ast::Ident, before: usize) -> Result<WindowSpec> {
        let windows = &self.clauses.windows[..before];
        let Some(position) = windows
            .iter()
            .position(|window| folded(&window.0) == folded(name))
        else {
            return Err(Fault::new(
                NO_OBJECT,
                format!("window {name} does not exist; define it in a WINDOW clause"),
            ));
        };
        match &windows[position].1 {
            NamedWindowExpr::WindowSpec(spec) => self.filled_in(spec, position),
            NamedWindowExpr::NamedWindow(other) => self.named_window(other, position),
        }
    }

    fn filled_in(&self, spec: &WindowSpec, before: usize) -> Result<WindowSpec> {
        let Some(name) = &spec.window_name else {
            return Ok(copy(spec));
        };
        let mut base = self.named_window(name, before)?;
        let overrides_order = !spec.order_by.is_empty() && !base.order_by.is_empty();
        if !spec.partition_by.is_empty() || overrides_order || base.window_frame.is_some() {
            let message = format!(
                "cannot override window {name}; add only an ORDER BY or a frame that it lacks"
            );
            return Err(Fault::new(WINDOWING, message));
        }
        base.order_by.extend(copy(&spec.order_by));
        base.window_frame = copy(&spec.window_frame);
        Ok(base)
    }

    fn bound(&mut self, bound: &WindowFrameBound) -> Result<Bound> {
        let mut offset = |given: &Option<Box<ast::Expr>>| -> Result<Option<Typed>> {
            let Some(given) = given else {
                return Ok(None);
            };
            let offset = self.plain(given, &Scope::default(), "a window's frame")?;
            if offset.kind == Type::Unknown {
                return Ok(Some(offset));
            }
            Typed::constant(self.constant(&offset, "a frame's offset")?, offset.kind).map(Some)
        };
        Ok(match bound {
            WindowFrameBound::Preceding(given) => Bound::Preceding(offset(given)?),
            WindowFrameBound::CurrentRow => Bound::CurrentRow,
            WindowFrameBound::Following(given) => Bound::Following(offset(given)?),
        })
    }
}
