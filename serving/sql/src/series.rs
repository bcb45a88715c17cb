//! The series API as a table: `series(...)`, and each view.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::Result;
use weir_model::time::Zone;
use weir_query::{SeriesTable, Snapshot, views};

use crate::dataset::time_type;
use crate::fault::external;
use crate::listing::Listing;

/// A view is a table, unless a dataset has its name.
pub fn view_table(
    snapshot: &Arc<Snapshot>,
    zone: Option<Zone>,
    name: &str,
) -> Result<Option<Listing>> {
    let is_dataset = snapshot.visible.require_dataset(name).is_ok();
    if is_dataset || views::require(snapshot, name).is_err() {
        return Ok(None);
    }
    let params = vec![("view".to_owned(), name.to_owned())];
    series_table(snapshot, zone, params).map(Some)
}

/// Takes the parameters of `/api/v1/series`. Without `zone`, times stay in the zone of their buckets.
pub fn series_table(
    snapshot: &Arc<Snapshot>,
    zone: Option<Zone>,
    params: Vec<(String, String)>,
) -> Result<Listing> {
    let table = Arc::new(SeriesTable::new(snapshot, params).map_err(external)?);
    let mut fields = table.schema().fields().to_vec();
    let time = fields
        .iter()
        .position(|field| matches!(field.data_type(), DataType::Timestamp(..)));
    if let Some((time, zone)) = time.zip(zone) {
        let zoned = Field::clone(&fields[time]).with_data_type(time_type(zone));
        fields[time] = Arc::new(zoned);
    }
    let schema = Arc::new(Schema::new(fields));
    Ok(Listing::new(schema.clone(), move || {
        let schema = schema.clone();
        Box::new(table.clone().batches().map(move |batch| {
            let mut columns = batch.map_err(external)?.columns().to_vec();
            if let Some(time) = time {
                columns[time] = cast(&columns[time], schema.field(time).data_type())?;
            }
            Ok(RecordBatch::try_new(schema.clone(), columns)?)
        }))
    }))
}
