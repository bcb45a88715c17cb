//! GeoTIFF, through GDAL.

use std::path::Path;

use gdal::raster::GdalDataType;
use gdal::{Dataset, DatasetOptions, GdalOpenFlags, Metadata};

use super::{Sheet, Source, check_cells, unit};
use crate::earth::{Axis, Crs, Geometry};
use crate::model::{Inventory, Plane, Variable, Window};

pub struct GeoTiff(Dataset);

/// GDAL's own words name its functions and the server's paths.
fn damaged(_: gdal::errors::GdalError) -> String {
    super::damaged("GDAL cannot decode it")
}

impl GeoTiff {
    pub fn open(path: &Path) -> Result<GeoTiff, String> {
        // Other drivers, and files beside this one, could lead GDAL to any path or address.
        let options = DatasetOptions {
            open_flags: GdalOpenFlags::GDAL_OF_RASTER | GdalOpenFlags::GDAL_OF_VERBOSE_ERROR,
            allowed_drivers: Some(&["GTiff"]),
            sibling_files: Some(&[]),
            open_options: None,
        };
        Dataset::open_ex(path, options).map(GeoTiff).map_err(damaged)
    }

    fn geometry(&self) -> Result<Geometry, String> {
        let crs = self.0.spatial_ref().ok().and_then(|reference| Crs::of(&reference));
        let (crs, transform) = crs
            .zip(self.0.geo_transform().ok())
            .ok_or("it does not say where it is; give it a CRS and corners with gdal_translate")?;
        let ([west, across, skew, north, tilt, down], (width, height)) = (transform, self.0.raster_size());
        if skew != 0.0 || tilt != 0.0 || !(across * down).is_normal() {
            return Err("its pixels are rotated; turn them north up with gdalwarp".to_owned());
        }
        check_cells(width.max(height))?;
        Ok(Geometry::of_axes(crs, Axis::even(west, across, width), Axis::even(north, down, height)))
    }
}

impl Source for GeoTiff {
    fn survey(&mut self) -> Result<Inventory, String> {
        let mut inventory = Inventory::default();
        let geometry = inventory.place(self.geometry()?);
        for (number, band) in (1..).zip(self.0.rasterbands()) {
            let band = band.map_err(damaged)?;
            inventory.variables.push(Variable {
                name: format!("band{number}"),
                title: band.description().ok().filter(|title| !title.is_empty()),
                unit: unit(&band.unit()),
                layers: vec![Vec::new()],
                planes: vec![Plane { time: None, layer: 0, geometry, address: [number, 0, 0] }],
                ..Variable::default()
            });
        }
        Ok(inventory)
    }

    fn values(&mut self, sheet: Sheet, Window { rows, columns }: &Window) -> Result<Vec<f64>, String> {
        let band = self.0.rasterband(sheet.address[0] as usize).map_err(damaged)?;
        let (corner, size) = ((columns.start as isize, rows.start as isize), (columns.len(), rows.len()));
        let (_, mut values) =
            band.read_as::<f64>(corner, size, size, None).map_err(damaged)?.into_shape_and_vec();
        let single = band.band_type() == GdalDataType::Float32;
        let none = band.no_data_value().map(|none| if single { f64::from(none as f32) } else { none });
        let (scale, offset) = (band.scale().unwrap_or(1.0), band.offset().unwrap_or(0.0));
        for value in &mut values {
            *value =
                if Some(*value) == none || value.is_infinite() { f64::NAN } else { *value * scale + offset };
        }
        if band.mask_flags().map_err(damaged)?.is_per_dataset() {
            let mask = band.open_mask_band().and_then(|mask| mask.read_as::<u8>(corner, size, size, None));
            let mask = mask.map_err(damaged)?;
            values.iter_mut().zip(mask.data()).filter(|it| *it.1 == 0).for_each(|it| *it.0 = f64::NAN);
        }
        Ok(values)
    }
}
