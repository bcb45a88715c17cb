//! GeoTIFF, through GDAL.

use std::path::Path;

use gdal::raster::GdalDataType;
use gdal::{Dataset, DatasetOptions, GdalOpenFlags, Metadata};

use super::{Damage, FileError, PlaneRef, PlaneSource, check_cells, unit};
use crate::earth::{Axis, Crs, Geometry};
use crate::model::{Inventory, Plane, Variable, Window};

pub struct GeoTiff(Dataset);

fn damaged(_: gdal::errors::GdalError) -> FileError {
    FileError::Damaged(Damage::Gdal)
}

impl GeoTiff {
    pub fn open(path: &Path) -> Result<GeoTiff, FileError> {
        // Other drivers, and files beside this one, could lead GDAL to any path or address.
        let options = DatasetOptions {
            open_flags: GdalOpenFlags::GDAL_OF_RASTER | GdalOpenFlags::GDAL_OF_VERBOSE_ERROR,
            allowed_drivers: Some(&["GTiff"]),
            sibling_files: Some(&[]),
            open_options: None,
        };
        Dataset::open_ex(path, options)
            .map(GeoTiff)
            .map_err(damaged)
    }

    fn geometry(&self) -> Result<Geometry, FileError> {
        let crs = self
            .0
            .spatial_ref()
            .ok()
            .and_then(|reference| Crs::of(&reference));
        let (crs, transform) = crs
            .zip(self.0.geo_transform().ok())
            .ok_or(FileError::NotGeoreferenced)?;
        let [west, across, skew, north, tilt, down] = transform;
        let (width, height) = self.0.raster_size();
        if skew != 0.0 || tilt != 0.0 || !(across * down).is_normal() {
            return Err(FileError::Rotated);
        }
        check_cells(width.max(height))?;
        Ok(Geometry::of_axes(
            crs,
            Axis::even(west, across, width),
            Axis::even(north, down, height),
        ))
    }
}

impl PlaneSource for GeoTiff {
    fn survey(&mut self) -> Result<Inventory, FileError> {
        let mut inventory = Inventory::default();
        let geometry = inventory.intern_geometry(self.geometry()?);
        for (number, band) in (1..).zip(self.0.rasterbands()) {
            let band = band.map_err(damaged)?;
            inventory.variables.push(Variable {
                name: format!("band{number}"),
                title: band.description().ok().filter(|title| !title.is_empty()),
                unit: unit(&band.unit()),
                layers: vec![Vec::new()],
                planes: vec![Plane {
                    time: None,
                    layer: 0,
                    geometry,
                    address: [number, 0, 0],
                }],
                ..Variable::default()
            });
        }
        Ok(inventory)
    }

    fn values(
        &mut self,
        plane_ref: PlaneRef,
        Window { rows, columns }: &Window,
    ) -> Result<Vec<f64>, FileError> {
        let band = self
            .0
            .rasterband(plane_ref.address[0] as usize)
            .map_err(damaged)?;
        let corner = (columns.start as isize, rows.start as isize);
        let size = (columns.len(), rows.len());
        let (_, mut values) = band
            .read_as::<f64>(corner, size, size, None)
            .map_err(damaged)?
            .into_shape_and_vec();
        let single = band.band_type() == GdalDataType::Float32;
        let none = band
            .no_data_value()
            .map(|none| if single { f64::from(none as f32) } else { none });
        let scale = band.scale().unwrap_or(1.0);
        let offset = band.offset().unwrap_or(0.0);
        for value in &mut values {
            *value = if Some(*value) == none || value.is_infinite() {
                f64::NAN
            } else {
                *value * scale + offset
            };
        }
        if band.mask_flags().map_err(damaged)?.is_per_dataset() {
            let mask = band
                .open_mask_band()
                .and_then(|mask| mask.read_as::<u8>(corner, size, size, None));
            let mask = mask.map_err(damaged)?;
            for (value, valid) in values.iter_mut().zip(mask.data()) {
                if *valid == 0 {
                    *value = f64::NAN;
                }
            }
        }
        Ok(values)
    }
}
