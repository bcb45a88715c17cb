//! Colours for values, and a picture of them.

use gdal::DriverManager;
use gdal::raster::{Buffer, RasterCreationOptions};

/// Colours at even steps from the lowest value to the highest.
pub type Ramp = &'static [u32];

/// Viridis is by van der Walt and Smith, and in the public domain.
pub const RAMPS: [(&str, Ramp); 5] = [
    (
        "viridis",
        &[
            0x440154, 0x472d7b, 0x3b528b, 0x2c728e, 0x21918c, 0x28ae80, 0x5ec962, 0xaddc30,
            0xfde725,
        ],
    ),
    (
        "thermal",
        &[0x0a1a40, 0x4a2f96, 0x93488c, 0xd9636a, 0xf9a040, 0xf0f060],
    ),
    ("blues", &[0xf4f9ff, 0xb5d3ea, 0x62a5d2, 0x2468b0, 0x0a2f66]),
    (
        "diverging",
        &[0x1f5fa8, 0x8fc0de, 0xf6f6f6, 0xf0a384, 0xb01c2e],
    ),
    ("grey", &[0x000000, 0xffffff]),
];

/// The palette's first entry is for no value.
const SHADES: u8 = 255;

pub fn shade(value: f64, [low, high]: [f64; 2]) -> u8 {
    let share = if high > low {
        ((value - low) / (high - low)).clamp(0.0, 1.0)
    } else {
        0.5
    };
    if value.is_nan() {
        0
    } else {
        1 + (share * f64::from(SHADES - 1)).round() as u8
    }
}

fn channels(colour: u32) -> [u8; 3] {
    let [_, red, green, blue] = colour.to_be_bytes();
    [red, green, blue]
}

/// Red, green and blue for each shade.
pub fn palette(ramp: Ramp, background: u32) -> Vec<[u8; 3]> {
    let colour = |shade: u8| {
        let along = f64::from(shade) / f64::from(SHADES - 1) * (ramp.len() - 1) as f64;
        let from = channels(ramp[along as usize]);
        let to = channels(ramp[along.ceil() as usize]);
        [0, 1, 2].map(|at| {
            (f64::from(from[at]) + along.fract() * (f64::from(to[at]) - f64::from(from[at])))
                .round() as u8
        })
    };
    std::iter::once(channels(background))
        .chain((0..SHADES).map(colour))
        .collect()
}

pub fn png(
    shades: &[u8],
    (width, height): (usize, usize),
    palette: &[[u8; 3]],
    clear: bool,
) -> Result<Vec<u8>, png::EncodingError> {
    let mut out = Vec::new();
    let mut encoder = png::Encoder::new(&mut out, width as u32, height as u32);
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_compression(png::Compression::Fast);
    encoder.set_palette(palette.as_flattened());
    if clear {
        encoder.set_trns(vec![0]);
    }
    let mut writer = encoder.write_header()?;
    writer.write_image_data(shades)?;
    writer.finish()?;
    Ok(out)
}

/// GDAL's client asks for this unless it is told otherwise.
pub fn jpeg(
    shades: &[u8],
    size: (usize, usize),
    palette: &[[u8; 3]],
) -> gdal::errors::Result<Vec<u8>> {
    let image = DriverManager::get_driver_by_name("MEM")?.create("", size.0, size.1, 3)?;
    for (channel, band) in image.rasterbands().enumerate() {
        let values = shades
            .iter()
            .map(|shade| palette[usize::from(*shade)][channel])
            .collect();
        band?.write((0, 0), size, &mut Buffer::new(size, values))?;
    }
    let name = format!("/vsimem/{:?}.jpg", std::thread::current().id());
    let options = RasterCreationOptions::from_iter(["QUALITY=95"]);
    image
        .create_copy(&DriverManager::get_driver_by_name("JPEG")?, &name, &options)?
        .close()?;
    gdal::vsi::get_vsi_mem_file_bytes_owned(name)
}
