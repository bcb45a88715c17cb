//! GeoTIFF: a band for each time and layer.

use std::path::Path;

use gdal::raster::{Buffer, RasterCreationOptions};
use gdal::spatial_ref::SpatialRef;
use gdal::{DriverManager, Metadata};
use weir_query::{Error, Result};

use super::{indexes, plain, unwritable};
use crate::request::{Answer, Frame};

const MOST_BANDS: usize = 65_535;

fn draw(answer: &Answer, frame: &Frame, crs: &SpatialRef, path: &Path) -> gdal::errors::Result<()> {
    let size = (frame.width(), frame.y.centres.len());
    let planes = answer.values.chunks(frame.cells());
    let options = RasterCreationOptions::from_iter([
        "INTERLEAVE=BAND",
        "COMPRESS=DEFLATE",
        "ZLEVEL=1",
        "BIGTIFF=IF_SAFER",
    ]);
    let mut image = DriverManager::get_driver_by_name("GTiff")?
        .create_with_band_type_with_options::<f64, _>(
            path,
            size.0,
            size.1,
            planes.len(),
            &options,
        )?;
    image.set_spatial_ref(crs)?;
    image.set_geo_transform(&[
        frame.x.edges()[0],
        frame.x.step,
        0.0,
        frame.y.edges()[1],
        0.0,
        -frame.y.step,
    ])?;
    let coordinates = answer.coordinates();
    let outer = &coordinates[..coordinates.len() - 2];
    let shape: Vec<usize> = outer.iter().map(|(_, all)| all.len()).collect();
    for (offset, values) in planes.enumerate() {
        let mut description = answer.name.clone();
        for ((name, all), at) in outer.iter().zip(indexes(offset, &shape)) {
            description += &format!(" {name}={}", plain(&all[at]));
        }
        let mut band = image.rasterband(offset + 1)?;
        band.set_description(&description)?;
        band.set_no_data_value(Some(f64::NAN))?;
        band.write((0, 0), size, &mut Buffer::new(size, values.to_vec()))?;
    }
    image.close()
}

pub fn write(answer: &Answer, path: &Path) -> Result<()> {
    let frame = answer
        .frame
        .as_ref()
        .filter(|frame| frame.x.is_even() && frame.y.is_even());
    let frame = frame.ok_or_else(|| {
        Error::Invalid("a GeoTIFF needs cells of one size; give a resolution".to_owned())
    })?;
    if answer.values.len() / frame.cells() > MOST_BANDS {
        return Err(Error::TooLarge(format!(
            "a GeoTIFF has at most {MOST_BANDS} bands; ask for fewer times, or netcdf"
        )));
    }
    let crs = frame.crs.reference().map_err(unwritable)?;
    draw(answer, frame, &crs, path).map_err(unwritable)
}
